"""DICOM Segmentation objects, as segments."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from pydicom import Dataset
from skimage import color

from SegmentationUncertaintyLib.core.boxes import bounding_box, enclosing_box, relative_box
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.grid import Box, Grid, box_shape
from SegmentationUncertaintyLib.io.images.archives import File
from SegmentationUncertaintyLib.io.images.dicom.contours import Wanted, filled_regions
from SegmentationUncertaintyLib.io.images.dicom.headers import opened
from SegmentationUncertaintyLib.io.images.dicom.pixels import decoded
from SegmentationUncertaintyLib.io.images.header import check_size, orthogonal_grid
from SegmentationUncertaintyLib.io.images.segmentation import (
    NOWHERE,
    THICKEST_SLICE_MM,
    Segment,
    Segmentation,
    label_boxes,
)

ON_SLICE_STEPS = 0.05
SAME_PLANE_MM = 0.01
Patch = tuple[np.ndarray, Box]
"""A segment's part of one slice."""


def read_dicom_segmentation(file: File, image_grid: Grid | None, is_wanted: Wanted) -> Segmentation:
    """Read a SEG or an RTSTRUCT. Contours have no grid of their own, and are filled on the image's."""
    with opened(file) as dataset:
        if dataset.Modality == "SEG":
            return _from_frames(dataset, image_grid)
        if image_grid is None:
            raise InputError("it is an RTSTRUCT, which has no voxels. Convert it to a SEG or a label map.")
        return Segmentation(image_grid, list(filled_regions(dataset, image_grid, is_wanted)))


def _from_frames(dataset: Dataset, image_grid: Grid | None) -> Segmentation:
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
        image_grid,
    )
    kind = dataset.SegmentationType
    owners = [] if kind == "LABELMAP" else per_frame("SegmentIdentificationSequence")
    patches: dict[int, dict[int, Patch]] = defaultdict(dict)
    for frame, (index, plane) in enumerate(zip(slices, _planes(dataset), strict=True)):
        boxes = {owners[frame].ReferencedSegmentNumber: bounding_box(plane)} if owners else label_boxes(plane)
        for number, box in boxes.items():
            if kind == "FRACTIONAL":
                voxels = plane[box].copy()
            else:
                voxels = plane[box] > 0 if owners else plane[box] == number
            if voxels.any():
                if index in patches[number]:
                    raise InputError("it has several frames of a slice, as of a cine. Export one phase.")
                patches[number][index] = voxels[None], (slice(index, index + 1), *box)
    # Some viewers write a binary mask as fractional, with 1 or the maximum for all of it.
    levels = {
        int(level) for own in patches.values() for voxels, _ in own.values() for level in np.unique(voxels)
    }
    is_binary = kind != "FRACTIONAL" or levels - {0} in ({1}, {dataset.MaximumFractionalValue})
    segments = []
    for item in (item for item in dataset.SegmentSequence if item.SegmentNumber):
        voxels, box = _joined(list(patches[item.SegmentNumber].values()))
        name = str(item.get("SegmentLabel") or f"Segment_{item.SegmentNumber}")
        probability = None if is_binary else voxels / np.float32(dataset.MaximumFractionalValue)
        mask = voxels > 0 if probability is None else probability >= 0.5
        described = _color(item), _terminology(item), item.SegmentNumber, name
        segments.append(Segment(name, mask, box, *described, probability))
    return Segmentation(grid, segments)


def _lattice(
    shape: tuple[int, int],
    positions_mm: np.ndarray,
    orientations: np.ndarray,
    measures: Dataset,
    image_grid: Grid | None,
) -> tuple[Grid, list[int]]:
    """Return the grid and each frame's slice. Frames are left out where they would be empty."""
    along_row, along_column = orientations[0].reshape(2, 3)
    normal = np.cross(along_row, along_column)
    normal /= np.linalg.norm(normal)
    origin_mm = positions_mm[(positions_mm @ normal).argmin()]
    heights_mm = (positions_mm - origin_mm) @ normal
    gaps_mm = np.diff(np.sort(heights_mm))
    gaps_mm = gaps_mm[gaps_mm > SAME_PLANE_MM]
    steps_mm = _possible_steps_mm(gaps_mm, measures, _image_step_mm(image_grid, positions_mm, normal))
    # A size counts only if the frames bear it out: slices may have gaps, or overlap.
    fitting = [
        step
        for step in steps_mm
        if np.allclose(gaps_mm / step, np.maximum(np.rint(gaps_mm / step), 1), atol=ON_SLICE_STEPS)
    ]
    if not fitting or np.ptp(orientations, axis=0).max() > 1e-3:
        raise InputError(
            "its frames are not parallel and evenly spaced, or do not tell how thick they are. Give it with "
            "the series that it was drawn on."
        )
    count = int(np.rint(gaps_mm / fitting[0]).sum())
    # The step between the outer frames shows any shear.
    step_mm = (positions_mm[heights_mm.argmax()] - origin_mm) / count if count else normal * fitting[0]
    row_mm, column_mm = map(float, measures.PixelSpacing)
    check_size((*shape, count + 1), 1)
    steps = np.column_stack([along_row * column_mm, along_column * row_mm, step_mm])
    slices = np.rint(heights_mm / (step_mm @ normal)).astype(int).tolist()
    return orthogonal_grid((count + 1, *shape), steps, origin_mm), slices


def _image_step_mm(grid: Grid | None, positions_mm: np.ndarray, normal: np.ndarray) -> float:
    """Return the step between the image's slices if the frames lie on them, and otherwise 0."""
    if grid is None:
        return 0.0
    steps_mm = np.abs(normal @ grid.index_to_lps[:3, :3])
    axis = int((steps_mm / grid.spacing_mm).argmax())
    slices = grid.to_index(positions_mm)[:, axis]
    is_parallel = np.isclose(steps_mm[axis], grid.spacing_mm[axis], rtol=1e-3)
    return float(steps_mm[axis]) * (is_parallel and np.allclose(slices, np.rint(slices), atol=ON_SLICE_STEPS))


def _possible_steps_mm(gaps_mm: np.ndarray, measures: Dataset, image_mm: float) -> list[float]:
    """List what the step between slices may be, the best evidence first."""
    spacing_mm, thickness_mm = (
        abs(float(measures.get(key) or 0)) for key in ("SpacingBetweenSlices", "SliceThickness")
    )
    near_mm = np.sort(gaps_mm[gaps_mm <= THICKEST_SLICE_MM + SAME_PLANE_MM])
    least_mm = float(near_mm[0]) if len(near_mm) else 0.0
    ranked = [
        # A writer may have measured the spacing between the frames that it kept.
        spacing_mm * (spacing_mm <= THICKEST_SLICE_MM or not image_mm),
        least_mm * (abs(least_mm - thickness_mm) <= ON_SLICE_STEPS * thickness_mm),
        image_mm * (image_mm / 2 < thickness_mm < 2 * image_mm),
        thickness_mm,
        least_mm * (len(near_mm) > 1),
        image_mm,
        least_mm,
    ]
    return [float(step_mm) for step_mm in ranked if step_mm]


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
