"""From short-axis frames, however they are stored, to one standard stack of the acquired planes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from SegmentationUncertaintyLib.core.boxes import bounding_box, cut
from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.core.flags import Flag
from SegmentationUncertaintyLib.core.grid import Box, Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.intensity import repaired
from SegmentationUncertaintyLib.core.network_input import NetworkInput

THICK_SLICE_RATIO = 1.5
STACK_DEPTH_MM = (30.0, 500.0)
FIELD_OF_VIEW_MM = (70.0, 1000.0)
SAME_LATTICE_VOXELS = 0.1
SURROUNDINGS_MM = 15.0
BRIGHTEST = 3.0


@dataclass(frozen=True, eq=False)
class PreparedHeart:
    """`frames` has shape (phases, k, j, i), with k across the acquired planes and 0 for the darkest voxel."""

    frames: np.ndarray
    grid: Grid
    flags: list[Flag]


def prepare_heart(frames: Sequence[Image]) -> PreparedHeart:
    """Bring the phases of one stack into a form that no lossless change of storage alters."""
    flags: list[Flag] = []
    phases = []
    for frame in frames:
        frame, repairs = repaired(_on_lattice_of(frames[0], frame), "cardiac")
        flags = flags or repairs
        if frame.voxels.min() == frame.voxels.max():
            raise InputError(
                private(frame.name), " is blank: every voxel has the same value. Export the scan again."
            )
        phases.append(np.subtract(frame.voxels, frame.voxels.min(), dtype=np.float64).astype(np.float32))
    across = _slice_axis(frames[0])
    total = Image(sum(phases, np.zeros(frames[0].grid.shape)), frames[0].grid)

    # Padding goes, but no slice does: an empty one may be a gap in the stack.
    box = list(bounding_box(total.voxels > 0))
    box[across] = slice(0, total.grid.shape[across])
    total = total.cropped(tuple(box))
    order, flipped = _standard_axes(total, across)
    voxels = np.array(
        [np.flip(phase[tuple(box)].transpose(order), tuple(flipped)) for phase in phases], order="C"
    )
    return PreparedHeart(voxels, total.grid.reordered(order, flipped), flags)


def scaled(heart: PreparedHeart, region: np.ndarray | None = None) -> np.ndarray:
    """Return the frames with percentiles 1 and 99 at 0 and 1.

    The percentiles are taken around `region`, a (k, j, i) mask of the heart, so that neither the field of
    view nor bright fat far away changes the contrast.
    """
    box: Box = ()
    if region is not None and region.any():
        box = bounding_box(region, [0, *(SURROUNDINGS_MM / heart.grid.spacing_mm[1:])])
    # Sorting is several times faster than the search that np.percentile makes in unsorted values.
    values = np.sort(cut(heart.frames, box), axis=None)
    dark, bright = np.percentile(values, [1, 99], overwrite_input=True).tolist()
    frames = heart.frames - dark
    frames /= bright - dark or 1
    return frames.clip(0, BRIGHTEST, out=frames)


def _on_lattice_of(first: Image, frame: Image) -> Image:
    corners = first.grid.to_index(frame.grid.corners_lps_mm())
    expected = first.grid.to_index(first.grid.corners_lps_mm())
    offsets = np.abs(corners[:, None] - expected).max(axis=2).min(axis=1)
    if sorted(frame.grid.shape) != sorted(first.grid.shape) or offsets.max() > SAME_LATTICE_VOXELS:
        raise InputError(
            private(frame.name),
            f" ({frame.grid.describe()}) does not cover the same voxels as ",
            private(first.name),
            f" ({first.grid.describe()}). Give two phases of one short-axis stack.",
        )
    return frame.resampled(first.grid, interpolator=sitk.sitkNearestNeighbor)


def _slice_axis(image: Image) -> int:
    """Find the axis across the acquired planes, and refuse a stack whose size no heart scan has."""
    grid = image.grid
    thick = grid.spacing_mm.max() >= THICK_SLICE_RATIO * np.median(grid.spacing_mm)
    axis = int(grid.spacing_mm.argmax() if thick else np.argmin(grid.shape))
    in_plane_mm = np.delete(grid.extent_mm, axis)
    if not STACK_DEPTH_MM[0] <= grid.extent_mm[axis] <= STACK_DEPTH_MM[1]:
        raise InputError(
            private(image.name),
            f" claims {grid.shape[axis]} slices of {grid.spacing_mm[axis]:.3g} mm, a depth of "
            f"{grid.extent_mm[axis]:.0f} mm, which no stack through a heart has. Correct the slice "
            "spacing in its header, or give the whole short-axis stack.",
        )
    if in_plane_mm.min() < FIELD_OF_VIEW_MM[0] or in_plane_mm.max() > FIELD_OF_VIEW_MM[1]:
        raise InputError(
            private(image.name),
            f" claims slices of {in_plane_mm[1]:.0f}×{in_plane_mm[0]:.0f} mm, but a cardiac scan spans "
            f"{FIELD_OF_VIEW_MM[0]:.0f} to {FIELD_OF_VIEW_MM[1]:.0f} mm. Correct the pixel spacing in "
            "its header.",
        )
    return axis


def _standard_axes(image: Image, across: int) -> tuple[list[int], list[int]]:
    """Choose an axis order and flips from the moments of the brightness.

    Headers cannot decide this: many cardiac files carry no true orientation.
    """
    variances_mm2, skews = [], []
    for axis, step_mm in enumerate(image.grid.spacing_mm):
        profile = image.voxels.sum(axis=tuple({0, 1, 2} - {axis}))
        positions_mm = step_mm * np.arange(len(profile))
        offsets_mm = positions_mm - np.average(positions_mm, weights=profile)
        variances_mm2.append(np.average(offsets_mm**2, weights=profile))
        skews.append(np.average(offsets_mm**3, weights=profile))
    order = [across, *sorted({0, 1, 2} - {across}, key=variances_mm2.__getitem__)]
    return order, [position for position, axis in enumerate(order) if skews[axis] < 0]


def heart_stacks(heart: PreparedHeart, region: np.ndarray | None) -> list[NetworkInput]:
    """Return one stack per phase, all on one intensity scale."""
    return [NetworkInput(frame[None], heart.grid) for frame in scaled(heart, region)]
