"""What the image shows across a mask's outline, stretch by stretch."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from SegmentationUncertaintyLib.core.boxes import widened
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.studies.mask.sampling import thinned

STEPS_ACROSS, COARSEST_MM = 16, 4.0
STRETCH_STEPS = 0.8
DEPTHS = (-1, 0, 1, 2)


@dataclass(frozen=True, eq=False)
class Profiles:
    """For each voxel of the outline on `grid`: its area, and the mean brightness there at each of `DEPTHS`.

    `noise` is how much single profiles of that stretch differ. A voxel `is_shared` with another segment.
    """

    grid: Grid
    where: np.ndarray
    areas_mm2: np.ndarray
    brightness: np.ndarray
    noise: np.ndarray
    is_shared: np.ndarray


def profiles_of(mask: Image, drawn: np.ndarray, scan: Image) -> Profiles | None:
    """`drawn` marks all segments in the scan. The lattice follows the size of the structure."""
    volume_mm3 = np.count_nonzero(mask.voxels) * mask.grid.voxel_ml * 1000
    step_mm = min(np.cbrt(volume_mm3) / STEPS_ACROSS, COARSEST_MM)
    strides = np.maximum(np.rint(step_mm / scan.grid.spacing_mm), 1).astype(int)
    box = widened(scan.grid.box_covering(mask.grid), 3 * strides * scan.grid.spacing_mm, scan.grid)
    near = scan.cropped(box)
    if not near.voxels.size:
        return None
    smooth = ndimage.uniform_filter(near.voxels.astype(np.float32), strides)
    coarse = thinned(Image(smooth, near.grid), strides.tolist())
    grid, inside = coarse.grid, mask.resampled(coarse.grid, interpolator=sitk.sitkNearestNeighbor).voxels
    others = thinned(Image(drawn[box], near.grid), strides.tolist()).voxels & ~inside
    sums = np.zeros((3 + len(DEPTHS), *grid.shape), np.float32)
    for axis, side_mm in enumerate(grid.spacing_mm):
        for way in (1, -1):
            own, beside, voxels, *totals = (
                np.moveaxis(each, axis, 0)[::way] for each in (inside, others, coarse.voxels, *sums)
            )
            rows, *across = np.nonzero(own[:-1] & ~own[1:])
            lines = [(np.clip(rows + depth, 0, len(own) - 1), *across) for depth in DEPTHS]
            values = np.array([voxels[line] for line in lines])
            # Black on both sides is what the result keeps no picture of.
            area_mm2 = grid.spacing_mm.prod() / side_mm * values.any(axis=0)
            terms = (1, beside[lines[2]] | beside[lines[3]], np.mean(values**2, axis=0), *values)
            for total, term in zip(totals, terms, strict=True):
                total[lines[1]] += area_mm2 * term
    if not (where := sums[0] > 0).any():
        return None
    sigmas = STRETCH_STEPS * grid.spacing_mm.min() / grid.spacing_mm
    weights, squares, *brightness = (
        ndimage.gaussian_filter(each, sigmas, mode="constant", truncate=2.5)[where]
        for each in (sums[0], *sums[2:])
    )
    means = np.array(brightness) / weights
    noise = np.sqrt(np.maximum(squares / weights - np.mean(means**2, axis=0), 1))
    return Profiles(grid, where, sums[0][where], means, noise, sums[1][where] > 0)
