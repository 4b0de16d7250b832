import numpy as np
import pytest

from SegmentationUncertaintyLib.core.boxes import bounding_box, nested_box
from SegmentationUncertaintyLib.core.grid import Grid, box_shape
from Testing.images.volumes import SHAPE, SPACING_MM, VOXEL_ML, numbered, oblique_grid, stored_as

GRID = oblique_grid()


def test_axial_axes_run_superior_posterior_and_left():
    np.testing.assert_array_equal(Grid.axial(SHAPE, (3, 2, 1)).to_lps_mm([1, 10, 100]), [100, 20, 3])


def test_sizes_do_not_depend_on_rotation_or_handedness():
    grid = stored_as(numbered(), flipped=(1,)).grid
    np.testing.assert_allclose(grid.spacing_mm, SPACING_MM)
    np.testing.assert_allclose(grid.extent_mm, [15, 7.8, 5.6])
    assert grid.voxel_ml == pytest.approx(VOXEL_ML)


def test_to_index_undoes_to_lps():
    indices = np.random.default_rng(0).uniform(-9, 9, (4, 2, 3))
    np.testing.assert_allclose(GRID.to_index(GRID.to_lps_mm(indices)), indices)


def test_grids_match_only_if_every_voxel_does():
    assert GRID.matches(oblique_grid(origin_mm=(-31.001, 12, 70)))
    assert not GRID.matches(oblique_grid(origin_mm=(-31.1, 12, 70)))
    assert not GRID.matches(oblique_grid(degrees=(21, -35, 50)))
    assert not GRID.matches(GRID.resized((10, 6, 8)))
    assert not GRID.matches(stored_as(numbered(), flipped=(0,)).grid)


def test_a_crop_leaves_its_voxels_in_place():
    crop = GRID.cropped(np.s_[1:3, -1:6, 4:5])
    assert crop.shape == (2, 7, 1)
    np.testing.assert_allclose(crop.to_lps_mm([1, 1, 0]), GRID.to_lps_mm([2, 0, 4]))


def test_resizing_keeps_the_field_of_view():
    np.testing.assert_allclose(GRID.resized((7, 2, 16)).corners_lps_mm(), GRID.corners_lps_mm())


def test_the_covering_box_holds_every_centre_within_the_other_grid():
    rng = np.random.default_rng(0)
    grid = Grid.axial((20, 20, 20))
    centres_mm = grid.to_lps_mm(np.moveaxis(np.indices(grid.shape), 0, -1))
    for _ in range(20):
        other = oblique_grid(degrees=rng.uniform(0, 360, 3), origin_mm=rng.uniform(0, 20, 3))
        indices = other.to_index(centres_mm)
        within = ((indices > -0.5) & (indices < np.subtract(SHAPE, 0.5))).all(axis=-1)
        assert within[grid.box_covering(other)].sum() == within.sum() > 0


def test_the_covering_box_is_tight_and_may_be_empty():
    box = np.s_[1:3, 0:6, 4:5]
    assert GRID.box_covering(GRID.cropped(box)) == box
    assert 0 in box_shape(GRID.box_covering(oblique_grid(origin_mm=(500, 0, 0))))


def test_a_bounding_box_adds_its_margin_within_the_array():
    mask = np.zeros(SHAPE, bool)
    assert bounding_box(mask) == np.s_[0:1, 0:1, 0:1]
    mask[1, 2, 3] = mask[2, 5, 3] = True
    assert bounding_box(mask) == np.s_[1:3, 2:6, 3:4]
    assert bounding_box(mask, (2, 1, 0)) == np.s_[0:5, 1:6, 3:4]


def test_a_nested_box_is_a_crop_of_a_crop():
    voxels, outer, inner = numbered().voxels, np.s_[1:5, 2:6, 3:8], np.s_[1:2, 0:3, 2:4]
    np.testing.assert_array_equal(voxels[nested_box(outer, inner)], voxels[outer][inner])


@pytest.mark.parametrize("seed", range(10))
def test_a_bounding_box_reaches_from_the_first_voxel_to_the_last(seed):
    rng = np.random.default_rng(seed)
    mask = np.zeros(rng.integers(1, 9, 2 + seed % 2), bool)
    mask.flat[rng.integers(mask.size, size=3)] = True
    indices = np.argwhere(mask)
    assert bounding_box(mask) == tuple(map(slice, indices.min(axis=0), indices.max(axis=0) + 1))
