"""A result in the slice, 3D and plot views."""

import numpy as np
import pytest
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

from SegmentationUncertaintyLib.core.catalogue import COLORS, Structure
from Testing.builders import BALL_GRID, ball
from Testing.extension.ready_results import CURVE_ML, write_brain
from Testing.extension.scenes import add_scan, finish, press
from Testing.extension.visits import redraw, voxels

BALL_CENTRE_RAS = [-23, -23, 19]


def test_the_views_are_centred_and_zoomed_on_the_result(panel, logic, tmp_path):
    camera = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLCameraNode")
    logic.openResult(write_brain(tmp_path / "result"))
    assert camera.GetFocalPoint() == pytest.approx(BALL_CENTRE_RAS, abs=0.5)
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        offset = np.linalg.solve(slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS()), [*BALL_CENTRE_RAS, 1])
        assert offset[:2] == pytest.approx([0, 0], abs=0.5)
        assert min(view.GetFieldOfView()[:2]) == pytest.approx(90)


def test_the_surface_encloses_the_result_and_takes_the_uncertainty_around_it(logic, brain_result):
    result = logic.openResult(brain_result)
    slicer.mrmlScene.RemoveNode(result.node("surface"))
    bits = np.zeros(BALL_GRID.shape, np.float32)
    bits[:, :, 12:] = 0.8
    slicer.util.updateVolumeFromArray(result.node("uncertainty"), bits)
    logic.show(result)
    mesh = result.node("surface").GetPolyData()
    volume_ml = vtk.vtkMassProperties(input_data=mesh).GetVolume() / 1000
    assert volume_ml == pytest.approx(ball(12).sum() * BALL_GRID.voxel_ml, rel=0.08)
    left_mm, shown = -23 - vtk_to_numpy(mesh.GetPoints().GetData())[:, 0], mesh.GetPointData().GetScalars()
    # A chance of 24.3% has an entropy of 0.8 bits.
    assert vtk_to_numpy(shown)[left_mm > 6] == pytest.approx(24.3, abs=0.3)
    assert vtk_to_numpy(shown)[left_mm < -6] == pytest.approx(0, abs=0.1)


def test_contours_show_although_another_kind_of_result_has_left(logic, brain_result, heart_result):
    brain, heart = logic.openResult(brain_result), logic.openResult(heart_result)
    brain.remove()
    for phase in heart.summary.phases:
        heart.remember("Phase", phase)
        logic.show(heart)
        assert len(heart.node("segmentation", phase).GetDisplayNode().GetVisibleSegmentIDs()) == 3


def test_segment_editor_takes_the_scan_as_its_source_after_discarding(
    panel, open_result, brain_result, questions
):
    result = open_result(brain_result)
    redraw(result, "whole_tumor", ball(14))
    press(panel.findings.discardButton)
    node = result.node("segmentation")
    assert node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole()) is result.node("background")


def test_a_yellow_segment_is_drawn_in_a_cool_colour_and_keeps_its_own(logic, tmp_path):
    yellow = (0.95, 0.84, 0.57)
    folder = write_brain(tmp_path / "result", structures=[Structure("whole_tumor", "Mass", yellow)])
    node = logic.openResult(folder).node("segmentation")
    assert tuple(node.GetDisplayNode().GetSegmentOverrideColor("whole_tumor")) == COLORS[0]
    assert node.GetSegmentation().GetSegment("whole_tumor").GetColor() == pytest.approx(yellow)


def test_the_plot_keeps_its_legend_off_the_curve_and_follows_updates(
    panel, inline_worker, open_result, heart_result
):
    view, result = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLPlotViewNode"), open_result(heart_result)
    press(panel.display.curveButton)
    chart = view.GetPlotChartNode()
    assert sum(bool(chart.GetNthPlotSeriesNode(index).GetName()) for index in range(9)) == 3
    assert chart.GetYAxisRange()[1] > 1.3 * np.max(CURVE_ML)
    for first_slice in (7, 6):
        cavity = voxels(result, "lv", "es")
        cavity[first_slice:] = False
        redraw(result, "lv", cavity, "es")
        press(panel.findings.updateButton)
        result = finish(panel)
        assert view.GetPlotChartNode() is result.node("chart") is not chart


def test_long_names_do_not_widen_the_panel(widget, panel, open_result, brain_result, tmp_path):
    add_scan(tmp_path / "a", "flair " + "x" * 200)
    open_result(brain_result).record.SetName("y" * 200)
    add_scan(tmp_path / "b", "t2")
    for section in (panel.scans, panel.advanced, panel.review):
        section.widget.collapsed = False
    slicer.app.processEvents()
    assert widget.parent.real.minimumSizeHint().width() <= 400
