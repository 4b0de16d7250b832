"""Blocks of a grid, and arrays that cover only such a block."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from SegmentationUncertaintyLib.core.grid import Box, Grid, box_shape


def bounding_box(mask: np.ndarray, margin_voxels: ArrayLike = 0) -> Box:
    """Return the smallest block around `mask` plus a margin, within the array; one voxel if it is empty."""
    sides, rest = [], mask
    for axis, margin in enumerate(np.broadcast_to(margin_voxels, mask.ndim).astype(int).tolist()):
        occupied = np.flatnonzero(rest.any(axis=tuple(range(1, rest.ndim))))
        if not occupied.size:
            return (slice(0, 1),) * mask.ndim
        first, last = int(occupied[0]), int(occupied[-1])
        sides.append(slice(max(first - margin, 0), min(last + 1 + margin, mask.shape[axis])))
        rest = np.asarray(rest[first : last + 1].any(axis=0))
    return tuple(sides)


def nested_box(outer: Box, inner: Box) -> Box:
    """Express `inner`, a block of the crop `outer`, in the indices of the uncropped array."""
    return tuple(slice(a.start + b.start, a.start + b.stop) for a, b in zip(outer, inner, strict=True))


def relative_box(inner: Box, outer: Box) -> Box:
    """Express `inner`, a block of the uncropped array, in the indices of the crop `outer`."""
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True))


def enclosing_box(boxes: Sequence[Box]) -> Box:
    return tuple(
        slice(min(side.start for side in sides), max(side.stop for side in sides))
        for sides in zip(*boxes, strict=True)
    )


def cut(array: Any, box: Box) -> Any:
    """Apply `box` to the last axes of an array or a tensor."""
    return array[(..., *box)]


def placed(voxels: np.ndarray, box: Box, target: Box, outside: float = 0) -> np.ndarray:
    """Return `voxels`, an array over `box`, as one over `target`."""
    result = np.zeros(box_shape(target), voxels.dtype)
    if outside:
        result[:] = outside
    shared = [(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(box, target, strict=True)]
    if all(start < stop for start, stop in shared):
        to, source = (
            tuple(slice(a - side.start, b - side.start) for (a, b), side in zip(shared, block, strict=True))
            for block in (target, box)
        )
        result[to] = voxels[source]
    return result


def widened(box: Box, margin_mm: float | np.ndarray, grid: Grid) -> Box:
    margins = np.ceil(margin_mm / grid.spacing_mm).astype(int).tolist()
    return tuple(
        slice(max(side.start - margin, 0), min(side.stop + margin, size))
        for side, margin, size in zip(box, margins, grid.shape, strict=True)
    )


def grid_indices(flat: np.ndarray, box: Box) -> np.ndarray:
    """Turn flat indices of `box` into (k, j, i) of the grid, of shape (n, 3)."""
    return np.stack(np.unravel_index(flat, box_shape(box)), axis=1) + [side.start for side in box]


def moved(flat: np.ndarray, box: Box, target: Box) -> np.ndarray:
    """Turn flat indices of `box` into those of `target`, or -1 outside it. Their order is kept."""
    indices = grid_indices(flat, box) - [side.start for side in target]
    inside = ((indices >= 0) & (indices < box_shape(target))).all(axis=1)
    return np.where(inside, np.ravel_multi_index(tuple(indices.T), box_shape(target), mode="clip"), -1)
