import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.studies.brain.generative.atlas import ATLAS_FILE, register_atlas


@pytest.mark.parametrize("degrees", [(30, 0, 0), (-30, 0, 0), (0, 30, 0), (0, 0, 30), (17, -17, 17)])
def test_the_atlas_is_found_in_a_tilted_head_of_other_proportions(healthy_head, head_grid, degrees):
    true_grid = head_grid((3, 3, 3), Rotation.from_euler("xyz", degrees, degrees=True).as_matrix())
    sequences, brain = healthy_head(true_grid)
    claimed_grid = Grid.axial(true_grid.shape, (2.7, 3.0, 3.2))
    atlas = register_atlas([sequences["flair"]], brain, claimed_grid)

    voxels = np.argwhere(brain)[::50]
    with np.load(ATLAS_FILE) as stored:
        unmoved = Grid(atlas.grid.shape, stored["index_to_lps"])
    found_lps_mm = unmoved.to_lps_mm(atlas.grid.to_index(claimed_grid.to_lps_mm(voxels)))
    assert np.linalg.norm(found_lps_mm - true_grid.to_lps_mm(voxels), axis=1).mean() < 1.5


def test_mirroring_exchanges_left_and_right(healthy_head, head_grid):
    grid = head_grid((3, 3, 3), Rotation.from_euler("z", 20, degrees=True).as_matrix())
    sequences, brain = healthy_head(grid)
    atlas = register_atlas([sequences["t1"]], brain, grid)
    np.testing.assert_allclose(atlas.mirrored(np.array([[40.0, 10, 20]])), [[-40, 10, 20]], atol=1.5)
