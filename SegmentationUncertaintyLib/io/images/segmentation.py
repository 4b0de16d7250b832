"""Named segments that may overlap, each kept within its own box."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.core.boxes import enclosing_box
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.grid import Box, Grid, box_shape

MAX_LABELS = 2000
# The labels of an anatomy are local, whereas each grey value of a scan occurs all over it.
MAX_BOXES_PER_VOXEL = 64
# A label map that was saved with a slope and intercept misses its integers by a little.
LABEL_TOLERANCE = 0.01
# One that went through 8 bits misses them by more, but stores each label as a single value.
QUANTISED_TOLERANCE = 0.3
# Frames or contours that lie further apart have empty slices between them.
THICKEST_SLICE_MM = 10.0
NOWHERE = (slice(0, 1),) * 3


@dataclass(frozen=True, eq=False)
class Segment:
    """One structure.

    Attributes
    ----------
    mask
        Its voxels within `box` (bool).
    color
        Red, green and blue, from 0 to 1.
    terminology
        Slicer's serialised terminology entry.
    value
        Its value in the label map.
    identifier
        Slicer's segment ID, which survives renaming. The labels of a label map have none.
    probability
        Within `box`, if it came from a probability map.
    overhangs, is_resampled
        Of contours, which are filled on the image's grid: they reach beyond it, or lie on other slices.
    """

    name: str
    mask: np.ndarray
    box: Box
    color: tuple[float, ...] | None = None
    terminology: str | None = None
    value: int | None = None
    identifier: str | None = None
    probability: np.ndarray | None = None
    overhangs: bool = False
    is_resampled: bool = False

    def on_grid(self, grid: Grid) -> np.ndarray:
        whole = np.zeros(grid.shape, bool)
        whole[self.box] = self.mask
        return whole


@dataclass(frozen=True, eq=False)
class Segmentation:
    grid: Grid
    segments: list[Segment]

    @classmethod
    def from_label_map(cls, voxels: np.ndarray, grid: Grid) -> "Segmentation":
        """Make a segment `label_<value>` of each value but zero, in ascending order. NaN counts as zero."""
        labels = integer_labels(voxels)
        boxes = label_boxes(labels)
        if len(boxes) > MAX_LABELS or boxes_per_voxel(list(boxes.values())) > MAX_BOXES_PER_VOXEL:
            raise InputError(
                f"it holds {len(boxes)} different values and looks like a scan, not a label map. "
                f"Give a segmentation of at most {MAX_LABELS} labels, or probabilities from 0 to 1."
            )
        segments = [
            Segment(f"label_{value}", labels[box] == value, box, value=value) for value, box in boxes.items()
        ]
        return cls(grid, segments)


def integer_labels(voxels: np.ndarray) -> np.ndarray:
    if voxels.dtype.kind != "f":
        return voxels
    return np.stack(list(_integer_planes(voxels)))


def _integer_planes(voxels: np.ndarray) -> Iterator[np.ndarray]:
    stored, is_exact = np.empty(0), True
    for plane in voxels:
        plane = np.where(np.isnan(plane), 0, plane)
        whole = np.rint(plane)
        lowest, highest = whole.min(), whole.max()
        miss = np.abs(plane - whole).max() if max(-lowest, highest) < 2**31 else 1
        is_exact &= miss <= LABEL_TOLERANCE
        if miss:
            stored = np.union1d(stored[: 2 * MAX_LABELS], plane[plane != 0])
        is_ambiguous = not is_exact and (np.diff(np.rint(np.union1d(stored, 0))) == 0).any()
        if miss > QUANTISED_TOLERANCE or is_ambiguous:
            raise InputError(
                "its values are not whole numbers, so it is no label map. Give the segmentation itself and, "
                "if it has to be resampled, use nearest-neighbour interpolation."
            )
        yield whole.astype(np.uint8 if lowest >= 0 and highest < 256 else np.int32)


def label_boxes(labels: np.ndarray) -> dict[int, Box]:
    """Return the box of each value but zero, ascending, at a cost that does not grow with their number."""
    if labels.min() >= 0 and labels.max() < 2**16:
        boxes = ndimage.find_objects(labels)
        return {value: box for value, box in enumerate(boxes, 1) if box}
    labelled = labels != 0
    values, ranks = np.unique(labels[labelled], return_inverse=True)
    ranked = np.zeros(labels.shape, np.min_scalar_type(len(values)))
    ranked[labelled] = ranks + 1
    return dict(zip(values.tolist(), ndimage.find_objects(ranked), strict=True))


def boxes_per_voxel(boxes: list[Box]) -> float:
    """Return how many of the boxes cover a voxel, on average over the block that they span."""
    if not boxes:
        return 0
    return sum(math.prod(box_shape(box)) for box in boxes) / math.prod(box_shape(enclosing_box(boxes)))
