"""Answering a result's question with one click."""

import numpy as np
import pytest
import slicer

from Testing.correction.test_answers import ES_RADII, ejection, heart, stored
from Testing.extension.scenes import finish, press, shown_text
from Testing.extension.visits import voxels


@pytest.fixture
def result(open_result, tmp_path):
    return open_result(stored(heart([10, 10, 0, 0]), tmp_path / "heart"))


def test_a_click_settles_the_slice_and_keeps_the_original(panel, inline_worker, result):
    asking = panel.findings.asking
    assert "At end diastole, is slice 2 left ventricle" in shown_text(asking.text)
    press(asking.answerButtons[True])
    assert "At end systole, is slice 2 left ventricle" in shown_text(asking.text) and not panel.state.run
    assert asking.answerButtons[False].text == f"No: {ejection(ES_RADII).expected:.0f}%"
    press(asking.showButton)
    assert result.node("segmentation", "es").GetDisplayVisibility()
    press(asking.answerButtons[False])
    updated = finish(panel)
    assert updated.summary.measurement("lv", "ejection_fraction").value == ejection(ES_RADII)
    assert not voxels(updated, "lv", "es")[1].any() and voxels(result, "lv", "es")[1].any()
    assert not (updated.isStale() or result.isStale() or asking.widget.isVisible())


def test_a_stroke_made_while_the_answer_is_measured_is_kept(panel, inline_worker, result):
    node, painted = result.node("segmentation", "es"), np.roll(voxels(result, "lv", "es"), 1, 2)
    for truth in (True, False):
        press(panel.findings.asking.answerButtons[truth])
    slicer.util.updateSegmentBinaryLabelmapFromArray(
        np.uint8(painted), node, "lv", result.node("uncertainty", "es")
    )
    updated = finish(panel)
    np.testing.assert_array_equal(voxels(updated, "lv", "es"), painted)
    assert updated.isStale()
