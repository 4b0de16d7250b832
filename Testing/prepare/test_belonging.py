"""Real scans that are put together wrongly."""

from dataclasses import replace

import numpy as np
import pytest

from SegmentationUncertaintyLib.core.cycle import VolumeCurve
from SegmentationUncertaintyLib.core.flags import Severity
from SegmentationUncertaintyLib.io.images.files import read_cine, read_image
from SegmentationUncertaintyLib.studies.brain.prepare.pipeline import prepare_brain
from SegmentationUncertaintyLib.studies.cardiac.cycle import cycle_flags
from SegmentationUncertaintyLib.studies.cardiac.likeness import stack_flags
from SegmentationUncertaintyLib.studies.cardiac.prepare import prepare_heart

SHUFFLED = np.random.default_rng(0).permutation(20)
# A left ventricle that is smallest in frame 7, as the cine's is.
CAVITY_ML = np.interp(np.arange(20), [0, 7, 12, 16, 20], [200, 110, 175, 180, 200])


def heart_of(real_data, patient):
    return prepare_heart(
        [read_image(real_data / "cardiac" / patient / f"{phase}.nii.gz") for phase in ("ed", "es")]
    )


@pytest.fixture(scope="module")
def cycle(real_data):
    cine = read_cine(real_data / "cine-dicom")
    return prepare_heart([cine.frame(index) for index in range(20)])


def verdicts(flags):
    return [(flag.code, flag.severity) for flag in flags]


@pytest.mark.parametrize("patient", ["patient012", "patient040", "patient082"])
def test_slices_and_phases_must_look_like_their_neighbours(real_data, patient):
    heart = heart_of(real_data, patient)
    ed, es = heart.frames
    order = np.arange(len(ed))
    stranger = heart_of(real_data, "patient064").frames[1]
    stranger = stranger[
        np.ix_(*(np.arange(new) * old // new for new, old in zip(es.shape, stranger.shape, strict=True)))
    ]
    faults = [
        ("phases_unrelated", [ed, stranger]),
        ("phases_unrelated", [ed, es[::-1]]),
        ("phases_unrelated", [ed[1:], es[:-1]]),
        ("slices_out_of_order", heart.frames[:, sorted(order, key=lambda index: str(index + 1))]),
        ("slices_out_of_order", heart.frames[:, np.r_[order[::2], order[1::2]]]),
        ("slice_repeated", heart.frames[:, np.insert(order, 4, 4)]),
    ]
    assert not list(stack_flags(heart))
    for code, frames in faults:
        assert verdicts(stack_flags(replace(heart, frames=np.array(frames)))) == [(code, Severity.FAIL)]


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        (range(20), []),
        (range(18), []),
        (range(0, 20, 2), []),
        (range(0, 20, 4), [("few_frames", Severity.REVIEW)]),
        (range(4), [("part_of_cycle", Severity.FAIL)]),
        (range(8), [("part_of_cycle", Severity.FAIL)]),
        (range(7, 20), [("part_of_cycle", Severity.FAIL)]),
        (range(10), [("part_of_cycle", Severity.REVIEW)]),
        (np.roll(range(20), -5), []),
        (np.roll(range(20), 8), [("late_end_diastole", Severity.REVIEW)]),
        (SHUFFLED, [("frames_out_of_order", Severity.FAIL)]),
        (sorted(range(20), key=lambda index: str(index + 1)), [("frames_out_of_order", Severity.FAIL)]),
    ],
)
def test_a_cine_must_show_one_heartbeat_in_order(cycle, frames, expected):
    cavity_ml = CAVITY_ML[list(frames)]
    shown = replace(cycle, frames=cycle.frames[list(frames)])
    assert verdicts(cycle_flags(shown, curve_of(cavity_ml), ed_is_chosen=False)) == expected


def curve_of(cavity_ml):
    rows = [[volume_ml] * 3 for volume_ml in cavity_ml]
    return VolumeCurve(
        times_ms=None, volumes_ml={"lv": rows}, ed_frame=cavity_ml.argmax(), es_frame=cavity_ml.argmin()
    )


def test_a_slice_that_starts_later_in_the_cycle_is_found(cycle):
    frames = cycle.frames.copy()
    frames[:, 4:7] = np.roll(frames[:, 4:7], 7, axis=0)
    flags = cycle_flags(replace(cycle, frames=frames), curve_of(CAVITY_ML), ed_is_chosen=False)
    assert verdicts(flags) == [("slices_out_of_step", Severity.REVIEW)]


def test_chosen_frames_that_miss_the_stroke_are_doubted(cycle):
    flags = cycle_flags(cycle, replace(curve_of(CAVITY_ML), es_frame=3), ed_is_chosen=True)
    assert verdicts(flags) == [("frames_not_extreme", Severity.REVIEW)]


def test_another_patients_scan_fails_though_it_can_be_aligned(real_data):
    t1c = read_image(real_data / "brain/Brats18_CBICA_ASE_1/t1c.nii.gz")
    t1 = read_image(real_data / "brain/Brats18_CBICA_ASW_1/t1.nii.gz")
    assert ("sequences_unrelated", Severity.FAIL) in verdicts(prepare_brain({"t1c": t1c, "t1": t1}).flags)
