import math
import re
from dataclasses import replace

import numpy as np
import pytest

from SegmentationUncertaintyLib.assess.calibration.calibration import (
    Origin,
    available_calibrations,
    read_calibration,
)
from SegmentationUncertaintyLib.assess.truths.fallback import shipped_fallback
from SegmentationUncertaintyLib.core.edit import Edit
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.flags import Flag, Severity, Unseen
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.io.results.summary import bounds_label
from SegmentationUncertaintyLib.report.wording import headline, risk_note, rows
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from SegmentationUncertaintyLib.workflows.conclusion import conclude
from SegmentationUncertaintyLib.workflows.evaluation.fitting import fit_calibration
from Testing.builders import ball, sampled_balls, structure_of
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


def bounds_of(prediction, calibrations, **options):
    summary = conclude(prediction, Options(**options), calibrations).summary
    return summary.measurements[0], summary


def test_a_failed_input_is_bounded_only_by_the_sizes_that_the_organ_can_have(calibration):
    sized = replace(calibration, size_limits_ml={"whole_tumor": (1.0, 300.0)})
    passed, _ = bounds_of(EASY, [sized])
    failed, _ = bounds_of(replace(EASY, flags=[Flag("no_brain", "", Severity.FAIL)]), [sized])
    assert passed.upper < 30
    assert failed.lower == 0 and failed.upper >= 300


EDIT = Edit(revision=1, structure="whole_tumor", phase=None, added_ml=0.1, removed_ml=0, confirmed_ml=0)


@pytest.mark.parametrize(
    ("prediction", "options", "reason"),
    [
        (replace(EASY, post_operative=True), {}, "post-operative"),
        (EASY, {"level": 0.99}, "99 patients"),
        (under(inputs=["t2"]), {}, "t2"),
        (under(model="other"), {}, "another model, so calibrate again"),
        (replace(EASY, image_quality={"FLAIR/noise": 2.0}), {}, "unlike those of the calibration"),
        (replace(EASY, flags=[Flag("no_brain", "", Severity.FAIL)]), {}, "failed its checks"),
    ],
)
def test_knowing_less_widens_the_bounds_on_both_sides(calibration, prediction, options, reason):
    known, _ = bounds_of(EASY, [calibration])
    estimated, summary = bounds_of(prediction, [calibration], **options)
    assert estimated.lower < known.lower and estimated.upper > known.upper
    assert bounds_label(estimated).endswith("estimated range") and summary.intervals.population is None
    assert reason in summary.intervals.reason


@pytest.mark.parametrize(
    ("prediction", "reason"),
    [(under(settings={"samples": 7}), "setting samples"), (replace(EASY, edits=[EDIT]), "edited")],
)
def test_what_makes_a_case_no_harder_voids_the_calibration_but_keeps_the_width(
    calibration, prediction, reason
):
    known, (estimated, summary) = bounds_of(EASY, [calibration])[0], bounds_of(prediction, [calibration])
    assert (estimated.lower, estimated.upper) == (known.lower, known.upper)
    assert not estimated.calibrated and reason in summary.intervals.reason


def test_all_that_is_unfamiliar_is_one_inflation(calibration):
    once, twice = (
        bounds_of(replace(under(inputs=["t2"]), post_operative=operated), [calibration])[0]
        for operated in (False, True)
    )
    known, inflation = bounds_of(EASY, [calibration])[0], shipped_fallback().inflation
    assert (once.lower, once.upper) == (twice.lower, twice.upper)
    assert math.cbrt(once.upper) - math.cbrt(once.lower) == pytest.approx(
        inflation * (math.cbrt(known.upper) - math.cbrt(known.lower))
    )


def test_without_any_calibration_a_readers_error_remains_and_the_raw_spread_has_its_own_name():
    found, _ = bounds_of(sampled_balls([12, 12, 12]), [])
    shell_ml = 4 * math.pi * 12**2 * 1.645 * 0.75 / 1000
    assert shell_ml / 2 < found.value - found.lower < found.upper - found.value < 2 * shell_ml
    assert found.sample_lower == found.sample_upper == found.value


def test_a_sites_stale_calibration_never_undercuts_the_shipped_one(calibration):
    errors = {key: replace(model, scores=[0.0] * 40) for key, model in calibration.errors.items()}
    stale = replace(calibration, errors=errors, conditions=under(settings={"samples": 7}).conditions)
    shipped = replace(calibration, origin=Origin.SHIPPED)
    usual, estimated = (bounds_of(EASY, known)[0] for known in ([shipped], [stale, shipped]))
    assert not estimated.calibrated and estimated.lower <= usual.lower < usual.upper <= estimated.upper


def test_what_the_image_does_not_show_raises_only_the_upper_bound(calibration):
    cut = replace(EASY, flags=[Flag("cut", "", unseen=(Unseen("whole_tumor", None, 5.0),))])
    whole, found = (bounds_of(prediction, [calibration])[0] for prediction in (EASY, cut))
    assert (found.lower, found.upper, found.calibrated) == (
        whole.lower,
        pytest.approx(whole.upper + 5),
        False,
    )


def test_the_risk_stays_a_probability_and_only_the_priority_rises_with_flags(calibration):
    plain, flagged, failed = (
        bounds_of(replace(EASY, flags=flags), [calibration])[1].qc
        for flags in ([], [Flag("code", "")], [Flag("code", "", Severity.FAIL)])
    )
    doubtful = bounds_of(sampled_balls([7, 12, 15]), [calibration])[1].qc
    assert "poor_segmentation_risk" in [flag.code for flag in doubtful.flags]
    assert plain.risk == flagged.risk == failed.risk < doubtful.risk
    assert plain.priority < flagged.priority < doubtful.priority < failed.priority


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
        available_calibrations(BRAIN, Options(calibration=tmp_path))
    path = tmp_path / "calibration.json"
    path.write_text(calibration.to_json())
    assert read_calibration(path) == calibration
    path.write_text(calibration.to_json()[:-40])
    with pytest.raises(InputError, match="cannot be used"):
        read_calibration(path)


def glioma(*enhancing_radii_mm, whole_mm=12):
    whole = sampled_balls([whole_mm - 0.2, whole_mm, whole_mm + 0.2]).phases[None]
    enhancing = structure_of([ball(radius_mm) for radius_mm in enhancing_radii_mm])
    samples = replace(whole, structures=whole.structures | {"enhancing_tumor": enhancing})
    prediction = replace(EASY, phases={None: samples}, structures=BRAIN.described(samples.structures))
    return conclude(prediction, Options(), []).summary


def test_a_trace_of_an_absent_structure_does_not_count_against_the_others():
    summary = glioma(-1, -1, 2.5)
    assert summary.qc.verdict == summary.verdict_on("enhancing_tumor") == "pass"
    assert summary.qc.expected_dice > 0.9


def test_a_structure_in_real_doubt_fails_alone_and_the_study_asks_for_review():
    summary = glioma(-1, 3, 15, whole_mm=19)
    assert [summary.verdict_on(name) for name in ("whole_tumor", "enhancing_tumor")] == ["pass", "fail"]
    assert summary.qc.verdict == "review" and "fail" not in [flag.severity for flag in summary.qc.flags]
    assert [row.structure for row in rows(summary)] == ["Whole tumour (pass)", "Enhancing tumour (fail)"]


def test_a_result_does_not_pass_above_a_structure_to_check_and_says_which():
    summary = glioma(-1, 3, 9, whole_mm=19)
    assert (summary.qc.verdict, summary.verdict_on("enhancing_tumor")) == ("review", "review")
    assert "poor_structure" in [flag.code for flag in summary.qc.flags]
    assert summary.qc.risk == summary.qc.structures[1].risk
    # The ball is widest in the tenth of the grid's twenty slices.
    assert headline(summary) == "The whole tumour can be used. Check the enhancing tumour on slice 10."
    assert re.match(r"Risk of a Dice below 0.7: \d+% \(Enhancing tumour, the highest\)", risk_note(summary))


def test_a_result_passes_just_when_all_its_structures_do():
    random, seen = np.random.default_rng(0), set()
    for _ in range(40):
        qc = glioma(*random.uniform(-1, random.uniform(1, 16), 3), whole_mm=19).qc
        assert (qc.verdict == "pass") == all(part.verdict == "pass" for part in qc.structures)
        assert all((part.verdict == "pass") == (part.risk < BRAIN.review_risk) for part in qc.structures)
        seen.add(qc.verdict)
    assert seen == {"pass", "review"}
