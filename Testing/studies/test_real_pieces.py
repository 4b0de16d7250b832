from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from Scripts.validation.regression import logistic_weights
from SegmentationUncertaintyLib.assess.lesions.pieces import pieces_of
from SegmentationUncertaintyLib.core.flags import Severity
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.studies.brain import STUDY
from SegmentationUncertaintyLib.studies.brain.checks import faint_flags
from SegmentationUncertaintyLib.studies.brain.real_pieces import PieceFit, capped, with_fitted_chances
from Testing.builders import structure_of

GRID = Grid.axial((50, 100, 100), (2, 1, 1))
UP, BACK, ACROSS = np.indices(GRID.shape) * GRID.spacing_mm[:, None, None, None]


def ellipsoid(centre_mm, radii_mm):
    return (
        sum(((own - c) / r) ** 2 for own, c, r in zip((UP, BACK, ACROSS), centre_mm, radii_mm, strict=True))
        <= 1
    )


def pieces(samples, name="whole_tumor"):
    return sorted(pieces_of(samples, name, STUDY.lesions), key=lambda piece: -piece.shape_ml)


def weighed(second_chance, voxel_mm=10):
    """Ten samples of a row of voxels, with a tumour and a second piece that both enhance."""
    part = structure_of([np.array([[[0, 6, 10, 10, 6, 0, 0, 7, 9, 7, 0]]]) > sample for sample in range(10)])
    drawn = Samples(
        Grid.axial((1, 1, 11), (voxel_mm,) * 3), dict.fromkeys(["whole_tumor", "enhancing_tumor"], part)
    )
    return drawn, capped(drawn, dict(zip(pieces(drawn), (1, second_chance), strict=True)))


@pytest.mark.parametrize(("chance", "segmented"), [(0.4, [1, 2, 3, 4]), (0.6, [1, 2, 3, 4, 7, 8, 9])])
def test_one_chance_decides_what_is_segmented_and_what_the_list_says(chance, segmented):
    drawn, samples = weighed(chance)
    for name, part in samples.structures.items():
        assert np.flatnonzero(part.estimate).tolist() == segmented
        assert part.probability.ravel() == pytest.approx(
            [0, 0.6, 1, 1, 0.6, 0, 0, *[chance] * 3, 0], abs=1e-3
        )
        assert np.array_equal(part.voxel_counts(), drawn.structures[name].voxel_counts())
        assert [own.probability for own in pieces(samples, name)] == pytest.approx([1, chance], abs=1e-3)


@pytest.mark.parametrize(
    ("chance", "voxel_mm", "severities"),
    [(0.4, 10, [Severity.REVIEW]), (0.4, 5, [Severity.NOTE]), (0.1, 10, []), (0.6, 10, [])],
)
def test_a_piece_that_is_left_out_is_pointed_to_if_it_may_well_be_real(chance, voxel_mm, severities):
    flags = list(faint_flags(weighed(chance, voxel_mm)[1], "whole_tumor"))
    assert [flag.severity for flag in flags] == severities
    assert all(flag.position_lps_mm == (8 * voxel_mm, 0, 0) for flag in flags)


@pytest.mark.parametrize(
    ("centre_mm", "radii_mm", "is_kept"),
    [
        pytest.param((60, 75, 75), (5, 5, 5), True, id="a nodule"),
        pytest.param((60, 75, 50), (2, 16, 2), False, id="a vessel in the midline"),
        pytest.param((10, 80, 70), (1, 4, 10), False, id="a ghost on one low slice"),
        pytest.param((12, 65, 60), (8, 25, 32), True, id="a large, flat and low mass"),
    ],
)
def test_the_shipped_fit_tells_lesions_from_their_mimics(centre_mm, radii_mm, is_kept):
    tumor, piece = ellipsoid((60, 30, 30), (22, 22, 22)), ellipsoid(centre_mm, radii_mm)
    part = structure_of([tumor | piece] * 4)
    part = replace(part, probability=part.probability * np.where(piece, 0.85, 0.99))
    drawn = Samples(GRID, dict.fromkeys(["tumor_core", "enhancing_tumor"], part), members=np.arange(4))
    estimate = with_fitted_chances(drawn, np.ones(GRID.shape, bool)).structures["enhancing_tumor"].estimate
    assert np.array_equal(estimate, tumor | (piece & is_kept))


def test_only_the_weights_of_the_members_that_sampled_are_used():
    fit = PieceFit([{"constant": constant, "small": 2} for constant in (-9, 1, 3)])
    assert fit.chance({"small": 0.5}, np.array([1, 2, 1, 2])) == pytest.approx(expit(3))


def test_the_regression_gives_the_odds_of_a_table():
    signs, is_true = np.array([[0.0], [0], [1], [1]]), np.array([True, False, True, False])
    weights = logistic_weights(signs, is_true, counts=[1, 3, 6, 2])
    assert np.exp(weights) == pytest.approx([1 / 3, 9], rel=1e-3)
