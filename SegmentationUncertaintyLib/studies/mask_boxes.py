"""Arrays that cover only a box of their grid."""

import numpy as np

from SegmentationUncertaintyLib.images.grid import Box, Grid, box_shape


def placed(voxels: np.ndarray, box: Box, target: Box) -> np.ndarray:
    """Return `voxels`, an array over `box`, as one over `target`, with zeros where it has none."""
    result = np.zeros(box_shape(target), voxels.dtype)
    shared = [(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(box, target, strict=True)]
    if all(start < stop for start, stop in shared):
        to, source = (
            tuple(slice(a - side.start, b - side.start) for (a, b), side in zip(shared, one, strict=True))
            for one in (target, box)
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
