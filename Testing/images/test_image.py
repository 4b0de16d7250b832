from itertools import permutations

import numpy as np
import pytest
import SimpleITK as sitk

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
