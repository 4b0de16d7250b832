"""The contours of an RT Structure Set, filled on the grid of an image."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from pydicom import Dataset
from skimage import measure

from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.core.grid import Box, Grid, box_shape
from SegmentationUncertaintyLib.io.images.segmentation import NOWHERE, THICKEST_SLICE_MM, Segment

IN_PLANE_VOXELS = 0.25
SAME_PLANE_VOXELS = 0.05
# A scan may change between thin slices and ones that are twice as thick.
WIDEST_STEP = 2.1

Wanted = Callable[[str, int | None], bool]
"""Says by a segment's name and value whether it will be used."""


def filled_regions(dataset: Dataset, grid: Grid, is_wanted: Wanted) -> Iterator[Segment]:
    drawn = {int(item.ReferencedROINumber): item for item in dataset.get("ROIContourSequence") or ()}
    closed = {
        number: [
            grid.to_index(np.reshape(np.array(contour.ContourData, float), (-1, 3)))
            for contour in item.get("ContourSequence") or ()
            if contour.ContourGeometricType.startswith("CLOSED")
        ]
        for number, item in drawn.items()
    }
    everything = [points for contours in closed.values() for points in contours]
    for region in dataset.StructureSetROISequence:
        number, name = int(region.ROINumber), str(region.get("ROIName") or f"ROI_{region.ROINumber}")
        item, contours = drawn.get(number, Dataset()), closed.get(number, [])
        # Markers and lines enclose nothing.
        if is_wanted(name, number) and (contours or not item.get("ContourSequence")):
            shade = tuple(float(channel) / 255 for channel in item.get("ROIDisplayColor") or ()) or None
            mask, box, is_resampled = _filled(contours, everything, grid, name)
            overhangs = any((points < -1).any() or (points > grid.shape).any() for points in contours)
            yield Segment(
                name, mask, box, shade, None, number, name, overhangs=overhangs, is_resampled=is_resampled
            )


def _filled(
    contours: list[np.ndarray], everything: list[np.ndarray], grid: Grid, name: str
) -> tuple[np.ndarray, Box, bool]:
    """Give each slice the contours of the plane whose slab it lies in. Say if that was another series'."""
    if not contours:
        return np.zeros((1, 1, 1), bool), NOWHERE, False
    # A line or a point lies in several planes, of which the slices are the likeliest.
    spans = np.max([np.ptp(points, axis=0) for points in contours], axis=0)
    across = int(spans.round(2).argmin())
    if spans[across] > 2 * IN_PLANE_VOXELS:
        raise InputError(
            "the contours of ", private(name, "<text>"), " lie off the image's slices. Give their own series."
        )
    heights = np.array([points[:, across].mean() for points in contours])
    others = [points[0, across] for points in everything if np.ptp(points[:, across]) <= 2 * IN_PLANE_VOXELS]
    planes = _distinct(heights)
    step = _step(planes, _distinct(np.array(others)), THICKEST_SLICE_MM / grid.spacing_mm[across], name)
    is_resampled = bool(step != 1 or np.abs(planes - np.rint(planes)).max() > IN_PLANE_VOXELS)
    gaps = np.diff(planes)
    reaches = np.r_[step, np.where(gaps <= (WIDEST_STEP if step != 1 else 1.5) * step, gaps, step), step] / 2
    # The nudge settles slices that lie just between two planes, all the same way.
    starts, stops = (
        np.ceil(ends - 0.01).astype(int) for ends in (planes - reaches[:-1], planes + reaches[1:])
    )

    every = np.vstack(contours)
    lows, highs = np.rint(every.min(axis=0)), np.rint(every.max(axis=0)) + 1
    lows[across], highs[across] = starts[0], stops[-1]
    box = tuple(map(slice, *(np.clip(ends, 0, grid.shape).astype(int).tolist() for ends in (lows, highs))))
    if min(box_shape(box)) <= 0:
        return np.zeros((1, 1, 1), bool), NOWHERE, False
    mask, corner = np.zeros(box_shape(box), bool), np.array([side.start for side in box])
    layers, owners = np.moveaxis(mask, across, 0), np.abs(heights[:, None] - planes).argmin(axis=1)
    for plane, ends in enumerate(np.maximum(np.c_[starts, stops] - corner[across], 0)):
        if (slab := layers[slice(*ends)]).size:
            own = [
                np.delete(contours[index] - corner, across, 1) for index in np.flatnonzero(owners == plane)
            ]
            slab[:] = _enclosed(own, slab.shape[1:])
    return mask, box, is_resampled


def _distinct(heights: np.ndarray) -> np.ndarray:
    ordered = np.sort(heights)
    return ordered[np.diff(ordered, prepend=-np.inf) > SAME_PLANE_VOXELS]


def _step(planes: np.ndarray, of_file: np.ndarray, thickest: float, name: str) -> float:
    """Return how many of the image's slices one plane stands for.

    Three planes in a run show it. A structure with fewer takes it from the others of the file.
    """
    for heights in (planes, of_file):
        gaps = np.diff(heights)
        if (np.abs(gaps - 1) <= 2 * SAME_PLANE_VOXELS).any():
            return 1.0
        if len(near := gaps[gaps <= thickest + SAME_PLANE_VOXELS]) > 1:
            return float(near.min())
    if len(near) or np.abs(planes - np.rint(planes)).max() > IN_PLANE_VOXELS:
        raise InputError(
            "the contours of ",
            private(name, "<text>"),
            " lie off the image's slices, and are too few to tell their thickness. Give their own series.",
        )
    return 1.0


def _enclosed(contours: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """A contour within another is a hole. Voxels whose centres lie on a contour are inside."""
    inside, on_edge = np.zeros((2, *shape), bool)
    for exact in contours:
        # Rounding puts the contours of tools that trace voxel centres back on them.
        points = np.round(exact, 2)
        places = measure.grid_points_in_poly(shape, points, binarize=False)
        inside ^= places == 1
        on_edge |= places > 1
        # An edge that is walked there and back encloses nothing, yet passes through its voxels.
        if not (points % 1).any():
            for start, stop in pairwise(np.vstack([points, points[:1]]).astype(int)):
                if (count := math.gcd(*(stop - start))) > 1:
                    between = start + np.arange(count)[:, None] * (stop - start) // count
                    on_edge[tuple(between[((between >= 0) & (between < shape)).all(axis=1)].T)] = True
    return inside | on_edge
