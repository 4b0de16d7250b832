from itertools import permutations

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from Testing.images.volumes import assert_same, numbered, oblique_grid, stored_as

IMAGE = numbered(dtype=np.float64)


def centres_mm(grid):
    return grid.to_lps_mm(np.moveaxis(np.indices(grid.shape), 0, -1))


def test_itk_puts_each_voxel_where_the_grid_does():
    itk_image = IMAGE.to_itk()
    assert itk_image[3, 2, 1] == IMAGE.voxels[1, 2, 3]
    place_mm = itk_image.TransformIndexToPhysicalPoint((3, 2, 1))
    np.testing.assert_allclose(place_mm, IMAGE.grid.to_lps_mm([1, 2, 3]))
    assert_same(Image.from_itk(itk_image), IMAGE)


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_resampling_undoes_a_change_of_storage(order):
    stored = stored_as(IMAGE, order, flipped=(0, 2))
    assert_same(stored.resampled(IMAGE.grid, interpolator=sitk.sitkNearestNeighbor), IMAGE)
    np.testing.assert_allclose(stored.resampled(IMAGE.grid).voxels, IMAGE.voxels, atol=1e-9)


def test_a_ramp_is_interpolated_exactly_onto_an_oblique_grid():
    gradient = np.array([1.0, -2.0, 0.5])
    ramp = Image(centres_mm(IMAGE.grid) @ gradient, IMAGE.grid)
    target = oblique_grid((3, 3, 3), (0.4, 0.5, 0.3), (70, 10, 5), IMAGE.grid.to_lps_mm([2, 2.5, 3.5]))
    np.testing.assert_allclose(ramp.resampled(target).voxels, centres_mm(target) @ gradient)


def test_a_transform_maps_the_target_to_the_image():
    one_column = sitk.TranslationTransform(3, IMAGE.grid.index_to_lps[:3, 2].tolist())
    moved = IMAGE.resampled(IMAGE.grid, transform=one_column, outside=-1).voxels
    np.testing.assert_allclose(moved[..., :-1], IMAGE.voxels[..., 1:], atol=1e-9)
    assert (moved[..., -1] == -1).all()


def test_a_cropped_mask_returns_to_its_place_as_a_mask():
    box = np.s_[1:3, 2:5, 0:4]
    crop = Image(IMAGE.voxels >= 0, IMAGE.grid).cropped(box)
    mask = crop.resampled(IMAGE.grid, interpolator=sitk.sitkNearestNeighbor).voxels
    assert mask.dtype == bool and mask[box].all() and mask.sum() == 24


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int16])
def test_linear_resampling_of_whole_numbers_loses_nothing_to_truncation(dtype):
    image = Image((IMAGE.voxels % 7).astype(dtype), IMAGE.grid)
    assert_same(stored_as(image, (2, 0, 1), flipped=(0,)).resampled(image.grid), image)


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
