"""Reviewing, correcting and updating."""

from types import SimpleNamespace

import numpy as np
import pytest
import qt
import slicer
from SegmentationUncertaintySlicer import surfaces

from SegmentationUncertaintyLib import uncertain_regions, update_result
from SegmentationUncertaintyLib.core.errors import InputError
from Testing.builders import BALL_GRID, ball
from Testing.correction import scenes
from Testing.extension.scenes import enclosed, finish, press, put_under, save_and_reload, shown_text
from Testing.extension.visits import add_visit, analyse, redraw, voxels
from Testing.images.volumes import oblique_grid

TUMOR = "whole_tumor"


@pytest.fixture
def result(open_result, brain_result):
    return open_result(brain_result)


def is_shown_stale(panel):
    return shown_text(panel.findings.sheet.banner).startswith("OUT OF DATE")


def update(panel):
    press(panel.findings.updateButton)
    return finish(panel)


def guide_voxels(result):
    return [enclosed(model, result.node("uncertainty")) for model in surfaces.shownGuides()]


def test_only_a_change_of_voxels_outdates_the_numbers(panel, result):
    computed, segmentation = voxels(result, TUMOR), result.node("segmentation").GetSegmentation()
    segmentation.GetSegment(TUMOR).SetName("Renamed")
    segmentation.AddEmptySegment("new")
    slicer.app.processEvents()
    assert not is_shown_stale(panel)
    redraw(result, TUMOR, np.roll(computed, 1, 0))
    assert is_shown_stale(panel) and "line-through" in panel.findings.sheet.table.styleSheet
    redraw(result, TUMOR, computed)
    assert not is_shown_stale(panel)
    segmentation.RemoveSegment(TUMOR)
    slicer.app.processEvents()
    assert is_shown_stale(panel)


def test_contours_and_samples_are_drawn_and_never_saved(panel, view, result, tmp_path):
    plain = view.render()
    panel.review.beside.write("bounds")
    # Of nine balls from 8 to 16 mm, one in nine is just over the 10% that counts as doubt.
    np.testing.assert_equal(guide_voxels(result), [ball(8), ball(16)])
    assert np.any(view.render() != plain, axis=-1).sum() > 500
    panel.review.beside.write("sample")
    for number, radius_mm in ((1, 8), (9, 16)):
        panel.review.sample.write(number)
        np.testing.assert_equal(guide_voxels(result), [ball(radius_mm)])
    save_and_reload(tmp_path)
    assert not surfaces.shownGuides() and not panel.state.result.isStale()


@pytest.mark.parametrize("study", ["brain", "cardiac"])
def test_clicks_give_what_the_command_gives(panel, inline_worker, open_result, tmp_path, study):
    folder = scenes.write_scene(study, scenes.tumor() if study == "brain" else scenes.heart(), tmp_path / "a")
    open_result(folder)
    press(panel.review.nextButton)
    region = uncertain_regions(folder)[0]
    assert panel.state.result.node("segmentation", region.phase).GetDisplayVisibility()
    for decision in ("reject", "accept"):
        press(panel.review.decisionButtons[decision])
    assert "accepted" in shown_text(panel.review.description)
    updated = update(panel)
    expected = update_result(folder, accept=[1], out=tmp_path / "b").summary
    assert updated.summary.edits == expected.edits
    assert updated.summary.measurements == expected.measurements
    for name, mask in scenes.saved_masks(tmp_path / "b", region.phase).items():
        np.testing.assert_array_equal(voxels(updated, name, region.phase), mask)


def test_rejecting_on_an_oblique_scan_after_a_reload_erases_just_the_region(panel, inline_worker, tmp_path):
    grid = oblique_grid((14, 44, 30))
    analyse(panel, *add_visit(tmp_path, "scan", 9, grid)).save(tmp_path / "result")
    save_and_reload(tmp_path)
    press(panel.review.nextButton)
    press(panel.review.decisionButtons["reject"])
    region, expected = uncertain_regions(tmp_path / "result")[0], ball(9, grid)
    expected[region.box] &= ~region.mask
    assert 0 < expected.sum() < ball(9, grid).sum()
    np.testing.assert_array_equal(voxels(panel.state.result, "Lesion"), expected)


def test_an_edit_outlasts_a_crash_a_cancel_and_a_reload(panel, worker, inline_worker, result, tmp_path):
    press(panel.review.nextButton)
    press(panel.review.decisionButtons["confirm"])
    redraw(result, TUMOR, ball(14))
    worker.will(status=1, output=b"error: the disk is full")
    with inline_worker.bypassed():
        assert update(panel) is result and "disk is full" in shown_text(panel.running.message)
        press(panel.findings.updateButton)
        press(panel.running.cancelButton)
    save_and_reload(tmp_path)
    assert is_shown_stale(panel) and panel.state.result.decisions == {1: "confirm"}
    volume_ml = update(panel).summary.measurement(TUMOR).value
    assert volume_ml == pytest.approx(ball(14).sum() * BALL_GRID.voxel_ml)


def test_a_stroke_during_an_update_is_kept_and_the_original_too(panel, inline_worker, result):
    computed, node = voxels(result, TUMOR), result.node("segmentation")
    redraw(result, TUMOR, ball(14))
    press(panel.findings.updateButton)
    slicer.util.updateSegmentBinaryLabelmapFromArray(
        np.uint8(ball(15)), node, TUMOR, result.node("uncertainty")
    )
    first = finish(panel)
    assert first.summary.measurement(TUMOR).value == pytest.approx(ball(14).sum() * BALL_GRID.voxel_ml)
    assert first.node("segmentation") is node and is_shown_stale(panel)
    second = update(panel)
    assert second.summary.measurement(TUMOR).value == pytest.approx(ball(15).sum() * BALL_GRID.voxel_ml)
    assert [kept.record for kept in panel.state.logic.results()] == [result.record, second.record]
    np.testing.assert_equal([voxels(kept, TUMOR) for kept in (result, second)], [computed, ball(15)])
    assert not panel.followUp.widget.isVisible()


@pytest.mark.parametrize("hardened", [["segmentation"], ["segmentation", "uncertainty"]])
def test_a_hardened_transform_is_not_taken_for_an_edit(panel, result, hardened):
    for role in ("segmentation", "uncertainty"):
        put_under(result.node(role), np.eye(4) + 4 * np.eye(4, k=3))
    for role in hardened:
        result.node(role).HardenTransform()
    panel.catchUp()
    assert update(panel) is result and "was transformed" in shown_text(panel.running.message)


def test_discarding_asks_and_goes_back(panel, result, questions):
    computed = voxels(result, TUMOR)
    press(panel.review.nextButton)
    press(panel.review.decisionButtons["reject"])
    press(panel.findings.discardButton)
    assert questions and not is_shown_stale(panel) and result.node("segmentation").GetDisplayVisibility()
    np.testing.assert_array_equal(voxels(result, TUMOR), computed)


def test_segment_editor_opens_on_the_regions_segment_and_spares_nested_ones(panel, result, monkeypatch):
    settings, given = slicer.vtkMRMLSegmentEditorNode(), []
    setters = dict.fromkeys(
        ("setSegmentationNode", "setSourceVolumeNode", "setCurrentSegmentID"), given.append
    )
    editor = SimpleNamespace(mrmlSegmentEditorNode=lambda: settings, **setters)
    monkeypatch.setattr(slicer.util, "selectModule", given.append)
    monkeypatch.setattr(slicer.util, "getModuleWidget", lambda name: SimpleNamespace(editor=editor))
    press(panel.review.nextButton)
    press(panel.review.editButton)
    assert given == ["SegmentEditor", result.node("segmentation"), result.node("background"), TUMOR]
    assert settings.GetOverwriteMode() == settings.OverwriteNone


def test_outdated_numbers_are_neither_compared_nor_exported(logic, brain_result, tmp_path):
    first, second = logic.openResult(brain_result), logic.openResult(brain_result)
    redraw(second, TUMOR, ball(14))
    with pytest.raises(InputError, match="Update it first"):
        logic.compare([first, second])
    with pytest.raises(InputError, match="Update it first"):
        logic.exportDicom(second, tmp_path / "out")


def test_export_explains_itself_and_asks_for_the_source(
    panel, inline_worker, questions, monkeypatch, tmp_path
):
    result = analyse(panel, *add_visit(tmp_path, "scan", 9))
    with pytest.raises(InputError, match="not in Slicer's DICOM database"):
        panel.state.logic.exportDicom(result, tmp_path / "pacs")
    answers = [tmp_path / "scan", tmp_path / "pacs"]
    monkeypatch.setattr(qt.QFileDialog, "getExistingDirectory", lambda *_: str(answers.pop(0)))
    press(panel.findings.exportButton)
    finish(panel)
    assert "never were DICOM" in questions[0]
    assert len(list((tmp_path / "pacs").glob("*/*.dcm"))) == 2
