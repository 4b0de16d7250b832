import numpy as np
import pytest

from SegmentationUncertaintyLib.images.grid import Grid
from SegmentationUncertaintyLib.samples import Samples
from SegmentationUncertaintyLib.studies.brain.checks import tumor_flags
from SegmentationUncertaintyLib.studies.cardiac.checks import heart_flags
from Testing.builders import BALL_GRID, HEART_GRID, LV, MYOCARDIUM, RV, ball, heart_labels, structure_of

ED, ES = heart_labels(28), heart_labels(19)


def flags_of(ed, es):
    grid = Grid(ed.shape, HEART_GRID.index_to_lps)
    values = {"lv": LV, "myocardium": MYOCARDIUM, "rv": RV}
    phases = {
        phase: Samples(grid, {name: structure_of([labels == value]) for name, value in values.items()})
        for phase, labels in (("ed", ed), ("es", es))
    }
    return {flag.code: flag for flag in heart_flags(phases, 0)}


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
    ],
)
def test_each_impossible_anatomy_is_named(ed, es, code, words):
    assert words in flags_of(ed, es)[code].message


def test_a_flag_points_into_its_slice():
    position = flags_of(ED, without(ES, LV, 4))["gap_in_stack"].position_lps_mm
    assert HEART_GRID.to_index(position)[0] == pytest.approx(4)


@pytest.mark.parametrize(("radius_mm", "codes"), [(-1, ["no_tumor"]), (4, ["no_tumor"]), (10, [])])
def test_no_tumour_never_passes(radius_mm, codes):
    samples = Samples(BALL_GRID, {"whole_tumor": structure_of([ball(radius_mm)])})
    assert [flag.code for flag in tumor_flags(samples)] == codes
