"""A site's calibration: made in the panel, and remembered."""

import re

import pytest
import qt
import slicer

from Testing.builders import ball
from Testing.extension.desktop import application
from Testing.extension.scenes import add_scan, apply, finish, press, shown_text
from Testing.extension.visits import GRID, add_segmentation, add_visit, analyse, write_reports


def test_a_table_of_reports_removes_the_offset_after_a_restart(
    panel, inline_worker, choose_folder, monkeypatch, request, tmp_path
):
    table = write_reports(tmp_path / "reports")
    panel.scans.study.write("mask")
    panel.advanced.fields["samples"].write(12)
    monkeypatch.setattr(qt.QFileDialog, "getOpenFileName", lambda *_: str(table))
    choose_folder(tmp_path)
    panel.site.calibrateButton.click()
    finish(panel)
    assert shown_text(panel.running.message).startswith("From now on")
    assert re.search(r"label 1, volume: \d+% of \d+, at a width of", shown_text(panel.site.coverage))
    slicer.mrmlScene.Clear()

    restarted = application.open_panel()
    request.addfinalizer(lambda: application.close_panel(restarted))
    scan, _ = add_visit(tmp_path, "scan", 10)
    result = analyse(restarted.panel, scan, add_segmentation(scan, label_1=ball(10, GRID)))
    volume = result.summary.measurement("label_1")
    assert volume.calibrated, result.summary.intervals.reason
    assert volume.adjusted == pytest.approx(1.1 * volume.value, rel=0.05)
    assert f"adjusted {volume.adjusted:.1f}" in shown_text(restarted.panel.findings.sheet.table)
    assert slicer.util.arrayFromTableColumn(result.node("table"), "Adjusted")[0] == volume.adjusted


def test_a_shipped_calibration_is_offered_to_its_own_study_alone(panel, worker, heart_result, tmp_path):
    assert panel.site.listing.widget.count == 1
    for name in ("ed", "es"):
        add_scan(tmp_path / "a", name)
    panel.site.listing.widget.real.activated.emit(1)
    worker.will(result=heart_result)
    assert apply(panel) and "--calibration=acdc" in worker.arguments
    add_scan(tmp_path / "b", "flair")
    press(panel.running.applyButton)
    finish(panel)
    assert not any(word.startswith("--calibration") for word in worker.arguments)
