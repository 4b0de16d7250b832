import numpy as np
import pytest

from SegmentationUncertaintyLib.core.flags import Severity
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.studies.brain.checks import check as check_tumor
from SegmentationUncertaintyLib.studies.cardiac.checks import check
from SegmentationUncertaintyLib.workflows.conclusion import conclude
from Testing.builders import HEART_GRID, LV, MYOCARDIUM, RV, heart_labels, sampled_balls
from Testing.quality.drawn import HEART_VALUES, drawn_heart, edited

ED, ES = heart_labels(28), heart_labels(19, wall_mm=12)


def flags_of(ed, es, spacing_mm=HEART_GRID.spacing_mm):
    return {flag.code: flag for flag in check(drawn_heart(ed, es, spacing_mm))}


def painted(labels, value, *boxes):
    labels = labels.copy()
    for box in boxes:
        labels[box] = value
    return labels


def real_heart(real_data, patient):
    ed, es = (read_image(real_data / "cardiac" / patient / f"{phase}_seg.nii.gz") for phase in ("ed", "es"))
    return ed.voxels, es.voxels, ed.grid.spacing_mm


def without(labels, value, where):
    labels = labels.copy()
    labels[where][labels[where] == value] = 0
    return labels


def test_a_sound_heart_raises_no_flag():
    assert not flags_of(ED, ES)


@pytest.mark.parametrize(
    ("ed", "es", "code", "words"),
    [
        (ES, ED, "phases_exchanged", "exchanged"),
        (ED, ED, "phases_exchanged", "the same"),
        (without(ED, RV, ...), ES, "missing_structure", "Right ventricle at end diastole"),
        (ED, without(ES, RV, 4), "gap_in_stack", "Right ventricle at end systole, slice 5"),
        (without(ED, MYOCARDIUM, np.s_[4, :20]), ES, "open_myocardium", "slice 5"),
        (without(ED, RV, np.s_[3:]), ES, "implausible_size", "right ventricle"),
        (ED[:6], ES[:6], "stack_cut_short", "apex"),
        (ED[4:], ES[4:], "stack_cut_short", "base"),
        (ED[:3:-1], ES[:3:-1], "stack_cut_short", "base"),
        (ED[::2], ES[::2], "few_slices", "only 4 slices"),
        (ED[:, :, 14:], ES[:, :, 14:], "view_cut_short", "Right ventricle at end diastole"),
        (ED, heart_labels(19, wall_mm=6), "muscle_not_conserved", "keeps its volume"),
        (ED, np.where((ED == RV) & (ES == 0), RV, ES), "strokes_disagree", "the right -"),
        (np.repeat(ED, 2, axis=0), np.repeat(ES, 2, axis=0), "implausible_shape", "160 mm long"),
    ],
)
def test_each_impossible_anatomy_is_named(ed, es, code, words):
    assert words in flags_of(ed, es)[code].message


def test_a_flag_points_into_its_slice():
    position = flags_of(ED, without(ES, LV, 4))["gap_in_stack"].position_lps_mm
    assert HEART_GRID.to_index(position)[0] == pytest.approx(4)


@pytest.mark.parametrize(("radius_mm", "codes"), [(-1, ["no_tumor"]), (4, ["no_tumor"]), (10, [])])
def test_no_tumour_never_passes(radius_mm, codes):
    assert [flag.code for flag in check_tumor(sampled_balls([radius_mm]))] == codes


@pytest.mark.parametrize("patient", ["patient012", "patient040", "patient066", "patient092"])
@pytest.mark.parametrize("cut", ["base", "base, stored apex first", "apex", "right ventricle"])
def test_a_cut_heart_is_flagged_with_room_for_all_that_is_missing(real_data, patient, cut):
    ed, es, spacing_mm = real_heart(real_data, patient)
    assert not flags_of(ed, es, spacing_mm)
    found, count = np.flatnonzero((ed == LV).any(axis=(1, 2))), round(20 / spacing_mm[0])
    kept = {
        "base": np.s_[found[0] + count :],
        "base, stored apex first": np.s_[: found[0] + count - 1 : -1],
        "apex": np.s_[: found[-1] - count],
        "right ventricle": np.s_[:, :, int(np.percentile(np.nonzero(ed == RV)[2], 30)) :],
    }[cut]
    flags = list(check(drawn_heart(ed[kept], es[kept], spacing_mm)))
    assert any(flag.code.endswith("cut_short") and flag.severity == Severity.REVIEW for flag in flags)
    unseen = [part for flag in flags for part in flag.unseen]
    for phase, labels in (("ed", ed), ("es", es)):
        for name, value in HEART_VALUES.items():
            lost_ml = ((labels == value).sum() - (labels[kept] == value).sum()) * spacing_mm.prod() / 1000
            unseen_ml = sum(
                part.volume_ml for part in unseen if (part.structure, part.phase) == (name, phase)
            )
            assert lost_ml <= unseen_ml + 1, (name, phase)


@pytest.mark.parametrize("patient", ["patient005", "patient057"], ids=["1.41 mm", "0.70 mm"])
def test_lost_pixels_are_named_and_the_bounds_hold_the_true_volume(real_data, patient):
    ed, es, spacing_mm = real_heart(real_data, patient)
    summary = conclude(drawn_heart(ed, es, (10, 1, 1)), Options(), []).summary
    assert "pixel size" in next(flag.message for flag in summary.qc.flags if flag.code == "pixel_size_lost")
    volume, ejection = summary.measurement("lv", phase="ed"), summary.measurement("lv", "ejection_fraction")
    assert volume.lower < (ed == LV).sum() * spacing_mm.prod() / 1000 < volume.upper
    assert ejection.upper - ejection.lower < 50, "a ratio does not depend on the scale"


def test_two_blobs_painted_beside_the_ventricle_are_found():
    blobs = painted(ES, LV, np.s_[3, 3:8, 46:51], np.s_[5, 40:45, 46:51])
    flag = next(check(edited(drawn_heart(ED, ES), drawn_heart(ED, blobs))))
    assert (flag.code, flag.structure, flag.phase) == ("detached_piece", "lv", "es")
    assert "3 mL" in flag.message


@pytest.mark.parametrize("patient", ["patient005", "patient012", "patient066"])
def test_an_edit_from_the_other_phase_or_from_elsewhere_is_no_correction(real_data, patient):
    ed, es, spacing_mm = real_heart(real_data, patient)
    before = drawn_heart(ed, es, spacing_mm)

    def codes(labels):
        return {flag.code for flag in check(edited(before, drawn_heart(ed, labels, spacing_mm)))}

    assert not codes(np.roll(es, 1, axis=1))
    assert "edit_unrelated" in codes(np.roll(ed, 1, axis=1))
    assert "edit_unrelated" in codes(np.roll(es, 8, axis=1))
