"""Checking the proposed slices from the panel."""

import numpy as np
import slicer
from SegmentationUncertaintySlicer import segments

from Testing.correction import scenes
from Testing.extension.scenes import finish, press, shown_text
from Testing.extension.visits import voxels

NAMES = ("whole_tumor", "tumor_core", "enhancing_tumor")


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
    assert "Is a lesion missing?" in shown_text(checking.text)
    press(checking.confirmButton)
    updated = finish(panel)
    assert "look_for_lesions" not in [flag.code for flag in updated.summary.qc.flags]

    shown = voxels(updated, "whole_tumor", None)
    assert shown.sum() > drawn.sum() and np.array_equal(shown[rows], drawn[rows])
    assert shown.sum() * scenes.GRID.voxel_ml == updated.summary.measurement("whole_tumor").value
    assert np.array_equal(voxels(result, "whole_tumor", None), original)
    assert not (updated.isStale() or result.isStale()) and checking.startButton.isVisible()
    assert "Before the checks" in shown_text(panel.findings.sheet.table)


def test_a_stroke_in_the_core_joins_the_whole_and_erasing_the_whole_cuts_the_core(
    panel, open_result, tmp_path
):
    result = open_result(scenes.write_scene("brain", scenes.tumor(), tmp_path / "tumor"))
    checking, node = panel.findings.checking, result.node("segmentation")
    press(checking.startButton)
    stroke, box = np.ones((1, 4, 4), bool), (slice(10, 11), slice(2, 6), slice(2, 6))
    for position, name, adding in ((1, "tumor_core", True), (0, "whole_tumor", False)):
        checking.structures.widget.real.activated.emit(position)
        segments.paint(node, name, stroke, box, scenes.GRID, adding=adding)
        panel.catchUp()
        assert [voxels(result, own, None)[box].sum() for own in NAMES] == [16 * adding] * 2 + [0]


def test_the_brush_and_the_close_up_last_only_while_slices_are_checked(widget, panel, open_result, tmp_path):
    open_result(scenes.write_scene("brain", scenes.tumor(), tmp_path / "tumor"))
    checking, layout = panel.findings.checking, slicer.util.getNodesByClass("vtkMRMLLayoutNode")[0]

    def in_use():
        brushes = [
            own.GetActiveEffectName() for own in slicer.util.getNodesByClass("vtkMRMLSegmentEditorNode")
        ]
        return [*filter(None, brushes)], layout.GetNumberOfMaximizedViewNodes()

    press(checking.startButton)
    press(checking.effectButtons["Erase"])
    assert in_use() == (["Erase"], 1) and layout.GetMaximizedViewNode(0).GetName() == "Red"
    widget.exit()
    assert in_use() == ([], 0)
    widget.enter()
    assert in_use() == (["Erase"], 1) and "1 of 3" in shown_text(checking.text)
    press(checking.stopButton)
    assert in_use() == ([], 0) and panel.findings.sheet.banner.isVisible()
