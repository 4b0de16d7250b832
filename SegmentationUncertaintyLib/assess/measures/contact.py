"""How much of one region's surface another touches."""

import numpy as np

from SegmentationUncertaintyLib.core.grid import Grid


def share_touching(region: np.ndarray, neighbour: np.ndarray, grid: Grid) -> float:
    """Return the share, by area, of the faces of `region` that it has in common with `neighbour`."""
    areas = np.zeros(2)
    for axis, step_mm in enumerate(grid.spacing_mm):
        inside, beside = np.moveaxis(region, axis, 0), np.moveaxis(neighbour, axis, 0)
        for here, there in ((np.s_[1:], np.s_[:-1]), (np.s_[:-1], np.s_[1:])):
            faces = inside[here] & ~inside[there]
            areas += np.divide([np.count_nonzero(faces & beside[there]), np.count_nonzero(faces)], step_mm)
    return float(areas[0] / areas[1]) if areas[1] else 0.0
