"""What a cine's motion decides, on volumes that are made by hand."""

import numpy as np
import pytest

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.studies.cardiac.motion import Motion, atrium

# 1 at end diastole in frame 0, and 0 at end systole in frame 10.
FULLNESS = (1 + np.cos(np.arange(20) * np.pi / 10))[:, None] / 2
DIASTOLE_ML = np.array([20, 20, 18, 15, 10, 4.0])


def motion_of(**changed):
    slices_ml = dict.fromkeys(("lv", "rv"), DIASTOLE_ML * (0.5 + 0.5 * FULLNESS)) | changed
    return Motion(Grid.axial((6, 8, 8), (10, 1, 1)), slices_ml)


def with_filling(index):
    slices_ml = DIASTOLE_ML * (0.5 + 0.5 * FULLNESS)
    slices_ml[:, index] = DIASTOLE_ML[index] * (1.3 - 0.3 * FULLNESS[:, 0])
    return slices_ml


def test_smoothing_keeps_the_extremes_of_a_clean_curve():
    motion = motion_of()
    curve = motion.curve(None, (None, None))
    assert not motion.filling and (curve.ed_frame, curve.es_frame) == (0, 10)
    assert curve.volumes_ml["lv"][10] == pytest.approx([43.5], abs=0.05)


def test_one_odd_frame_is_not_taken_for_an_extreme():
    cavity_ml = DIASTOLE_ML * (0.5 + 0.5 * FULLNESS)
    cavity_ml[17, 2] += 11
    cavity_ml[7, 2] -= 11
    assert (cavity_ml.sum(axis=1).argmax(), cavity_ml.sum(axis=1).argmin()) == (17, 7)
    curve = motion_of(lv=cavity_ml).curve(None, (None, None))
    assert curve.ed_frame in (19, 0) and curve.es_frame in (9, 10)


@pytest.mark.parametrize("step", [1, -1])
def test_a_basal_slice_that_fills_is_atrium_whichever_way_the_stack_runs(step):
    motion = motion_of(lv=with_filling(0)[:, ::step], rv=with_filling(1)[:, ::step])
    assert set(motion.filling) == {("lv", range(6)[::step][0]), ("rv", range(6)[::step][1])}
    volumes_ml = motion.curve(None, (None, None)).volumes_ml
    assert [volumes_ml[name][10][0] for name in ("lv", "rv")] == pytest.approx([33.5, 43.5], abs=0.4)


def test_a_bulge_far_from_the_base_or_a_ventricle_that_hardly_moves_is_left_alone():
    assert not motion_of(lv=with_filling(1), rv=with_filling(4)).filling
    assert not motion_of(rv=DIASTOLE_ML * (1.1 - 0.1 * FULLNESS)).filling


def test_the_atrium_is_cut_from_the_side_that_grew():
    diastole, systole = np.zeros((2, 3, 50), bool)
    diastole[1, 10:30], systole[1, 12:40] = True, True
    kept = systole & ~atrium(diastole, systole, 0.5, np.ones(2))
    assert np.flatnonzero(kept[1]).tolist() == list(range(12, 22))
    assert atrium(np.zeros_like(systole), systole, 0.5, np.ones(2)).all()
    assert not atrium(systole, diastole, 1, np.ones(2)).any()
