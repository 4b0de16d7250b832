from itertools import permutations

import numpy as np
import pytest

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.studies.cardiac.prepare import prepare_heart, scaled
from Testing.builders import HEART_GRID, heart_labels
from Testing.images.volumes import stored_as

RNG = np.random.default_rng(0)
FRAMES = [
    Image(heart_labels(size) * 100.0 + RNG.integers(0, 30, HEART_GRID.shape), HEART_GRID, name)
    for size, name in ((28, "ed"), (19, "es"))
]
PREPARED = prepare_heart(FRAMES)


@pytest.mark.parametrize(("number", "order"), list(enumerate(permutations(range(3)))))
def test_storage_order_scale_and_offset_change_nothing(number, order):
    frames = [
        stored_as(Image(frame.voxels * 7.5 - 1000, frame.grid), order, flipped=(number % 3,))
        for frame in FRAMES
    ]
    heart = prepare_heart([frames[0], stored_as(frames[1], (1, 0, 2), flipped=(2,))])
    assert heart.grid.matches(PREPARED.grid)
    np.testing.assert_allclose(scaled(heart), scaled(PREPARED), atol=1e-5)


def test_padding_changes_nothing():
    grid = HEART_GRID.cropped((slice(0, 10), slice(-30, 60), slice(-7, 56)))
    heart = prepare_heart([frame.resampled(grid) for frame in FRAMES])
    assert heart.grid.matches(PREPARED.grid) and np.array_equal(heart.frames, PREPARED.frames)


def test_a_few_invalid_voxels_are_filled_in_and_flagged():
    voxels = FRAMES[0].voxels.copy()
    voxels[3, 20, 30], voxels[5, 9, 9] = np.nan, np.inf
    heart = prepare_heart([Image(voxels, HEART_GRID), FRAMES[1]])
    assert [flag.code for flag in heart.flags] == ["invalid_voxels"]
    assert np.count_nonzero(heart.frames != PREPARED.frames) <= 2


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        (
            [Image(frame.voxels, Grid.axial(HEART_GRID.shape, (1, 2.5, 2.5)), "ed") for frame in FRAMES],
            "ed claims 10 slices of 1 mm",
        ),
        (
            [Image(frame.voxels, Grid.axial(HEART_GRID.shape, (10, 0.1, 0.1)), "ed") for frame in FRAMES],
            "pixel spacing",
        ),
        ([FRAMES[0], Image(np.zeros(HEART_GRID.shape), HEART_GRID, "es")], "es is blank"),
        (
            [FRAMES[0], FRAMES[1].cropped((slice(0, 9), slice(0, 48), slice(0, 56)))],
            "es .* does not cover the same voxels",
        ),
    ],
)
def test_impossible_stacks_are_refused_by_name(frames, cause):
    with pytest.raises(InputError, match=cause):
        prepare_heart(frames)
