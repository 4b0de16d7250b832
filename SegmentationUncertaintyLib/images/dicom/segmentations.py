"""DICOM Segmentation objects and RT Structure Sets, as segments."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset
from skimage import color, measure

from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.images.boxes import bounding_box, enclosing_box, relative_box
from SegmentationUncertaintyLib.images.dicom.headers import is_dicom, opened
from SegmentationUncertaintyLib.images.dicom.pixels import decoded
from SegmentationUncertaintyLib.images.grid import Box, Grid, box_shape
from SegmentationUncertaintyLib.images.header import check_size, orthogonal_grid
from SegmentationUncertaintyLib.images.segmentation import NOWHERE, Segment, Segmentation, label_boxes

ON_SLICE_STEPS = 0.05
IN_PLANE_VOXELS = 0.25
SAME_PLANE_MM = 0.01
Patch = tuple[np.ndarray, Box]
"""A segment's part of one slice."""


def read_dicom_segmentation(path: Path, image_grid: Grid | None) -> Segmentation | None:
    """Return None for any other file. Contours have no grid of their own, and are filled on the image's."""
    with path.open("rb") as stream:
        if not is_dicom(path, stream):
            return None
    with opened(path) as dataset:
        if dataset.get("Modality") == "SEG":
            return _from_frames(dataset)
        if dataset.get("Modality") != "RTSTRUCT":
            return None
        if image_grid is None:
            raise InputError("it is an RTSTRUCT, which has no voxels. Convert it to a SEG or a label map.")
        return Segmentation(image_grid, list(_from_contours(dataset, image_grid)))


def _from_frames(dataset: Dataset) -> Segmentation:
    shared = dataset.get("SharedFunctionalGroupsSequence") or []

    def per_frame(keyword: str) -> list[Any]:
        found = [
            next((group.get(keyword)[0] for group in (own, *shared) if group.get(keyword)), None)
            for own in dataset.PerFrameFunctionalGroupsSequence
        ]
        if any(item is None for item in found):
            raise InputError(f"its frames have no {keyword}, so they cannot be placed. Export it again.")
        return found

    grid, slices = _lattice(
        (dataset.Rows, dataset.Columns),
        np.array([item.ImagePositionPatient for item in per_frame("PlanePositionSequence")], float),
        np.array([item.ImageOrientationPatient for item in per_frame("PlaneOrientationSequence")], float),
        per_frame("PixelMeasuresSequence")[0],
    )
    kind = dataset.SegmentationType
    owners = [] if kind == "LABELMAP" else per_frame("SegmentIdentificationSequence")
    patches: dict[int, dict[int, Patch]] = defaultdict(dict)
    for frame, (index, plane) in enumerate(zip(slices, _planes(dataset), strict=True)):
        boxes = {owners[frame].ReferencedSegmentNumber: bounding_box(plane)} if owners else label_boxes(plane)
        for number, box in boxes.items():
            if kind == "FRACTIONAL":
                voxels = plane[box] / np.float32(dataset.MaximumFractionalValue)
            else:
                voxels = plane[box] > 0 if owners else plane[box] == number
            if voxels.any():
                if index in patches[number]:
                    raise InputError("it has several frames of a slice, as of a cine. Export one phase.")
                patches[number][index] = voxels[None], (slice(index, index + 1), *box)
    segments = []
    for item in (item for item in dataset.SegmentSequence if item.SegmentNumber):
        voxels, box = _joined(list(patches[item.SegmentNumber].values()))
        name = str(item.get("SegmentLabel") or f"Segment_{item.SegmentNumber}")
        probability = voxels if voxels.dtype != bool else None
        described = _color(item), _terminology(item), item.SegmentNumber, name
        segments.append(Segment(name, voxels >= 0.5, box, *described, probability))
    return Segmentation(grid, segments)


def _lattice(
    shape: tuple[int, int], positions_mm: np.ndarray, orientations: np.ndarray, measures: Dataset
) -> tuple[Grid, list[int]]:
    """Return the grid and each frame's slice. Frames are left out where they would be empty."""
    along_row, along_column = orientations[0].reshape(2, 3)
    normal = np.cross(along_row, along_column)
    normal /= np.linalg.norm(normal)
    origin_mm = positions_mm[(positions_mm @ normal).argmin()]
    heights_mm = (positions_mm - origin_mm) @ normal
    gaps_mm = np.diff(np.sort(heights_mm))
    gaps_mm = gaps_mm[gaps_mm > SAME_PLANE_MM]
    stated = [abs(float(measures.get(key) or 0)) for key in ("SpacingBetweenSlices", "SliceThickness")]
    steps_mm = [*filter(None, stated), *np.sort(gaps_mm)[:1]]
    # A stated size counts only if the frames bear it out: slices may have gaps, or overlap.
    fitting = [
        step
        for step in steps_mm
        if np.allclose(gaps_mm / step, np.maximum(np.rint(gaps_mm / step), 1), atol=ON_SLICE_STEPS)
    ]
    if not fitting or np.ptp(orientations, axis=0).max() > 1e-3:
        raise InputError("its frames are not parallel and evenly spaced. Export it on one series' slices.")
    count = int(np.rint(gaps_mm / fitting[0]).sum())
    # The step between the outer frames shows any shear.
    step_mm = (positions_mm[heights_mm.argmax()] - origin_mm) / count if count else normal * fitting[0]
    row_mm, column_mm = map(float, measures.PixelSpacing)
    check_size((*shape, count + 1), 1)
    steps = np.column_stack([along_row * column_mm, along_column * row_mm, step_mm])
    slices = np.rint(heights_mm / (step_mm @ normal)).astype(int).tolist()
    return orthogonal_grid((count + 1, *shape), steps, origin_mm), slices


def _planes(dataset: Dataset) -> Iterator[np.ndarray]:
    """Unpack bits frame by frame: the frames of a hundred organs would take gigabytes together."""
    shape, count = (dataset.Rows, dataset.Columns), int(dataset.get("NumberOfFrames") or 1)
    syntax = dataset.file_meta.get("TransferSyntaxUID")
    if dataset.BitsAllocated != 1 or (syntax and syntax.is_compressed):
        yield from decoded(dataset).reshape(count, *shape)
        return
    packed, size = np.frombuffer(dataset.PixelData, np.uint8), shape[0] * shape[1]
    for start in range(0, count * size, size):
        bits = np.unpackbits(packed[start // 8 : (start + size) // 8 + 1], bitorder="little")
        yield bits[start % 8 :][:size].reshape(shape)


def _joined(patches: list[Patch]) -> Patch:
    box = enclosing_box([own for _, own in patches] or [NOWHERE])
    voxels = np.zeros(box_shape(box), patches[0][0].dtype if patches else bool)
    for patch, own in patches:
        voxels[relative_box(own, box)] = patch
    return voxels, box


def _color(item: Dataset) -> tuple[float, ...] | None:
    if len(scaled := item.get("RecommendedDisplayCIELabValue") or ()) != 3:
        return None
    return tuple(color.lab2rgb(np.array(scaled) / 0xFFFF * [100, 255, 255] - [0, 128, 128]).tolist())


def _terminology(item: Dataset) -> str | None:
    """Spell the segment's codes as Slicer does."""

    def first(parent: Dataset, keyword: str) -> Dataset:
        return (parent.get(keyword) or [Dataset()])[0]

    def spelt(code: Dataset) -> str:
        parts = (str(code.get(key) or "") for key in ("CodingSchemeDesignator", "CodeValue", "CodeMeaning"))
        return "^".join(part.translate(str.maketrans("~^|\n", "    ")) for part in parts)

    kind, region = first(item, "SegmentedPropertyTypeCodeSequence"), first(item, "AnatomicRegionSequence")
    entries = [
        "Segmentation category and type - DICOM master list",
        *map(spelt, (first(item, "SegmentedPropertyCategoryCodeSequence"), kind)),
        spelt(first(kind, "SegmentedPropertyTypeModifierCodeSequence")),
        "Anatomic codes - DICOM master list",
        *map(spelt, (region, first(region, "AnatomicRegionModifierSequence"))),
    ]
    return "~".join(entries) if kind else None


def _from_contours(dataset: Dataset, grid: Grid) -> Iterator[Segment]:
    drawn = {int(item.ReferencedROINumber): item for item in dataset.get("ROIContourSequence") or ()}
    for region in dataset.StructureSetROISequence:
        number, name = int(region.ROINumber), str(region.get("ROIName") or f"ROI_{region.ROINumber}")
        item = drawn.get(number, Dataset())
        contours = item.get("ContourSequence") or ()
        closed = [
            grid.to_index(np.reshape(np.array(contour.ContourData, float), (-1, 3)))
            for contour in contours
            if contour.ContourGeometricType.startswith("CLOSED")
        ]
        # Markers and lines enclose nothing.
        if closed or not contours:
            shade = tuple(float(channel) / 255 for channel in item.get("ROIDisplayColor") or ()) or None
            yield Segment(name, *_filled(closed, grid, name), shade, None, number, name)


def _filled(contours: list[np.ndarray], grid: Grid, name: str) -> Patch:
    """A contour within another is a hole. Voxels whose centres lie on a contour are inside."""
    if not contours:
        return _joined([])
    across = int(np.max([np.ptp(points, axis=0) for points in contours], axis=0).argmin())
    if any(
        np.abs(points[:, across] - np.rint(points[0, across])).max() > IN_PLANE_VOXELS for points in contours
    ):
        raise InputError(f"the contours of {name} lie off the image's slices. Give their own series.")
    every = np.vstack(contours)
    if (every < -1).any() or (every > grid.shape).any():
        raise InputError(f"the contours of {name} lie outside the image. Give their own series.")
    box = tuple(
        slice(int(np.clip(np.rint(low), 0, size - 1)), int(np.clip(np.rint(high), 0, size - 1)) + 1)
        for low, high, size in zip(every.min(axis=0), every.max(axis=0), grid.shape, strict=True)
    )
    inside, on_edge = np.zeros((2, *box_shape(box)), bool)
    for points in contours:
        # Rounding puts the contours of tools that trace voxel centres back on them.
        points = np.round(points - [side.start for side in box], 2)
        if 0 <= (index := int(np.rint(points[0, across]))) < inside.shape[across]:
            planes = [np.moveaxis(voxels, across, 0)[index] for voxels in (inside, on_edge)]
            places = measure.grid_points_in_poly(
                planes[0].shape, np.delete(points, across, 1), binarize=False
            )
            planes[0] ^= places == 1
            planes[1] |= places > 1
    return inside | on_edge, box
