import numpy as np
import pytest

from SegmentationUncertaintyLib.core.quantities import Key
from SegmentationUncertaintyLib.io.cases.case import Case
from SegmentationUncertaintyLib.workflows.evaluation.commands import write_evidence
from SegmentationUncertaintyLib.workflows.evaluation.figures import holm, poor_remaining
from SegmentationUncertaintyLib.workflows.evaluation.fitting import cross_validated
from SegmentationUncertaintyLib.workflows.evaluation.trial import compare, precisions_by_rank
from Testing.builders import ball, sampled_balls
from Testing.evaluation.trials import ball_trials


def test_precision_is_taken_at_each_positives_score_with_ties_together():
    scores, positive = np.array([0.9, 0.8, 0.7, 0.7, 0.1]), np.array([1, 0, 1, 0, 1], bool)
    assert precisions_by_rank(scores, positive) == pytest.approx([1, 2 / 4, 3 / 5])


def test_holm_matches_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_reviewing_removes_the_riskiest_first():
    assert poor_remaining(np.array([1, 0, 1]), np.array([0.1, 0.5, 0.9])).tolist() == [2, 1, 1, 0]


def test_a_trial_of_nested_balls_has_the_values_worked_out_from_their_sizes():
    small, middle, large = (ball(radius).sum() for radius in (8, 10, 12))
    part = ("whole_tumor", None)
    trial = compare(Case("a"), sampled_balls([8, 10, 12]), {part: ball(12)})
    assert trial.mean_dice == pytest.approx(2 * middle / (middle + large))
    assert trial.true_values[Key(*part, "volume")] == pytest.approx(large * 0.008)
    assert (trial.curves[part].average_precision, *trial.curves[part].point) == pytest.approx(
        (1, middle / large, 1)
    )
    total = (middle - small) * np.log(2 / 3) + (large - middle) * np.log(1 / 3)
    assert trial.log_likelihood == pytest.approx(total / ball(1).size, rel=1e-4)


def test_cross_validation_never_fits_on_the_patient_and_reaches_the_level(tmp_path):
    held_out = cross_validated(ball_trials(80))
    assert not any(test.trial.patient in test.calibrations[0].patients for test in held_out)
    tables = write_evidence(held_out, 0.9, tmp_path)
    raw, calibrated, constant = tables["intervals"]
    assert raw["coverage"] < 0.5 and 0.84 < calibrated["coverage"] < 0.97
    assert calibrated["interval_score"] < 0.9 * constant["interval_score"]
    assert tables["studies"][0]["spearman_risk_error"] > 0.3
    assert len(list(tmp_path.glob("*.png"))) == 4
