"""The names that tools give to the values of a label map, beside it or within it. Cheap to import."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.io.typed_tables import NoSuchColumnError, read_rows, read_text

NNUNET_TABLE, AUTO3DSEG_TABLE = "dataset.json", "labels.csv"
NNUNET_REFERENCE_FOLDERS = ("labelsTr", "labelsTs", "gt_segmentations")
MOST_TABLE_MB = 20
VALUE_COLUMN = "LabelValue"
HEADINGS = {
    **dict.fromkeys(("labelvalue", "label_value", "value"), VALUE_COLUMN),
    **dict.fromkeys(("name", "labelname", "label_name"), "name"),
}
_IMAGE_SUFFIX = re.compile(r"(\.seg)?\.(nii|nii\.gz|hdr|img|nrrd|nhdr|mha|mhd|npz)$", re.IGNORECASE)
_COLOR_LINE = re.compile(r"\s*(\d+)\s+(.+?)\s+(\d+)\s+(\d+)\s+(\d+)\s+\d+\s*")


class Label(NamedTuple):
    """A region of nnU-Net has several `values`. `color` is red, green and blue from 0 to 1."""

    name: str
    values: tuple[int, ...]
    color: tuple[float, ...] | None = None


def stem_of(path: Path) -> str:
    return _IMAGE_SUFFIX.sub("", path.name)


def table_beside(path: Path) -> list[Label]:
    """Return the labels of the table that is named after a label map, or else of its folder's."""
    stem = stem_of(path)
    own = [f"{stem}{end}{suffix}" for end in ("_ColorTable", "") for suffix in (".ctbl", ".csv", ".txt")]
    beside = {other.name.casefold(): other for other in sorted(path.parent.iterdir())}
    names = (name.casefold() for name in (*own, NNUNET_TABLE, AUTO3DSEG_TABLE))
    tables = [beside[name] for name in names if name in beside]
    if path.parent.name in NNUNET_REFERENCE_FOLDERS:
        tables.append(path.parent.parent / NNUNET_TABLE)
    return next(filter(None, map(read_table, filter(Path.is_file, tables))), [])


def read_table(path: Path) -> list[Label]:
    """Read nnU-Net's dataset.json, Auto3DSeg's labels.csv or a colour table. Other files hold no labels."""
    if path.stat().st_size > MOST_TABLE_MB * 2**20:
        return []
    reader = {".json": _from_dataset, ".csv": _from_columns}.get(path.suffix.lower(), _from_color_lines)
    try:
        labels = list(reader(path))
    except NoSuchColumnError:
        return []
    except InputError:
        raise
    except (ValueError, TypeError, AttributeError) as error:
        cause = private(error, "<cause>")
        raise InputError(
            "the labels in ", path, " cannot be read (", cause, "). Correct or remove it."
        ) from error
    return [label for label in labels if label.name and any(label.values)]


def embedded_table(extension: bytes) -> list[Label]:
    """Read the table that TotalSegmentator puts in a NIfTI extension. Its twelve colours repeat."""
    if b"<LabelTable>" not in extension or b"<!DOCTYPE" in extension:
        return []
    try:
        entries = ElementTree.fromstring(extension.strip(b"\0 \n")).iter("Label")
    except ElementTree.ParseError as error:
        raise InputError(f"the names in its header are damaged ({error}). Export it again.") from error
    labels = (Label((entry.text or "").strip(), (int(entry.attrib["Key"]),)) for entry in entries)
    return [label for label in labels if label.name and any(label.values)]


def _from_dataset(path: Path) -> Iterator[Label]:
    for key, entry in json.loads(read_text(path)).get("labels", {}).items():
        # The first nnU-Net and the Decathlon list names by value.
        name, values = (entry, key) if key.isdecimal() and isinstance(entry, str) else (key, entry)
        if name != "ignore":
            yield Label(name, tuple(map(int, values if isinstance(values, list) else [values])))


def _from_columns(path: Path) -> Iterator[Label]:
    for row in read_rows(path, VALUE_COLUMN, HEADINGS):
        if row.problem:
            raise InputError(row.problem)
        # A row without a number is a footer, or a remark.
        if "name" in row.cells and (value := re.fullmatch(r"(\d+)([.,]0*)?", row.name)):
            channels = [row.cells.get(f"color_{channel}", "").replace(",", ".") for channel in "rgb"]
            color = tuple(float(channel) / 255 for channel in channels) if all(channels) else None
            yield Label(" ".join(row.cells["name"].split()), (int(value[1]),), color)
        elif "name" in row.cells and re.search(r"\d", row.name):
            raise ValueError(f"{VALUE_COLUMN} on line {row.line} is no whole number")


def _from_color_lines(path: Path) -> Iterator[Label]:
    # Any text file that is named after the label map comes here, so its encoding is no reason to refuse.
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    for value, name, *channels in (line.groups() for line in map(_COLOR_LINE.fullmatch, lines) if line):
        if name != "(none)":
            yield Label(name, (int(value),), tuple(int(channel) / 255 for channel in channels))
