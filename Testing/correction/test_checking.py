"""A reader who draws every ball 1.5 mm wider checks a few slices."""

import numpy as np
import pytest

from SegmentationUncertaintyLib import InputError, measure_change, read_summary, update_result
from SegmentationUncertaintyLib.assess.truths.slices import SliceErrors, most_telling
from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.core.checked import Profile
from SegmentationUncertaintyLib.core.samples import dice_of
from Testing.correction.scenes import GRID, distance_mm, same, save_masks, saved_masks

RADII_MM = {"whole_tumor": 15, "tumor_core": 12, "enhancing_tumor": 6}
TRUE = {name: distance_mm() < radius_mm + 1.5 for name, radius_mm in RADII_MM.items()}


def proposed(result):
    return [own.slice for own in read_summary(result).slices_to_check]


def checked(result, out, slices=None, also=()):
    slices, masks = slices or proposed(result), saved_masks(result)
    rows = np.array([*slices, *also]) - 1
    for name, mask in masks.items():
        mask[rows] = TRUE[name][rows]
    edited = save_masks(masks, out.with_suffix(".seg.nrrd"))
    return update_result(result, edited=edited, checked=slices, out=out).summary


def widths(summary):
    return np.array([found.upper - found.lower for found in summary.measurements])


@pytest.fixture(scope="module")
def first(tumor_result, tmp_path_factory):
    out = tmp_path_factory.mktemp("checked") / "first"
    checked(tumor_result, out)
    return out


def test_the_other_slices_follow_and_the_narrower_bounds_hold_the_readers_volume(tumor_result, first):
    before, after, masks = read_summary(tumor_result), read_summary(first), saved_masks(first)
    rows = np.subtract(proposed(tumor_result), 1)
    for name, true in TRUE.items():
        found, mask = after.measurement(name), masks[name]
        assert np.array_equal(mask[rows], true[rows]) and found.value == pytest.approx(
            mask.sum() * GRID.voxel_ml
        )
        assert found.calibrated and found.lower < true.sum() * GRID.voxel_ml < found.upper
    assert (
        dice_of(
            (masks["whole_tumor"] & TRUE["whole_tumor"]).sum(),
            masks["whole_tumor"].sum() + TRUE["whole_tumor"].sum(),
        )
        > 0.96
    )
    assert not (masks["enhancing_tumor"] & ~masks["tumor_core"]).any()
    assert not (masks["tumor_core"] & ~masks["whole_tumor"]).any()
    assert (
        widths(after) < widths(before) * [0.5, 0.5, 1]
    ).all() and after.before_checks == before.measurements
    uppers = [after.measurement(name).upper for name in ("whole_tumor", "enhancing_tumor")]
    assert [lesion.volume_ml.upper for lesion in after.lesions] == pytest.approx(uppers)
    assert "look_for_lesions" in [flag.code for flag in after.qc.flags]
    assert "what this reader would measure" in (first / "report.html").read_text("utf-8")


def test_the_reader_is_asked_only_once_whether_a_lesion_is_missing(first, tumor_result, tmp_path):
    with pytest.raises(InputError, match="Draw the missing lesion"):
        update_result(first, answers={"missing-lesion": "yes"}, out=tmp_path / "yes")
    with pytest.raises(InputError, match="comes with checked slices"):
        update_result(tumor_result, answers={"missing-lesion": "no"}, out=tmp_path / "early")
    answered = update_result(first, answers={"missing-lesion": "no"}, out=tmp_path / "no").summary
    assert answered.measurements == read_summary(first).measurements
    for summary in (answered, checked(tmp_path / "no", tmp_path / "more")):
        assert "look_for_lesions" not in [flag.code for flag in summary.qc.flags]


def test_two_rounds_of_checks_give_the_volumes_of_one(first, tumor_result, tmp_path):
    twice = checked(first, tmp_path / "twice")
    once = checked(tumor_result, tmp_path / "once", [own.slice for own in twice.checked_slices])
    for found, expected in zip(twice.measurements, once.measurements, strict=True):
        assert found.value == pytest.approx(expected.value, rel=0.005)


def test_further_slices_are_proposed_until_all_are_checked_and_some_width_remains(first, tmp_path):
    result, seen = first, {own.slice for own in read_summary(first).checked_slices}
    while slices := proposed(result):
        assert len(slices) == min(3, GRID.shape[0] - len(seen)) and not seen & set(slices)
        seen |= set(slices)
        summary = checked(result, result := tmp_path / str(len(seen)))
    assert same(saved_masks(result), TRUE) and len(seen) == GRID.shape[0]
    assert (widths(summary) > 0.01 * np.array([found.value for found in summary.measurements])).all()


def test_checking_the_same_slices_again_changes_nothing(first, tumor_result, tmp_path):
    again = checked(first, tmp_path / "again", proposed(tumor_result) * 2)
    assert np.array_equal(widths(again), widths(read_summary(first)))
    assert same(saved_masks(tmp_path / "again"), saved_masks(first))


def test_slices_that_hold_nothing_narrow_nothing(tumor_result, tmp_path):
    after = update_result(tumor_result, checked=[1, 20], out=tmp_path / "empty").summary
    assert (widths(after) >= 0.98 * widths(read_summary(tumor_result))).all()
    assert not any(found.calibrated for found in after.measurements)


def test_slices_that_come_back_unchanged_allow_for_errors_under_a_voxel(tumor_result, tmp_path):
    after = update_result(tumor_result, checked=proposed(tumor_result), out=tmp_path / "same").summary
    assert same(saved_masks(tmp_path / "same"), saved_masks(tumor_result))
    for name, radius_mm in RADII_MM.items():
        inner_ml, outer_ml = ((distance_mm() < radius_mm + by).sum() * GRID.voxel_ml for by in (-0.75, 0.75))
        assert after.measurement(name).lower < inner_ml < outer_ml < after.measurement(name).upper


def test_a_users_own_picks_and_unchecked_strokes_give_estimated_ranges(tumor_result, tmp_path):
    picked = checked(tumor_result, tmp_path / "picked", [9, 10, 11])
    assert "not the proposed ones" in picked.intervals.reason
    other = next(number for number in (6, 7, 8) if number not in proposed(tumor_result))
    painted = checked(tumor_result, tmp_path / "painted", also=[other])
    assert "edited that were not checked" in painted.intervals.reason
    assert np.array_equal(
        saved_masks(tmp_path / "painted")["whole_tumor"][other - 1], TRUE["whole_tumor"][other - 1]
    )


def test_a_hearts_wall_stays_on_its_cavity(heart_result, tmp_path):
    slices, masks = read_summary(heart_result).slices_to_check, saved_masks(heart_result, "ed")
    assert [own.phase for own in slices] == ["ed"] * 3 + ["es"] * 3
    rows, cavity = [own.slice - 1 for own in slices[:3]], distance_mm() < 10.5
    masks["lv"][rows], masks["myocardium"][rows] = cavity[rows], ((distance_mm() < 17) & ~cavity)[rows]
    words = [
        "--ed",
        save_masks(masks, tmp_path / "ed.seg.nrrd"),
        "--checked",
        *(own.address.upper() for own in slices),
    ]
    assert main(["update", *map(str, [heart_result, *words, "--out", tmp_path / "out"])]) == 0
    after = saved_masks(tmp_path / "out", "ed")
    assert after["lv"].sum() == pytest.approx(cavity.sum(), rel=0.1)
    assert (
        not (after["lv"] & after["myocardium"]).any()
        and (after["lv"] | after["myocardium"])[distance_mm() < 14].all()
    )


@pytest.mark.parametrize(
    ("given", "cause"), [("0", "from 1 to 20"), ("21", "from 1 to 20"), ("ed:3", "as in 3"), ("x", "as in 3")]
)
def test_a_slice_that_does_not_exist_is_named(tumor_result, tmp_path, given, cause):
    with pytest.raises(InputError, match=cause):
        update_result(tumor_result, checked=[given], out=tmp_path / "out")


def test_the_first_slice_proposed_is_the_one_that_leaves_least_doubt():
    random = np.random.default_rng(0)
    for _ in range(20):
        profile = Profile(*(random.uniform(0.1, 1, (3, 12)) * [[10], [1], [1]]).tolist())
        errors, volumes_ml = SliceErrors(profile), np.array(profile.volume_ml)
        left = [errors.given(volumes_ml, [index], [index]).sd_ml for index in range(12)]
        assert left[most_telling([errors], 1)[0]] == pytest.approx(min(left), rel=1e-3)


def test_the_errors_of_checked_visits_are_not_taken_to_cancel(tumor_result, first):
    both, one = measure_change([first, first], same_patient=True), measure_change([tumor_result, first])
    assert both.provenance.error_correlation_with_latest == [0]
    unlike = [[flag.code for flag in change.qc.flags].count("different_methods") for change in (both, one)]
    assert unlike == [0, 1]


def test_a_structure_of_the_users_own_can_be_checked_too(tumor_result, tmp_path):
    masks = saved_masks(tumor_result) | {"cyst": distance_mm((10, 20, 40)) < 7}
    update_result(tumor_result, edited=save_masks(masks, tmp_path / "cyst.seg.nrrd"), out=tmp_path / "a")
    found = update_result(
        tmp_path / "a", checked=proposed(tmp_path / "a"), out=tmp_path / "b"
    ).summary.measurement("cyst")
    assert found.lower < found.value < found.upper and not found.calibrated
