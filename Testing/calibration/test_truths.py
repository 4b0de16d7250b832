"""All ranges on one page come from the same draws."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from SegmentationUncertaintyLib.assess.assessment import truths_of
from SegmentationUncertaintyLib.assess.calibration.calibration import Origin
from SegmentationUncertaintyLib.assess.calibration.conformal import ErrorModel
from SegmentationUncertaintyLib.assess.measures.findings import measure
from SegmentationUncertaintyLib.core.cycle import VolumeCurve
from SegmentationUncertaintyLib.core.flags import Flag, Unseen
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.quantities import Key
from SegmentationUncertaintyLib.report.result import write_result
from SegmentationUncertaintyLib.workflows.conclusion import conclude
from SegmentationUncertaintyLib.workflows.evaluation.fitting import HeldOut, fit_calibration
from SegmentationUncertaintyLib.workflows.evaluation.ranges import change_rows, lesion_rows
from Testing.builders import heart_labels, sampled_balls
from Testing.evaluation.trials import ball_trials
from Testing.quality.drawn import drawn_heart

BALLS = sampled_balls([11, 12, 13.5])
HEART = drawn_heart(heart_labels(28), heart_labels(21))
LVEF = Key("lv", None, "ejection_fraction")


@pytest.fixture(scope="module")
def calibration():
    return fit_calibration(ball_trials(40), "40 balls")


@pytest.mark.parametrize("calibrated", [True, False])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"post_operative": True},
        {"flags": [Flag("cut", "", unseen=(Unseen("whole_tumor", None, 5.0),))]},
        {"flags": [Flag("scale", "", volume_factors=(0.5, 3))]},
    ],
)
def test_a_sole_lesions_range_is_its_structures(calibration, calibrated, changes):
    summary = conclude(replace(BALLS, **changes), Options(), [calibration] * calibrated).summary
    (lesion,), whole = summary.lesions, summary.measurement("whole_tumor")
    assert (lesion.volume_ml.lower, lesion.volume_ml.upper) == pytest.approx((whole.lower, whole.upper))


def with_error_of_ten_points(calibration):
    errors = {str(LVEF): ErrorModel({"constant": 1.0}, 0.0, [10.0] * 19)}
    return replace(calibration, conditions=HEART.conditions, errors=errors, origin=Origin.SHIPPED)


def test_the_chance_below_a_cutoff_is_students_and_is_written_everywhere(calibration, tmp_path):
    result = conclude(HEART, Options(), [with_error_of_ten_points(calibration)])
    found = result.summary.measurement("lv", "ejection_fraction")
    assert (found.lower, found.upper) == pytest.approx((found.value - 10, found.value + 10))
    errors = stats.t(5, found.value, 10 / stats.t(5).ppf(0.95))
    assert found.below == pytest.approx(
        {str(cutoff): errors.cdf(cutoff) for cutoff in (35, 40, 50)}, abs=0.002
    )
    assert (
        0.05 < found.below["40"] < 0.95
        and result.summary.measurement("rv", "ejection_fraction").below is None
    )

    write_result(result, tmp_path / "heart")
    with (tmp_path / "heart/measurements.csv").open(encoding="utf-8-sig") as stream:
        assert [float(row["below_40"]) for row in csv.DictReader(stream) if row["below_40"]] == [
            found.below["40"]
        ]
    assert f"40%: {found.below['40']:.0%}" in (tmp_path / "heart/report.html").read_text("utf-8")


def test_a_derived_quantity_is_drawn_with_its_volumes(calibration):
    for known, least_correlation in (([], 1 - 1e-9), ([with_error_of_ten_points(calibration)], 0.99)):
        drawn = truths_of(measure(HEART), known, 0.9).quantities
        diastole, systole = (drawn[Key("lv", phase, "volume")].draws for phase in ("ed", "es"))
        ejected = (100 * (1 - systole / diastole.clip(min=1e-9))).clip(0, 100)
        inside = (ejected > 0) & (ejected < 100)
        assert stats.spearmanr(drawn[LVEF].draws[inside], ejected[inside]).statistic > least_correlation


def test_the_curve_passes_through_the_table_and_keeps_its_shape():
    rough = VolumeCurve(times_ms=None, volumes_ml={"lv": [[100], [90], [60], [70]]}, ed_frame=0, es_frame=2)
    summary = conclude(replace(HEART, curve=rough), Options(), []).summary
    ed, es = (
        np.array([found.value, found.lower, found.upper])
        for found in (summary.measurement("lv", phase=phase) for phase in ("ed", "es"))
    )
    assert summary.curve.volumes_ml["lv"] == pytest.approx(
        np.array([ed, (ed + es) / 2 + 10, es, (ed + es) / 2 - 10])
    )


def test_evaluation_tests_lesions_and_changes(calibration):
    trials = [
        replace(trial, patient=str(number // 2)) for number, trial in enumerate(ball_trials(60, seed=1))
    ]
    tests = [HeldOut(trial, [calibration]) for trial in trials]
    key = Key("whole_tumor", None, "volume")
    held = [
        lower <= test.trial.true_values[key] <= upper
        for test in tests
        for lower, upper in [test.intervals(0.9, "calibrated")[key]]
    ]
    (lesions,), (changes,) = lesion_rows(tests, 0.9), change_rows(tests, 0.9)
    assert (lesions["lesions"], lesions["coverage"]) == (60, np.mean(held))
    # These errors do not repeat, as the ranges of change assume, and evaluation must show that.
    assert changes["changes"] == 30 and changes["coverage"] < np.mean(held)
