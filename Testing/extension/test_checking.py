"""Checking the proposed slices from the panel."""

import numpy as np
import slicer

from Testing.correction import scenes
from Testing.extension.scenes import finish, press, shown_text
from Testing.extension.visits import voxels


def test_three_confirmed_slices_move_the_others_and_keep_the_original(
    panel, inline_worker, open_result, tmp_path
):
    result = open_result(scenes.write_scene("brain", scenes.tumor(), tmp_path / "tumor"))
    checking, rows = panel.findings.checking, [own.slice - 1 for own in result.summary.slices_to_check]
    original = voxels(result, "whole_tumor", None).copy()
    drawn = original.copy()
    drawn[rows] = (scenes.distance_mm() < 16.5)[rows]
    press(checking.startButton)
    slicer.util.updateSegmentBinaryLabelmapFromArray(
        np.uint8(drawn), result.node("segmentation"), "whole_tumor", result.node("uncertainty")
    )
    for number, row in enumerate(rows, 1):
        assert f"Slice {row + 1}, {number} of 3" in shown_text(checking.text)
        press(checking.confirmButton)
    updated = finish(panel)

    shown = voxels(updated, "whole_tumor", None)
    assert shown.sum() > drawn.sum() and np.array_equal(shown[rows], drawn[rows])
    assert shown.sum() * scenes.GRID.voxel_ml == updated.summary.measurement("whole_tumor").value
    assert np.array_equal(voxels(result, "whole_tumor", None), original)
    assert not (updated.isStale() or result.isStale()) and checking.startButton.isVisible()
    assert "Before the checks" in shown_text(panel.findings.sheet.table)
