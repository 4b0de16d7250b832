"""Results in the scene, the views and the panel."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import qt
import slicer
from PySide6.QtTest import QTest
from SegmentationUncertaintySlicer import views

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.io.results.summary import read_summary
from SegmentationUncertaintyLib.report import wording
from Testing.extension.ready_results import BRAIN_FLAG, HEART_FLAG, write_brain
from Testing.extension.scenes import add_scan, apply, layers, save_and_reload, shown_text, view_centre_ras


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def scene_tree():
    hierarchy, children = slicer.mrmlScene.GetSubjectHierarchyNode(), []
    hierarchy.GetItemChildren(hierarchy.GetSceneItemID(), children, True)
    return {
        (hierarchy.GetItemName(hierarchy.GetItemParent(item)), hierarchy.GetItemName(item))
        for item in children
    }


def test_the_panel_says_what_the_report_says(panel, open_result, heart_result):
    open_result(heart_result)
    summary, findings = read_summary(heart_result), panel.findings
    assert shown_text(findings.sheet.banner).startswith(summary.qc.verdict.upper())
    assert f"{wording.table_note(summary)} {wording.risk_note(summary)}" == shown_text(findings.sheet.basis)
    assert wording.headline(summary) in shown_text(findings.sheet.banner)
    assert "Chance that it is below 35%" in shown_text(findings.sheet.table)
    for row in wording.rows(summary):
        cells = (row.structure.partition(" (")[0], *row[1:])
        assert all(cell.lower() in shown_text(findings.sheet.more).lower() for cell in cells)
    for flag in summary.qc.flags:
        assert flag.message in shown_text(
            findings.sheet.notes if flag.severity == "note" else findings.sheet.flags
        )


def test_all_nodes_lie_in_one_folder_and_leave_with_it(panel, worker, tmp_path):
    flair = add_scan(tmp_path / "a", "flair")
    result, name = apply(panel), "Brain tumour (flair)"
    parts = (
        "",
        " colours",
        " uncertainty",
        " chance of being wrong",
        " segmentation",
        " surface",
        " measurements",
    )
    assert {child for parent, child in scene_tree() if parent == name} == {name + part for part in parts}
    assert result.node("table").GetCellText(0, 0) == "Whole tumour"
    assert result.node("table").GetTable().GetValue(0, 2).ToDouble() == result.summary.measurements[0].value
    assert result.node("segmentation").GetSegmentation().GetSegment("whole_tumor").GetName() == "Whole tumour"
    result.remove()
    assert slicer.util.getNodesByClass("vtkMRMLVolumeNode") == [flair]
    assert not slicer.util.getNodesByClass("vtkMRMLTableNode")
    assert not panel.state.result and not panel.findings.widget.isVisible()


def test_the_view_draws_contour_overlay_and_legend(panel, view, open_result, brain_result):
    def counts():
        red, green, blue = view.render().astype(int).T
        warm, cyan = red > blue + 40, (green > red + 150) & (blue > red + 150)
        legend = round(0.87 * len(red))
        return warm[:legend].sum(), cyan.sum(), warm[legend:].sum()

    open_result(brain_result)
    band, contour, legend = counts()
    assert min(band, contour, legend) > 500
    panel.display.key.real.activated.emit()
    assert counts()[::2] == (0, 0) and panel.display.extent.read() == "none"
    panel.display.key.real.activated.emit()
    assert counts() == (band, contour, legend)
    panel.display.extent.write("all")
    assert (overlay := counts()[0]) > 1.5 * band
    panel.display.threshold.write(37)
    assert 0 < counts()[0] < overlay / 2
    panel.display.opacity.write(0)
    assert counts()[0] == 0
    panel.findings.selector.write(None)
    assert counts() == (0, 0, 0)


def test_a_click_on_a_flag_goes_to_its_phase_and_place(panel, open_result, heart_result):
    result = open_result(heart_result)
    panel.display.phases["cardiac"].write("ed")
    assert layers().GetForegroundVolumeID() == result.node("overlay", "ed").GetID()
    label = panel.findings.sheet.flags.real
    slicer.app.processEvents()
    for x in range(0, label.width(), 10):
        QTest.mouseClick(label, qt.Qt.LeftButton, pos=type(label.pos())(x, 10))
    assert result.summary.qc.flags[0] == HEART_FLAG
    for view in ("Red", "Green", "Yellow"):
        assert view_centre_ras(view) == pytest.approx(np.multiply(HEART_FLAG.position_lps_mm, [-1, -1, 1]))
    assert panel.display.phases["cardiac"].read() == "es"
    assert layers().GetBackgroundVolumeID() == result.node("background", "es").GetID()
    assert [result.node("segmentation", phase).GetDisplayVisibility() for phase in ("ed", "es")] == [0, 1]


def test_the_users_background_stays_under_the_overlay(panel, open_result, brain_result, tmp_path):
    open_result(brain_result)
    other = slicer.util.addVolumeFromArray(np.ones((4, 4, 4)), name="filtered")
    slicer.util.setSliceViewerLayers(background=other)
    panel.display.opacity.write(0.3)
    panel.findings.sheet.flags.real.linkActivated.emit("0")
    assert (layers().GetBackgroundVolumeID(), layers().GetForegroundOpacity()) == (other.GetID(), 0.3)


def test_the_volume_curve_is_plotted_with_its_range(panel, open_result, heart_result):
    chart = open_result(heart_result).node("chart")
    panel.display.curveButton.click()
    assert slicer.app.applicationLogic().GetSelectionNode().GetActivePlotChartID() == chart.GetID()
    rows_ml = read_summary(heart_result).curve.volumes_ml["lv"]
    for index, expected in enumerate(np.transpose(rows_ml)):
        series = chart.GetNthPlotSeriesNode(index)
        columns = (series.GetXColumnName(), series.GetYColumnName())
        times, volumes = (
            slicer.util.arrayFromTableColumn(series.GetTableNode(), column) for column in columns
        )
        assert (times.tolist(), volumes.tolist()) == ([0, 200, 400], expected.tolist())


def test_choosing_another_result_shows_only_that(panel, open_result, brain_result, heart_result):
    brain, heart = open_result(brain_result), open_result(heart_result)
    panel.findings.selector.write(brain.record)
    assert "Whole tumour" in shown_text(panel.findings.sheet.table)
    assert not any(field.widget.isVisible() for field in panel.display.phases.values())
    assert layers().GetForegroundVolumeID() == brain.node("overlay").GetID()
    assert not any(heart.node("segmentation", phase).GetDisplayVisibility() for phase in ("ed", "es"))


def test_a_result_made_in_the_console_appears_in_the_panel(panel, logic, brain_result):
    result = logic.openResult(brain_result)
    slicer.app.processEvents()
    assert panel.state.result.record is result.record


def test_everything_survives_saving_and_reloading(
    panel, view, open_result, heart_result, choose_folder, tmp_path
):
    copy = shutil.copytree(heart_result, tmp_path / "copy")
    (copy / "private.txt").write_text("not ours")
    open_result(copy)
    shutil.rmtree(copy)
    panel.display.phases["cardiac"].write("ed")
    panel.display.threshold.write(24)
    panel.display.opacity.write(0.9)
    tree, picture, text = scene_tree(), view.render(), shown_text(panel.findings.sheet.table)
    save_and_reload(tmp_path)

    assert scene_tree() == tree and shown_text(panel.findings.sheet.table) == text
    assert [
        field.read()
        for field in (panel.display.phases["cardiac"], panel.display.threshold, panel.display.opacity)
    ] == [
        "ed",
        24,
        0.9,
    ]
    assert np.abs(view.render().astype(int) - picture).mean() < 0.5
    assert panel.state.result.node("chart").GetNumberOfPlotSeriesNodes() == 9
    choose_folder(tmp_path / "saved")
    for _ in range(2):
        panel.findings.sheet.saveButton.click()
    first, second = (tmp_path / "saved").iterdir()
    assert contents(first) == contents(second) == contents(heart_result)


def test_the_report_opens_and_is_removed_with_the_scene(panel, open_result, brain_result, monkeypatch):
    opened = []
    monkeypatch.setattr(qt.QDesktopServices, "openUrl", lambda url: opened.append(Path(url.toLocalFile())))
    open_result(brain_result)
    panel.findings.sheet.reportButton.click()
    assert contents(opened[0].parent) == {"report.html": (brain_result / "report.html").read_bytes()}
    slicer.mrmlScene.Clear()
    assert not opened[0].exists()


@pytest.mark.parametrize("name", ["<img src=x>&amp;", "=1+1"])
def test_names_stay_text(panel, open_result, tmp_path, name):
    result = open_result(write_brain(tmp_path / "odd", name=name))
    assert name in shown_text(panel.findings.sheet.table)
    assert BRAIN_FLAG.message in shown_text(panel.findings.sheet.flags)
    assert result.node("table").GetCellText(0, 0) == ("'=1+1" if name == "=1+1" else name)


def test_a_folder_that_is_no_result_is_refused(panel, open_result, tmp_path):
    assert not open_result(tmp_path)
    assert "is no result" in shown_text(panel.running.message)


def test_deleting_parts_of_a_result_breaks_nothing(panel, open_result, brain_result):
    result = open_result(brain_result)
    for role in ("background", "overlay", "uncertainty", "segmentation", "table"):
        slicer.mrmlScene.RemoveNode(result.node(role))
        panel.findings.sheet.flags.real.linkActivated.emit("0")
        views.present(result)
        assert shown_text(panel.findings.sheet.banner).startswith("FAIL")


def test_a_changed_record_is_refused(logic, brain_result, tmp_path):
    result = logic.openResult(brain_result)
    result.record.RemoveRow(0)
    with pytest.raises(InputError, match="were changed"):
        result.save(tmp_path / "out")
    assert not (tmp_path / "out").exists()
