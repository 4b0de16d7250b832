import numpy as np

from SegmentationUncertaintyLib.core.filters import upright
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.studies.brain.prepare.working_grid import lattice_union, onto, working_grid


def test_upright_keeps_every_voxel_in_its_place():
    affine = np.array([[-3, 0.2, 0, 5], [0, 0, -1, 6], [0.3, 2, 0, 7], [0, 0, 0, 1.0]])
    image = Image(np.arange(60).reshape(3, 4, 5), Grid((3, 4, 5), affine))
    result = upright(image)
    assert (np.diag(result.grid.index_to_lps[2::-1, :3]) > 0.9 * result.grid.spacing_mm).all()
    indices = np.argwhere(result.voxels >= 0)
    originals = np.rint(image.grid.to_index(result.grid.to_lps_mm(indices))).astype(int)
    np.testing.assert_array_equal(image.voxels[tuple(originals.T)], result.voxels.ravel())


def test_only_spacings_outside_the_kept_range_change():
    grid = working_grid(Image(np.ones((4, 10, 30), bool), Grid.axial((4, 10, 30), (5, 2, 0.7))))
    np.testing.assert_allclose(grid.spacing_mm, [1, 2, 1])
    assert grid.shape == (20 + 8, 10 + 4, 21 + 8)


def test_resampling_leaves_no_dark_seam_where_the_data_end():
    grid = Grid.axial((6, 4, 4), (5, 1, 1))
    covered = np.indices(grid.shape)[0] < 3
    voxels, inside = onto(
        grid.resized((30, 4, 4)), Image(7 * covered.astype(np.float32), grid), Image(covered, grid)
    )
    np.testing.assert_allclose(voxels[:, 0, 0], [7] * 15 + [0] * 15, rtol=1e-6)
    assert inside.sum() == 15 * 16


def test_shrinking_does_not_alias_fine_stripes():
    grid = Grid.axial((4, 4, 60), (1, 1, 1 / 3))
    stripes = Image((np.indices(grid.shape)[2] % 2).astype(np.float32), grid)
    voxels, _ = onto(grid.resized((4, 4, 20)), stripes, Image(np.ones(grid.shape, bool), grid))
    np.testing.assert_allclose(voxels[..., 1:-1], 0.5, atol=0.06)


def test_a_union_holds_masks_that_overhang_the_first():
    grid = Grid.axial((1, 1, 2))
    before = grid.cropped((slice(0, 1), slice(0, 1), slice(-3, -1)))
    union = lattice_union([Image(np.ones((1, 1, 2), bool), one) for one in (grid, before)])
    assert union.voxels.ravel().tolist() == [True, True, False, True, True]
    np.testing.assert_allclose(union.grid.to_lps_mm([0, 0, 0]), [-3, 0, 0])
