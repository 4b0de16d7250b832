"""The grid on which a brain is analysed, and the way onto it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from SegmentationUncertaintyLib.core.boxes import bounding_box, enclosing_box, relative_box
from SegmentationUncertaintyLib.core.grid import Grid, box_shape
from SegmentationUncertaintyLib.core.image import Image

MARGIN_MM = 4.0
# Headers round, so a nominal 0.9 or 2 mm counts as within.
KEPT_SPACING_MM = (0.899, 2.001)
RESAMPLED_SPACING_MM = 1.0


def working_grid(brain: Image) -> Grid:
    """Return the grid around an upright brain mask. Its margin may reach beyond the scan."""
    tight = brain.grid.cropped(bounding_box(brain.voxels))
    kept = (tight.spacing_mm >= KEPT_SPACING_MM[0]) & (tight.spacing_mm <= KEPT_SPACING_MM[1])
    shape = np.where(kept, tight.shape, np.ceil(tight.extent_mm / RESAMPLED_SPACING_MM - 0.01))
    tight = tight.resized(tuple(shape.astype(int).tolist()))
    return grown(tight, np.rint(MARGIN_MM / tight.spacing_mm).astype(int))


def grown(grid: Grid, margins: np.ndarray) -> Grid:
    sides = zip(margins.tolist(), grid.shape, strict=True)
    return grid.cropped(tuple(slice(-margin, size + margin) for margin, size in sides))


def onto(
    grid: Grid, image: Image, covered: Image, transform: sitk.Transform | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Resample an image that is 0 where not `covered`, and return its voxels and their coverage.

    Voxels that coincide are copied. Otherwise the coverage is interpolated too and divided out, so that the
    edge of the data leaves no dark seam. `transform` maps points of `grid` to points of the image.
    """
    if not transform and image.grid.block_at(grid):
        return image.resampled(grid).voxels, covered.resampled(grid).voxels
    if covered.voxels.all():
        values = _antialiased(image, grid).resampled(grid, transform=transform, outside=np.nan).voxels
        inside = ~np.isnan(values)
        return np.where(inside, values, np.float32(0)), inside
    values = _antialiased(image, grid).resampled(grid, transform=transform).voxels
    share = _antialiased(covered, grid).resampled(grid, transform=transform).voxels
    inside = share > 0.5
    return np.divide(values, share, out=np.zeros_like(values), where=inside), inside


def lattice_union(masks: Sequence[Image]) -> Image:
    """Unite those masks whose voxels coincide with the first's, on a grid that holds them all."""
    lattice = masks[0].grid
    blocks = [(box, mask.voxels) for mask in masks if (box := lattice.block_at(mask.grid))]
    whole = enclosing_box([box for box, _ in blocks])
    union = np.zeros(box_shape(whole), bool)
    for box, voxels in blocks:
        union[relative_box(box, whole)] |= voxels
    return replace(masks[0], voxels=union, grid=lattice.cropped(whole))


def _antialiased(image: Image, grid: Grid) -> Image:
    """Blur, as float32, so that each voxel stands for one of `grid`; both are upright."""
    ratios = grid.spacing_mm / image.grid.spacing_mm
    # The spread of a box as wide as the new voxel, less that of the old one.
    sigmas = np.sqrt(np.maximum(ratios**2 - 1, 0) / 12)
    if not (sigmas > 0.2).any():
        return replace(image, voxels=image.voxels.astype(np.float32, copy=False))
    voxels = ndimage.gaussian_filter(
        image.voxels, np.where(sigmas > 0.2, sigmas, 0), output=np.float32, truncate=3
    )
    return replace(image, voxels=voxels)
