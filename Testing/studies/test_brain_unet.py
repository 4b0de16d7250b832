from dataclasses import replace

import numpy as np
import pytest

from SegmentationUncertaintyLib.core.flags import Severity
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.studies.brain.faint_pieces import faint_flags, without_faint_pieces
from Testing.builders import sampled_balls, structure_of


def sampled(votes, voxel_mm=10, most_probable=1.0):
    """Ten samples of a row of voxels, each of which is in `votes` of them."""
    whole = structure_of([np.array([[votes]]) > sample for sample in range(10)])
    whole.probability[0, 0, 4:] = np.minimum(whole.probability[0, 0, 4:], most_probable)
    return Samples(Grid.axial((1, 1, len(votes)), (voxel_mm,) * 3), {"whole_tumor": whole})


def test_a_piece_that_convinces_nowhere_is_left_out_and_asks_for_review():
    drawn = sampled([0, 6, 10, 6, 0, 7, 8, 7, 0])
    samples = without_faint_pieces(drawn)
    kept = samples.structures["whole_tumor"]
    assert np.flatnonzero(kept.estimate).tolist() == [1, 2, 3]
    assert kept.probability.ravel() == pytest.approx([0, 0.6, 1, 0.6, 0, 0.5, 0.5, 0.5, 0])
    assert np.array_equal(kept.voxel_counts(), drawn.structures["whole_tumor"].voxel_counts())
    (flag,) = faint_flags(samples, "whole_tumor")
    assert "3.0 mL" in flag.message and flag.position_lps_mm == (60, 0, 0)
    assert flag.severity == Severity.REVIEW
    assert not list(faint_flags(drawn, "whole_tumor")), "the flag must end once the piece is added"


@pytest.mark.parametrize(("outermost", "kept"), [("tumor_core", []), ("whole_tumor", [5, 6])])
def test_a_sequence_that_shows_oedema_lets_a_fainter_lesion_count(outermost, kept):
    drawn = sampled([0, 0, 0, 0, 0, 10, 10, 0], most_probable=0.9)
    structures = dict.fromkeys([outermost, "enhancing_tumor"], drawn.structures["whole_tumor"])
    samples = without_faint_pieces(replace(drawn, structures=structures))
    assert np.flatnonzero(samples.structures["enhancing_tumor"].estimate).tolist() == kept


@pytest.mark.parametrize(("voxel_mm", "kept"), [(5, [2]), (10, [2, 5, 6])])
def test_a_small_piece_on_a_contrast_t1_alone_must_be_all_but_certain(voxel_mm, kept):
    drawn = sampled([0, 0, 10, 0, 0, 10, 10, 0], voxel_mm, most_probable=0.97)
    structures = dict.fromkeys(["tumor_core", "enhancing_tumor"], drawn.structures["whole_tumor"])
    samples = without_faint_pieces(replace(drawn, structures=structures))
    assert np.flatnonzero(samples.structures["enhancing_tumor"].estimate).tolist() == kept


def test_a_small_piece_that_is_left_out_is_noted():
    (flag,) = faint_flags(without_faint_pieces(sampled([0, 6, 10, 6, 0, 7, 8, 7, 0], 5)), "whole_tumor")
    assert flag.severity == Severity.NOTE and "0.4 mL" in flag.message


def test_a_piece_that_every_sample_holds_stays_beside_a_tumour():
    samples = without_faint_pieces(sampled([0, 6, 10, 6, 0, 10, 10, 0], most_probable=0.9))
    assert np.flatnonzero(samples.structures["whole_tumor"].estimate).tolist() == [1, 2, 3, 5, 6]


def test_the_same_piece_in_an_otherwise_healthy_brain_is_left_for_review():
    samples = without_faint_pieces(sampled([0, 0, 0, 0, 0, 10, 10, 0], most_probable=0.9))
    assert not samples.structures["whole_tumor"].estimate.any()
    assert [flag.severity for flag in faint_flags(samples, "whole_tumor")] == [Severity.REVIEW]


@pytest.mark.parametrize(("method", "is_flagged"), [("unet-crf", True), ("unet", False)])
def test_a_toss_up_that_the_crf_holds_less_often_is_still_pointed_to(method, is_flagged):
    balls = sampled_balls([5])
    conditions = replace(balls.conditions, method=method)
    prediction = replace(balls, conditions=conditions, phases={None: sampled([0, 6, 10, 6, 0, 4, 4, 0])})
    assert ("faint_finding" in {flag.code for flag in prediction.study.check(prediction)}) == is_flagged
