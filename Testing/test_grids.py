"""The short cuts on grids give what the long way gives."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image


@pytest.mark.parametrize("seed", range(20))
def test_voxels_that_coincide_are_copied_as_itk_would_interpolate_them(seed, monkeypatch):
    rng, affine = np.random.default_rng(seed), np.eye(4)
    affine[:3, :3] = Rotation.random(rng=rng).as_matrix() * rng.uniform(0.5, 5, 3)
    affine[:3, 3] = rng.normal(0, 100, 3)
    image = Image(rng.random((5, 6, 7), np.float32), Grid((5, 6, 7), affine))
    turned = image.grid.reordered(rng.permutation(3), np.flatnonzero(rng.random(3) < 0.5))
    grid = turned.cropped(tuple(map(slice, rng.integers(-3, 3, 3).tolist(), rng.integers(4, 9, 3).tolist())))
    interpolated = image.resampled(grid, outside=-1, transform=sitk.Transform()).voxels
    monkeypatch.delattr(sitk, "Resample")
    np.testing.assert_allclose(image.resampled(grid, outside=-1).voxels, interpolated, atol=1e-5)


def test_voxels_that_lie_a_tenth_apart_are_interpolated():
    image = Image(np.arange(4, dtype=np.float32).reshape(1, 1, 4), Grid.axial((1, 1, 4)))
    affine = image.grid.index_to_lps.copy()
    affine[0, 3] = 0.1
    assert image.resampled(Grid((1, 1, 3), affine)).voxels.ravel() == pytest.approx([0.1, 1.1, 2.1])


@pytest.mark.parametrize("seed", range(10))
def test_a_bounding_box_reaches_from_the_first_voxel_to_the_last(seed):
    rng = np.random.default_rng(seed)
    mask = np.zeros(rng.integers(1, 9, 2 + seed % 2), bool)
    mask.flat[rng.integers(mask.size, size=3)] = True
    indices = np.argwhere(mask)
    assert bounding_box(mask) == tuple(map(slice, indices.min(axis=0), indices.max(axis=0) + 1))
