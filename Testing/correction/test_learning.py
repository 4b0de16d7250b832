"""A reader who also counts a grey bulge on a bright rod, which only the image can tell."""

import numpy as np
import pytest

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.samples import StructureSamples
from SegmentationUncertaintyLib.workflows.correction.learning import Learner

GRID = Grid.axial((30, 64, 64), (3, 1, 1))
K, J, I = np.indices(GRID.shape)  # noqa: E741
ROD = np.hypot(J - 32, I - 32) < 10
# It winds around the rod, and swells and fades, so no slice's area or place tells the next one's.
BULGE = (np.hypot(J - 32 - 10 * np.sin(K), I - 32 - 10 * np.cos(K)) < 4 + 3 * np.sin(K / 2)) & ~ROD
SPECK = np.hypot(J - 32, I - 50) + 5 * np.abs(K - 20) < 1.5
CHECKED = [3, 15, 27]


@pytest.fixture(scope="module")
def learner():
    grey = 200 * ROD + 120 * (BULGE | SPECK) + np.random.default_rng(0).normal(20, 5, GRID.shape)
    part = StructureSamples.from_masks(np.array([ROD, ROD]), ROD, ROD.astype(float))
    return Learner(part, GRID, [Image(grey.astype(np.uint8), GRID)])


def test_the_bulge_is_found_in_the_other_slices_and_a_speck_apart_is_not(learner):
    lesson, ranks = learner.learn((ROD | BULGE & np.isin(K, CHECKED))[learner.box], CHECKED)
    found = np.zeros(GRID.shape, bool)
    found[ranks.box] = ranks.log_odds > 0
    assert (found != (ROD | BULGE)).sum() < 0.15 * BULGE.sum() and not found[SPECK].any()
    assert lesson.volume_ml == pytest.approx(found.sum(axis=(1, 2)) * GRID.voxel_ml, abs=1e-4)


def test_slices_that_come_back_unchanged_teach_nothing(learner):
    assert learner.learn((ROD | BULGE & ~np.isin(K, CHECKED))[learner.box], CHECKED) is None
