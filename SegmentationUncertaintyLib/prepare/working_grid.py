"""The grid on which a brain is analysed, and the way onto it."""

from dataclasses import replace
from itertools import permutations

import numpy as np

from SegmentationUncertaintyLib.images.grid import Grid, bounding_box
from SegmentationUncertaintyLib.images.image import Image

MARGIN_MM = 4.0
# Headers round, so a nominal 0.9 or 2 mm counts as within.
KEPT_SPACING_MM = (0.899, 2.001)
RESAMPLED_SPACING_MM = 1.0


def upright(image: Image) -> Image:
    """Permute and flip the axes to run as nearly as possible to superior, posterior, left."""
    cosines = (image.grid.index_to_lps[:3, :3] / image.grid.spacing_mm)[::-1]
    order = max(permutations(range(3)), key=lambda axes: np.abs(cosines[range(3), axes]).sum())
    voxels = image.voxels.transpose(order)
    affine = image.grid.index_to_lps[:, [*order, 3]]
    for axis in np.flatnonzero(cosines[range(3), order] < 0):
        voxels = np.flip(voxels, axis)
        affine[:, 3] += affine[:, axis] * (voxels.shape[axis] - 1)
        affine[:, axis] *= -1
    return replace(image, voxels=voxels, grid=Grid(voxels.shape, affine))


def working_grid(brain: Image) -> Grid:
    """Return the grid around an upright brain mask. Its margin may reach beyond the scan."""
    tight = brain.grid.cropped(bounding_box(brain.voxels))
    kept = (tight.spacing_mm >= KEPT_SPACING_MM[0]) & (tight.spacing_mm <= KEPT_SPACING_MM[1])
    shape = np.where(kept, tight.shape, np.ceil(tight.extent_mm / RESAMPLED_SPACING_MM - 0.01))
    tight = tight.resized(tuple(shape.astype(int).tolist()))
    margins = np.rint(MARGIN_MM / tight.spacing_mm).astype(int).tolist()
    return tight.cropped(tuple(slice(-m, size + m) for m, size in zip(margins, tight.shape, strict=True)))
