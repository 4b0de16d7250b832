"""Read a segmentation as any tool wrote it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from SegmentationUncertaintyLib.core.boxes import enclosing_box, placed
from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.io.images.files import read_header, require_one_volume
from SegmentationUncertaintyLib.io.images.formats import header_reader, refusing
from SegmentationUncertaintyLib.io.images.probability_files import (
    as_probabilities,
    probability_segments,
    read_npz,
    require_no_holes,
)
from SegmentationUncertaintyLib.io.images.segmentation import MAX_LABELS, NOWHERE, Segment, Segmentation
from SegmentationUncertaintyLib.io.images.segmentation_files import slicer_segments, unique_names
from SegmentationUncertaintyLib.io.label_tables import (
    NNUNET_TABLE,
    Label,
    embedded_table,
    stem_of,
    table_beside,
)


def read_segmentation(
    path: Path,
    image_grid: Grid | None = None,
    *,
    named: bool = True,
    is_wanted: Callable[[str, int | None], bool] = lambda name, value: True,
) -> Segmentation:
    """Read a .seg.nrrd, a label or probability map, a folder of masks, a DICOM SEG or an RTSTRUCT.

    The grid is the file's own, which may be a crop, or else `image_grid`. A repeated name gets " (2)" and so
    on. A label map is `named` by the table within it or beside it, whose absent labels are empty segments.
    Contours are filled only if `is_wanted` by their name and number.
    """
    if path.is_dir() and (files := _mask_files(path)):
        return _from_folder(path, files)
    with refusing(path):
        found, table = _read(path, image_grid, is_wanted, named=named)
    segments = list(_named(found.segments, table)) if table and named else found.segments
    names = unique_names(segment.name for segment in segments)
    return Segmentation(
        found.grid,
        [
            replace(own, name=name, identifier=name if own.identifier == own.name else own.identifier)
            for own, name in zip(segments, names, strict=True)
        ],
    )


def from_volumes(volumes: np.ndarray, grid: Grid) -> Segmentation:
    require_no_holes(volumes)
    if (shares := as_probabilities(volumes)) is not None:
        return Segmentation(grid, probability_segments(shares))
    if len(volumes) > 1:
        raise InputError(
            f"it holds {len(volumes)} volumes (a 4D image) that are not probabilities. Save the wanted "
            "label map on its own."
        )
    return Segmentation.from_label_map(
        volumes[0].view(np.uint8) if volumes.dtype == bool else volumes[0], grid
    )


def _read(
    path: Path, image_grid: Grid | None, is_wanted: Callable[[str, int | None], bool], *, named: bool
) -> tuple[Segmentation, list[Label]]:
    if path.suffix.lower() == ".npz":
        return read_npz(path, image_grid)
    if path.exists() and not header_reader(path):
        # Imported here because pydicom takes longer to import than a NIfTI study takes to read.
        from SegmentationUncertaintyLib.io.images.dicom.segmentations import read_dicom_segmentation
        from SegmentationUncertaintyLib.io.images.series import find_drawing

        if drawing := find_drawing(path):
            return read_dicom_segmentation(drawing.file, image_grid, is_wanted), []
    header = read_header(path)
    if (segments := slicer_segments(header)) is not None:
        return Segmentation(header.grid, segments), []
    found = from_volumes(header.read(), header.grid)
    if not named:
        return found, []
    return found, next(filter(None, map(embedded_table, header.read_extensions())), []) or table_beside(path)


def _named(segments: Sequence[Segment], table: Sequence[Label]) -> Iterator[Segment]:
    for label in table:
        parts = [segment for segment in segments if segment.value in label.values]
        if len(label.values) == 1 and parts:
            yield replace(parts[0], name=label.name, color=label.color)
        else:
            box = enclosing_box([part.box for part in parts] or [NOWHERE])
            masks = [placed(part.mask, part.box, box) for part in parts] or [np.zeros((1, 1, 1), bool)]
            value = label.values[0] if len(label.values) == 1 else None
            yield Segment(label.name, np.any(masks, axis=0), box, label.color, value=value)
    listed = {value for label in table for value in label.values}
    yield from (segment for segment in segments if segment.value not in listed)


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _mask_files(folder: Path) -> list[Path]:
    with refusing(folder):
        return [path for path in _visible(folder) if header_reader(path) and path.suffix.lower() != ".img"]


def _from_folder(folder: Path, files: Sequence[Path]) -> Segmentation:
    """Each file is a structure, with the file's name, and with its place in the alphabet as its value."""
    if (folder / NNUNET_TABLE).exists():
        raise InputError(folder, " holds nnU-Net's predictions, one file per case. Give this scan's file.")
    if len(files) > MAX_LABELS:
        raise InputError(folder, f" holds {len(files)} masks, but the limit is {MAX_LABELS}. Give fewer.")
    names, segments = unique_names(map(stem_of, files)), []
    grid = None
    for value, (path, name) in enumerate(zip(files, names, strict=True), 1):
        with refusing(path):
            header = read_header(path)
            require_one_volume(header)
            if not header.grid.matches(grid := grid or header.grid):
                raise InputError(
                    f"its grid ({header.grid.describe()}) is not that of ",
                    private(files[0].name),
                    f" ({grid.describe()}). Keep only the masks of one scan in the folder.",
                )
            found = from_volumes(header.read(), grid).segments
            if len(found) > 1:
                raise InputError(
                    f"it holds {len(found)} labels, but each file in a folder is one structure. Give it "
                    "on its own or, if the files are opinions of the same structures, list each of them."
                )
        # TotalSegmentator writes a file for every organ that it knows, as a table lists every label.
        empty = Segment(name, np.zeros((1, 1, 1), bool), NOWHERE)
        segments.append(replace(found[0], name=name, value=value, identifier=name) if found else empty)
    assert grid
    return Segmentation(grid, segments)
