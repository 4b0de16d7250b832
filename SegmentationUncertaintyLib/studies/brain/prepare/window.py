"""What the extraction network is shown, in training and in use alike: a fixed window around the brain."""

import numpy as np
import SimpleITK as sitk

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.studies.brain.prepare.scan import Scan

WINDOW_SHAPE = (80, 96, 80)
WINDOW_SPACING_MM = 2.4
NO_DATA = -0.5
_MIDDLE = tuple(slice(size // 3, -size // 3) for size in WINDOW_SHAPE)


def window_at(
    centre_mm: np.ndarray, shape: tuple[int, ...] = WINDOW_SHAPE, spacing_mm: float = WINDOW_SPACING_MM
) -> Grid:
    """Return a grid along the patient's axes."""
    grid = Grid.axial(shape, spacing_mm)
    grid.index_to_lps[:3, 3] = centre_mm - grid.corners_lps_mm().mean(axis=0)
    return grid


def view(scan: Scan, grid: Grid, transform: sitk.Transform | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Return a scan's voxels on `grid`, and where it has data. `transform` maps `grid` to the scan."""
    covered = scan.covered.resampled(grid, transform=transform, interpolator=sitk.sitkNearestNeighbor)
    return scan.coarse.resampled(grid, transform=transform).voxels, covered.voxels


def network_input(voxels: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """Put the middle of the window at 1, and compress what is brighter, such as fat."""
    middle = voxels[_MIDDLE][covered[_MIDDLE]]
    level = np.float32(max(np.median(middle) if middle.size else 1, 0.01))
    voxels = np.maximum(voxels, 0)
    return np.where(covered, 3 * voxels / (voxels + 2 * level), np.float32(NO_DATA))
