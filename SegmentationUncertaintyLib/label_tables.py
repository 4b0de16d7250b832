"""The names that tools give to the values of a label map, beside it or within it. Cheap to import."""

import csv
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from SegmentationUncertaintyLib.errors import InputError

NNUNET_TABLE, AUTO3DSEG_TABLE = "dataset.json", "labels.csv"
NNUNET_REFERENCE_FOLDERS = ("labelsTr", "labelsTs", "gt_segmentations")
MOST_TABLE_MB = 20
_IMAGE_SUFFIX = re.compile(r"(\.seg)?\.(nii|nii\.gz|hdr|img|nrrd|nhdr|mha|mhd|npz)$", re.IGNORECASE)
_COLOR_LINE = re.compile(r"^ *(\d+)[ \t]+(\S+)[ \t]+(\d+)[ \t]+(\d+)[ \t]+(\d+)[ \t]+\d+\s*$", re.MULTILINE)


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
    tables = [path.with_name(name) for name in (*own, NNUNET_TABLE, AUTO3DSEG_TABLE)]
    if path.parent.name in NNUNET_REFERENCE_FOLDERS:
        tables.append(path.parent.parent / NNUNET_TABLE)
    return next(filter(None, map(read_table, filter(Path.is_file, tables))), [])


def read_table(path: Path) -> list[Label]:
    """Read nnU-Net's dataset.json, Auto3DSeg's labels.csv or a colour table. Other files hold no labels."""
    if path.stat().st_size > MOST_TABLE_MB * 2**20:
        return []
    reader = {".json": _from_dataset, ".csv": _from_columns}.get(path.suffix.lower(), _from_color_lines)
    try:
        labels = list(reader(path.read_text(encoding="utf-8-sig", errors="replace")))
    except (ValueError, TypeError, AttributeError, csv.Error) as error:
        raise InputError(f"the labels in {path} cannot be read ({error}). Correct or remove it.") from error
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


def _from_dataset(text: str) -> Iterator[Label]:
    for key, entry in json.loads(text).get("labels", {}).items():
        # The first nnU-Net and the Decathlon list names by value.
        name, values = (entry, key) if key.isdecimal() and isinstance(entry, str) else (key, entry)
        if name != "ignore":
            yield Label(name, tuple(map(int, values if isinstance(values, list) else [values])))


def _from_columns(text: str) -> Iterator[Label]:
    rows = csv.DictReader(text.splitlines())
    for row in rows if {"LabelValue", "Name"} <= set(rows.fieldnames or ()) else ():
        channels = [row.get(f"Color_{channel}") or "" for channel in "RGB"]
        color = tuple(float(channel) / 255 for channel in channels) if all(channels) else None
        yield Label(row["Name"], (int(row["LabelValue"]),), color)


def _from_color_lines(text: str) -> Iterator[Label]:
    for value, name, *channels in _COLOR_LINE.findall(text):
        if name != "(none)":
            yield Label(name, (int(value),), tuple(int(channel) / 255 for channel in channels))
