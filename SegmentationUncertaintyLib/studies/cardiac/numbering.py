"""Whether a reading of a label map makes anatomical sense of a heart."""

from collections.abc import Callable, Mapping

import numpy as np

from SegmentationUncertaintyLib.assess.measures.contact import share_touching
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image

LEAST_ENCLOSED_SHARE = 0.5
# A disc has a roundness of 1.
ROUND = 0.9


def misreading(
    masks: Mapping[str, np.ndarray], grid: Grid, scan: Callable[[str], Image | None], *, stated: bool
) -> str | None:
    left, muscle, right = (masks.get(name) for name in ("lv", "myocardium", "rv"))
    if left is not None and muscle is not None:
        if share_touching(left, muscle, grid) < LEAST_ENCLOSED_SHARE:
            return "what is taken for the myocardium does not enclose the left ventricle"
    elif muscle is not None and right is not None:
        if share_touching(right, muscle, grid) >= LEAST_ENCLOSED_SHARE:
            return "what is taken for the myocardium encloses the right ventricle"
    elif left is not None and right is not None:
        if roundness(right, grid) > max(roundness(left, grid), ROUND if stated else 0):
            return "what is taken for the right ventricle is rounder than the left"
    elif not stated:
        ((name, mask),) = masks.items()
        if (roundness(mask, grid) >= ROUND) != (name == "lv"):
            return f"its only structure does not have the shape of {name}"
    return None


def roundness(mask: np.ndarray, grid: Grid) -> float:
    """Return how compact the slices are, along the axis that makes them most so unless slices are thick."""
    spacing_mm = grid.spacing_mm
    axes = [int(spacing_mm.argmax())] if spacing_mm.max() > 1.5 * spacing_mm.min() else range(3)
    return max(_roundness_across(mask, spacing_mm, axis) for axis in axes)


def _roundness_across(mask: np.ndarray, spacing_mm: np.ndarray, axis: int) -> float:
    pixel_mm = np.delete(spacing_mm, axis)
    slices = [np.argwhere(plane) * pixel_mm for plane in np.moveaxis(mask, axis, 0) if plane.any()]
    # The second moment of a disc is its squared area over 2π, and no shape has less.
    of_discs = sum(len(points) ** 2 for points in slices) * pixel_mm.prod() / (2 * np.pi)
    moments = sum(len(points) * (points.var(axis=0) + pixel_mm**2 / 12).sum() for points in slices)
    return float(of_discs / moments)
