"""The whole tutorial through the panel, with the real commands."""

from types import SimpleNamespace

import highdicom as hd
import numpy as np
import pydicom
import pytest
import slicer

from SegmentationUncertaintyLib import uncertain_regions
from SegmentationUncertaintyLib.io.images.segmentation_sources import read_segmentation
from Testing.builders import ball
from Testing.extension.scenes import finish, press, save_and_reload, shown_text, view_centre_ras
from Testing.extension.visits import GRID, add_visit, analyse, redraw, voxels
from Testing.images.dicom_series import STUDY_UID


def volume_ml(result):
    return result.summary.measurement("Lesion").value


def test_load_run_jump_edit_update_compare_export_save_and_reload(
    panel, inline_worker, choose_folder, monkeypatch, tmp_path
):
    findings, review, follow_up = panel.findings, panel.review, panel.followUp
    baseline = analyse(panel, *add_visit(tmp_path, "January", 9))
    assert not follow_up.widget.isVisible()
    scan, outline = add_visit(tmp_path, "May", 15)
    latest = analyse(panel, scan, outline)
    assert volume_ml(latest) == pytest.approx(ball(15, GRID).sum() * GRID.voxel_ml)

    latest.save(tmp_path / "latest")
    regions = uncertain_regions(tmp_path / "latest")
    for button, place in ((review.nextButton, 0), (review.nextButton, 1), (review.previousButton, 0)):
        press(button)
        assert view_centre_ras() == pytest.approx(np.multiply(regions[place].position_lps_mm, [-1, -1, 1]))

    press(review.decisionButtons["accept"])
    expected = ball(15, GRID)
    expected[regions[0].box] |= regions[0].mask
    np.testing.assert_array_equal(voxels(latest, "Lesion"), expected)
    expected[11:13, 14:17, 14:17] = False
    redraw(latest, "Lesion", expected)
    assert (
        shown_text(findings.sheet.banner).startswith("OUT OF DATE") and not findings.exportButton.isVisible()
    )

    with inline_worker.bypassed():
        press(findings.updateButton)
    updated = finish(panel)
    assert not updated.isStale() and not findings.updateButton.isVisible(), shown_text(panel.running.message)
    assert volume_ml(updated) == pytest.approx(expected.sum() * GRID.voxel_ml)
    assert updated.summary.edits[0].confirmed_ml > 0 and "edited" in shown_text(findings.sheet.notes)
    assert not latest.isStale()
    np.testing.assert_array_equal(voxels(latest, "Lesion"), ball(15, GRID))

    for place, (result, date) in enumerate(((baseline, "2024-01-31"), (updated, "2 May 2024"))):
        follow_up.visits[place].result.write(result.record)
        follow_up.visits[place].date.write(date)
    follow_up.thresholds["increase"].write(25)
    press(follow_up.compareButton)
    finish(panel)
    verdicts = shown_text(follow_up.sheet.table)
    assert "Lesion: Size criterion met for increase" in verdicts and "Chance of +25%" in verdicts
    chart = slicer.mrmlScene.GetNodeByID(
        slicer.app.applicationLogic().GetSelectionNode().GetActivePlotChartID()
    )
    measured = [result.summary.measurement("Lesion") for result in (baseline, updated)]
    for index, bound in enumerate(("value", "lower", "upper")):
        line = chart.GetNthPlotSeriesNode(index)
        columns = (line.GetXColumnName(), line.GetYColumnName())
        days, plotted = (
            slicer.util.arrayFromTableColumn(line.GetTableNode(), column).tolist() for column in columns
        )
        assert (days, plotted) == ([0, 92], [getattr(volume, bound) for volume in measured])

    files = {pydicom.dcmread(path).SOPInstanceUID: str(path) for path in (tmp_path / "May").iterdir()}
    scan.SetAttribute("DICOM.instanceUIDs", " ".join(files))
    monkeypatch.setattr(slicer, "dicomDatabase", SimpleNamespace(fileForInstance=files.get), raising=False)
    choose_folder(tmp_path / "pacs")
    press(findings.exportButton)
    finish(panel)
    assert shown_text(panel.running.message).startswith("Exported to")
    exported = hd.seg.segread(*(tmp_path / "pacs").glob("*/segmentation.dcm"))
    assert exported.StudyInstanceUID == STUDY_UID and exported.pixel_array.sum() == expected.sum()

    save_and_reload(tmp_path)
    assert not any(result.isStale() for result in panel.state.logic.results())
    assert shown_text(follow_up.sheet.table) == verdicts and follow_up.sheet.reportButton.isVisible()
    np.testing.assert_array_equal(voxels(panel.state.result, "Lesion"), expected)
    panel.state.result.save(tmp_path / "saved")
    (original,) = read_segmentation(tmp_path / "saved" / "original.seg.nrrd").segments
    np.testing.assert_array_equal(original.on_grid(GRID), ball(15, GRID))
    follow_up.thresholds["increase"].write(30)
    assert shown_text(follow_up.sheet.banner).startswith("OUT OF DATE")
