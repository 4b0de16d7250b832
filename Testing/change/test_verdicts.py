import math
from statistics import NormalDist

import numpy as np
import pytest
from scipy import stats

from SegmentationUncertaintyLib.assess.change import contrasts as draws
from SegmentationUncertaintyLib.assess.change import verdicts
from SegmentationUncertaintyLib.assess.change.criteria import criteria_for
from SegmentationUncertaintyLib.assess.change.summary import TimeCourse
from SegmentationUncertaintyLib.assess.quality.cutoffs import cutoff_flags
from SegmentationUncertaintyLib.assess.truths.draws import DRAWS, Truth
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.io.results.summary import Measurement
from SegmentationUncertaintyLib.studies.cardiac import STUDY as CARDIAC

REPEATED = [0.8] * 5
RANO = criteria_for("brain")


def truth(found):
    """Draw normal errors, stretched on each side to reach the bounds."""
    errors = stats.norm.ppf((np.arange(DRAWS) + 0.5) / DRAWS) / 1.645
    margins = np.where(errors < 0, found.value - found.lower, found.upper - found.value)
    return Truth(found.value, (found.value + margins * errors).clip(min=0))


def contrasts(volumes, repeated, least_ml=0):
    return lambda scan: draws.contrast(
        truth(volumes.points[scan]), truth(volumes.points[-1]), repeated[scan], least_ml
    )


def response_of(volumes, repeated, criteria, new=verdicts.NONE_NEW):
    return verdicts.response_of(volumes, contrasts(volumes, repeated, criteria.measurable_ml), criteria, new)


def differences(volumes, repeated, level):
    return list(verdicts.volume_changes(volumes, contrasts(volumes, repeated), level))


def measured(value, lower, upper, *, calibrated=True, structure="tumor", quantity="volume"):
    bounds = {"value": value, "lower": lower, "upper": upper, "level": 0.9, "calibrated": calibrated}
    return Measurement(structure, None, quantity, unit="mL", **bounds)


def series(*volumes_ml, factor=1.25, calibrated=True):
    points = [measured(each, each / factor, each * factor, calibrated=calibrated) for each in volumes_ml]
    return TimeCourse(structure="tumor", phase=None, quantity="volume", unit="mL", points=points)


@pytest.mark.parametrize(
    ("volumes_ml", "verdict"),
    [
        ((20, 21), "stable"),
        ((20, 40), "progression"),
        ((20, 28), "indeterminate"),
        ((20, 4), "response"),
        ((20, 7), "indeterminate"),
        ((20, 0), "response"),
        ((0, 5), "progression"),
        ((0, 0), "stable"),
        ((0.02, 0.2), "stable"),
        ((0, 0.52), "indeterminate"),
        ((40, 3, 8), "progression"),
        ((40, 8, 3), "response"),
        ((40, 0, 3), "progression"),
    ],
)
def test_verdicts_follow_volumetric_rano(volumes_ml, verdict):
    assert response_of(series(*volumes_ml), REPEATED, RANO).verdict == verdict


@pytest.mark.parametrize("latest_ml", [20, 0])
def test_a_new_lesion_rules_out_response_and_stability_and_a_measurable_one_is_progression(latest_ml):
    volumes = series(20, latest_ml)
    assert response_of(volumes, REPEATED, RANO, verdicts.NewLesions(0, 1)).verdict == "indeterminate"
    assert response_of(volumes, REPEATED, RANO, verdicts.NewLesions(0.95, 1)).verdict == "progression"


@pytest.mark.parametrize(("correlation", "is_cut"), [(0, False), (0.8, False), (1, False), (0.8, True)])
def test_the_error_that_repeats_cancels_unless_a_scan_is_cut(correlation, is_cut):
    drawn = np.exp(np.random.default_rng(0).normal(0, 0.3, (2, DRAWS)))
    earlier, later = Truth(10, 10 * drawn[0]), Truth(20, 20 * drawn[1], partly_hidden=is_cut)
    ratios = draws.contrast(earlier, later, correlation).ratios
    variance = 2 * 0.3**2 * (1 - correlation * (not is_cut)) + 2 * draws.RESCAN_SPREAD**2
    assert np.median(ratios) == pytest.approx(2, rel=0.02)
    assert np.log(ratios).std() == pytest.approx(math.sqrt(variance), rel=0.04)


def test_growth_is_from_the_nadir_and_null_from_zero():
    assert [each.value for each in differences(series(40, 10, 20, 30), REPEATED, 0.9)] == [-25, 200]
    from_baseline, from_nadir = differences(series(40, 0, 10), REPEATED, 0.9)
    assert from_baseline.value == -75
    assert (from_nadir.value, from_nadir.lower, from_nadir.upper) == (None, None, None)


def between(earlier, later, repeated=0.8):
    volumes = TimeCourse(structure="tumor", phase=None, quantity="volume", unit="mL", points=[earlier, later])
    return differences(volumes, [repeated], 0.9)[0], response_of(volumes, [repeated], RANO)


def test_against_an_exact_baseline_the_range_is_the_latest_bounds_on_either_side(monkeypatch):
    monkeypatch.setattr(draws, "RESCAN_SPREAD", 0)
    exact = measured(20, 20, 20)
    upward, verdict = between(exact, measured(20, 20, 52))
    assert (upward.lower, upward.upper) == pytest.approx((0, 160), abs=2)
    # 28 mL lies a quarter of the way to the bound, which is 1.645 standard deviations.
    assert verdict.progression_probability == pytest.approx(1 - NormalDist().cdf(1.645 / 4), abs=0.01)
    assert verdict.response_probability == 0
    downward, verdict = between(exact, measured(20, 0, 32))
    assert (downward.lower, downward.upper) == pytest.approx((-100, 60), abs=2.5)
    assert verdict.response_probability == pytest.approx(NormalDist().cdf(-1.645 * 13 / 20), abs=0.01)


def test_small_errors_combine_as_correlated_normal_ones_do():
    change, _ = between(measured(100, 95, 105), measured(100, 95, 105))
    margin = math.sqrt(2 * (1 - 0.8) * 5**2 + 2 * (1.645 * 5) ** 2)
    assert change.upper - change.lower == pytest.approx(2 * margin, rel=0.02)


def test_any_bounds_give_a_range_around_the_value_and_probabilities():
    random = np.random.default_rng(1)
    for _ in range(500):
        values = 10 ** random.uniform(-3, 3, 3) * (random.random(3) > 0.2)
        points = [
            measured(
                each,
                each * random.integers(2),
                each + random.choice([0, 5]),
                calibrated=random.random() > 0.5,
            )
            for each in values.tolist()
        ]
        volumes = TimeCourse(structure="tumor", phase=None, quantity="volume", unit="mL", points=points)
        for each in differences(volumes, REPEATED, 0.9):
            assert not each.calibrated
            assert each.value is None or -100 <= each.lower <= each.value <= each.upper < math.inf
        response = response_of(volumes, REPEATED, RANO)
        assert 0 <= response.progression_probability <= 1
        assert 0 <= response.response_probability <= 1


def test_errors_that_do_not_repeat_leave_more_open():
    assert response_of(series(20, 23), REPEATED, RANO).verdict == "stable"
    assert response_of(series(20, 23), [0], RANO).verdict == "indeterminate"


def test_thresholds_are_editable_and_checked():
    assert (
        response_of(series(20, 28), REPEATED, criteria_for("brain", increase_percent=15)).verdict
        == "progression"
    )
    assert (
        response_of(series(20, 8), REPEATED, criteria_for("brain", decrease_percent=50)).verdict == "response"
    )
    for wrong in ({"decrease_percent": -65}, {"increase_percent": math.nan}, {"certainty": 90}):
        with pytest.raises(InputError, match=next(iter(wrong))):
            criteria_for("brain", **wrong)


def test_only_lv_bounds_that_straddle_a_cutoff_are_noted():
    def flags(lower, upper, structure="lv", **cutoffs):
        bounds = measured(
            lower + 1, lower, upper, calibrated=False, structure=structure, quantity="ejection_fraction"
        )
        return list(cutoff_flags(CARDIAC, [bounds, measured(40, 30, 60, structure="lv")], **cutoffs))

    (flag,) = flags(33, 42)
    assert flag.severity == "note"
    assert all(words in flag.message for words in ("35%", "40%", "sample range"))
    assert "50%" not in flag.message
    assert not flags(41, 49)
    assert not flags(33, 42, "rv")
    assert flags(41, 49, ef_cutoffs_percent=[45])
