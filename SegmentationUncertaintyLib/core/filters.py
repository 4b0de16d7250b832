"""Plain operations on whole images."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image


def shrunk(image: Image, spacing_mm: float) -> Image:
    """Average blocks of whole voxels that come closest to `spacing_mm`."""
    factors = np.clip(np.rint(spacing_mm / image.grid.spacing_mm - 0.01), 1, image.grid.shape).astype(int)
    return Image.from_itk(sitk.BinShrink(image.to_itk(), factors[::-1].tolist()), image.name)


def blurred(image: Image, sigma_mm: float) -> Image:
    return replace(image, voxels=ndimage.gaussian_filter(image.voxels, sigma_mm / image.grid.spacing_mm))


def values_at(image: Image, points_lps_mm: np.ndarray, *, order: int = 1) -> np.ndarray:
    """Interpolate at points, with NaN beyond the outermost voxels."""
    indices = image.grid.to_index(points_lps_mm).T
    return ndimage.map_coordinates(image.voxels, indices, np.float64, order=order, cval=np.nan)


def upright(image: Image) -> Image:
    """Permute and flip the axes to run as nearly as possible to superior, posterior, left."""
    cosines = (image.grid.index_to_lps[:3, :3] / image.grid.spacing_mm)[::-1]
    order = max(permutations(range(3)), key=lambda axes: np.abs(cosines[range(3), axes]).sum())
    voxels = image.voxels.transpose(order)
    affine = image.grid.index_to_lps[:, [*order, 3]]
    for axis in np.flatnonzero(cosines[range(3), order] < 0).tolist():
        voxels = np.flip(voxels, axis)
        affine[:, 3] += affine[:, axis] * (voxels.shape[axis] - 1)
        affine[:, axis] *= -1
    return replace(image, voxels=voxels, grid=Grid(voxels.shape, affine))


def backdrop(image: Image, black: float, white: float) -> Image:
    """Return the image in bytes, as a result stores it to draw on."""
    grey = np.clip((image.voxels - np.float32(black)) * np.float32(255 / (white - black)), 0, 255)
    return Image(np.rint(grey).astype(np.uint8), image.grid)
