from dataclasses import replace

import pytest

from SegmentationUncertaintyLib.calibration.calibration import available_calibrations, read_calibration
from SegmentationUncertaintyLib.conclusion import conclude
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.evaluation.fitting import fit_calibration
from SegmentationUncertaintyLib.flags import Flag, Severity
from SegmentationUncertaintyLib.options import Options
from Testing.builders import sampled_balls
from Testing.evaluation.trials import ball_trials

EASY = sampled_balls([11.8, 12, 12.2])


@pytest.fixture(scope="module")
def calibration():
    return fit_calibration(ball_trials(40), "40 balls")


def under(**changes):
    return replace(EASY, conditions=replace(EASY.conditions, **changes))


def test_a_matching_run_gets_intervals_that_follow_its_difficulty(calibration):
    easy, hard = (
        conclude(one, Options(seed=5), [calibration]).summary
        for one in (EASY, sampled_balls([10.5, 12, 13.5]))
    )
    narrow, wide = (summary.measurements[0] for summary in (easy, hard))
    assert narrow.calibrated and easy.intervals.population == "40 balls"
    assert wide.upper - wide.lower > 2 * (narrow.upper - narrow.lower)
    assert easy.qc.verdict == "pass" and hard.qc.risk > easy.qc.risk


def test_an_empty_structure_gets_an_interval_from_zero(calibration):
    empty = conclude(sampled_balls([-1, -1, -1]), Options(), [calibration]).summary.measurements[0]
    assert empty.calibrated and empty.lower == empty.value == 0 < empty.upper


@pytest.mark.parametrize(
    ("sampled", "options", "reason"),
    [
        (replace(EASY, post_operative=True), Options(), "post-operative"),
        (EASY, Options(level=0.99), "99 patients"),
        (under(settings={"samples": 7}), Options(), "setting samples"),
        (under(inputs=["t2"]), Options(), "t2"),
        (under(model="other"), Options(), "not been calibrated"),
        (replace(EASY, image_quality={"FLAIR/noise": 2.0}), Options(), "unlike the calibration data"),
        (
            replace(EASY, flags=[Flag("no_brain", "", Severity.FAIL)]),
            Options(),
            "unlike the calibration data",
        ),
    ],
)
def test_outside_its_conditions_a_calibration_gives_way_to_sample_ranges(
    calibration, sampled, options, reason
):
    summary = conclude(sampled, options, [calibration]).summary
    assert not summary.measurements[0].calibrated and summary.intervals.population is None
    assert reason in summary.intervals.reason


@pytest.mark.parametrize(("severity", "verdict"), [("note", "pass"), ("review", "review"), ("fail", "fail")])
def test_the_worst_flag_decides_the_verdict(calibration, severity, verdict):
    flagged = replace(EASY, flags=[Flag("code", "message", Severity(severity))])
    assert conclude(flagged, Options(), [calibration]).summary.qc.verdict == verdict


def test_values_are_indexed_to_body_surface():
    summary = conclude(replace(EASY, body_surface_m2=2.0), Options(), []).summary
    indexed = summary.measurement("whole_tumor", "volume_index")
    assert (indexed.unit, 2 * indexed.upper) == ("mL/m²", summary.measurement("whole_tumor").upper)


def test_a_calibration_reads_back_and_a_damaged_one_is_refused(calibration, tmp_path):
    with pytest.raises(InputError, match="holds no calibration"):
        available_calibrations(Options(calibration=tmp_path))
    path = tmp_path / "calibration.json"
    path.write_text(calibration.to_json())
    assert read_calibration(path) == calibration
    path.write_text(calibration.to_json()[:-40])
    with pytest.raises(InputError, match="cannot be used"):
        read_calibration(path)
