import numpy as np
import pytest

from SegmentationUncertaintyLib.assess.calibration.conformal import ErrorModel, patients_needed
from SegmentationUncertaintyLib.assess.calibration.reliability import Reliability, binned


def error_bounds(model, features, level):
    return tuple(model.true_values(0, features, level, np.array([-1, 1])))


def patients(rng, count):
    hardness = rng.lognormal(0, 1, count)
    signs = [{"constant": 1.0, "disputed": one, "useless": rng.random()} for one in hardness]
    return signs, hardness * (rng.standard_t(3, count) + 0.5)


@pytest.mark.parametrize(("level", "needed"), [(0.5, 1), (0.8, 4), (0.9, 9), (0.95, 19), (0.99, 99)])
def test_a_level_needs_the_textbook_number_of_patients(level, needed):
    assert patients_needed(level) == needed


def test_the_radius_is_the_conformal_order_statistic():
    model = ErrorModel({"constant": 2.0}, 1.0, list(range(1, 20)))
    assert error_bounds(model, {"constant": 1}, 0.9) == (2 * (1 - 18), 2 * (1 + 18))
    assert error_bounds(model, {"constant": 1}, 0.95) == (2 * (1 - 19), 2 * (1 + 19))


@pytest.mark.parametrize("count", [9, 40])
def test_intervals_hold_their_level_on_new_patients(count):
    rng = np.random.default_rng(count)
    held = []
    for _ in range(120):
        model = ErrorModel.fit(*patients(rng, count))
        for signs, error in zip(*patients(rng, 30), strict=True):
            lower, upper = error_bounds(model, signs, 0.9)
            held.append(lower <= error <= upper)
    assert 0.88 < np.mean(held) < 0.94


def test_hard_cases_get_wider_intervals_and_bias_makes_them_lopsided():
    model = ErrorModel.fit(*patients(np.random.default_rng(0), 300))
    easy, hard = (
        error_bounds(model, {"constant": 1, "disputed": one, "useless": 0.5}, 0.9) for one in (0.3, 3)
    )
    assert np.ptp(hard) > 5 * np.ptp(easy)
    assert hard[1] > -hard[0]


def test_flawless_results_give_a_finite_model():
    model = ErrorModel.fit([{"constant": 1.0, "disputed": 0.0}] * 12, np.zeros(12))
    assert error_bounds(model, {"constant": 1, "disputed": 5}, 0.9) == (0, 0)


def test_overconfident_probabilities_are_mapped_back_to_the_true_ones():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 1.5, 400_000)
    true, stated = 1 / (1 + np.exp(-logits)), 1 / (1 + np.exp(-2 * logits))
    curve = Reliability.fit([binned(stated, rng.random(len(true)) < true)])
    assert np.abs(curve.apply(stated) - true).mean() < 0.006
    assert curve.apply(np.array([0, 0.5])).tolist() == [0, 0.5]


def test_one_huge_failure_counts_as_one_patient():
    right = binned(np.full(100, 0.999), np.ones(100, bool))
    wrong = binned(np.full(10_000, 0.999), np.zeros(10_000, bool))
    assert Reliability.fit([*[right] * 9, wrong]).apply(np.array(0.999)) == pytest.approx(0.9, abs=0.01)
