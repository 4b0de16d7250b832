"""The answer first, then the next step: what the panel and the views show without being asked."""

from dataclasses import replace

import numpy as np
import pytest
import qt
import slicer
from SegmentationUncertaintySlicer import views

from SegmentationUncertaintyLib.core.catalogue import COLORS
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.prediction import Movie
from SegmentationUncertaintyLib.report import wording
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from Testing.builders import BALL_GRID, ball, sampled_balls
from Testing.change.visits import SATELLITE, TUMOR
from Testing.correction.test_answers import heart, stored
from Testing.extension.examinations import ANN, BEA, LATER, add_converted
from Testing.extension.ready_results import write_brain, written_as
from Testing.extension.scenes import (
    add_scan,
    apply,
    finish,
    ijk_to_ras,
    layers,
    press,
    save_and_reload,
    shown_text,
    view_centre_ras,
    wait_until,
)
from Testing.extension.test_lesions import written
from Testing.extension.visits import add_segmentation

# What Slicer leaves to a module in a window of 1366 × 768, with its logo and Data Probe.
PANEL_HEIGHT_PX = 400


def bottom_px(widget, panel_widget):
    slicer.app.processEvents()
    return widget.real.mapTo(panel_widget.parent.real, widget.real.rect().bottomLeft()).y()


def test_the_verdict_the_ejection_fraction_and_the_check_button_come_first(
    widget, panel, open_result, heart_result
):
    summary, findings = open_result(heart_result).summary, panel.findings
    first = shown_text(findings.sheet.table)
    assert first.index("Left ventricle, ejection fraction") < first.index(
        "Right ventricle, ejection fraction"
    )
    assert wording.value_text(summary.measurement("lv", "ejection_fraction")) in first
    in_order = (
        findings.sheet.banner,
        findings.sheet.table,
        findings.checking.startButton,
        findings.sheet.flags,
    )
    bottoms_px = [bottom_px(each, widget) for each in in_order]
    assert bottoms_px == sorted(bottoms_px) and bottoms_px[2] < PANEL_HEIGHT_PX
    assert panel.scans.widget.collapsed and findings.sheet.details.widget.collapsed
    unfolded = " ".join(map(shown_text, (findings.sheet.banner, findings.sheet.table, findings.sheet.flags)))
    assert not any(word in unfolded for word in ("Dice", "sample", "bits", "Risk"))


def test_the_views_open_on_the_lesion_and_not_on_a_note(logic, tmp_path):
    note = Flag("test", "A trifle.", Severity.NOTE, position_lps_mm=(2.0, 2.0, 2.0))
    result = logic.openResult(
        written_as(sampled_balls(np.linspace(8, 16, 9), flags=[note]), tmp_path / "out")
    )
    assert view_centre_ras()[2] == pytest.approx(result.summary.lesions[0].position_lps_mm[2])


def test_the_overlay_is_the_chance_of_being_wrong_and_keeps_to_the_outline(logic, brain_result):
    result = logic.openResult(brain_result)

    def shown():
        """Return the overlay's values, and their distances from the ball's centre."""
        percents = slicer.util.arrayFromVolume(overlay := result.node("overlay"))
        ras = np.argwhere(percents)[:, ::-1] @ ijk_to_ras(overlay)[:3, :3].T + ijk_to_ras(overlay)[:3, 3]
        centre_mm = BALL_GRID.to_lps_mm(np.argwhere(ball(12)).mean(axis=0))
        return percents[percents > 0], np.linalg.norm(ras * [-1, -1, 1] - centre_mm, axis=1)

    assert np.abs(shown()[1] - 12).max() <= BALL_GRID.spacing_mm[1:].max()
    views.setExtent(result, "all")
    percents, distances_mm = shown()
    # Of the nine balls, only that of 16 mm holds these voxels, and four hold those.
    assert set(percents[(distances_mm > 15.05) & (distances_mm < 15.95)]) == {11}
    assert set(percents[(distances_mm > 12.05) & (distances_mm < 12.95)]) == {44}


def test_a_question_plays_the_cine_under_its_contours(panel, open_result, tmp_path):
    prediction = heart([10, 10, 0, 0])
    grid = prediction.phases["ed"].grid
    frames = np.uint8([np.full(grid.shape, level) for level in (40, 120, 200)])
    movie = Movie(grid, frames, {"lv": np.zeros(frames.shape, bool)})
    result, asking = (
        open_result(stored(replace(prediction, movie=movie), tmp_path / "heart")),
        panel.findings.asking,
    )
    assert "lv-ed" not in shown_text(asking.text)
    press(asking.showButton)
    volume, seen = slicer.mrmlScene.GetNodeByID(layers().GetBackgroundVolumeID()), set()
    wait_until(lambda: seen.add(round(slicer.util.arrayFromVolume(volume).mean() / 40)) or seen == {1, 3, 5})
    assert ijk_to_ras(volume)[:3, :2] == pytest.approx(ijk_to_ras(result.node("uncertainty", "ed"))[:3, :2])
    assert panel.state.result is result and result.node("segmentation", "ed").GetDisplayVisibility()
    press(asking.showButton)
    assert layers().GetBackgroundVolumeID() == result.node("background", "ed").GetID()
    assert not slicer.mrmlScene.IsNodePresent(volume)


def test_next_reject_and_update_go_through_the_lesions(panel, open_result, inline_worker, tmp_path):
    open_result(written(tmp_path / "result", [TUMOR, SATELLITE], 1))
    section = panel.lesions
    for number in (1, 2):
        press(section.nextButton)
        assert shown_text(section.current).startswith(f"Lesion {number}: Enhancing tumour")
    assert not (section.nextButton.enabled or section.updateButton.enabled)
    press(section.decisionButtons["reject"])
    press(section.updateButton)
    assert len(finish(panel).summary.lesions) == 1


def test_the_sequence_that_the_user_shows_stays(panel, worker, tmp_path):
    scans = {name: add_scan(tmp_path / "a", name) for name in ("t1c", "flair")}
    prediction = sampled_balls(np.linspace(8, 16, 9))
    images = dict.fromkeys(scans, next(iter(prediction.backdrops[None].values())))
    worker.will(result=written_as(replace(prediction, backdrops={None: images}), tmp_path / "result"))
    result = apply(panel)
    assert layers().GetBackgroundVolumeID() == scans["t1c"].GetID()
    slicer.util.setSliceViewerLayers(background=scans["flair"])
    views.show(result, None)
    assert layers().GetBackgroundVolumeID() == scans["flair"].GetID()


def test_a_structure_keeps_its_colour_without_the_others(logic, tmp_path):
    described = BRAIN.described(["enhancing_tumor"], list(BRAIN.structures))
    folder = write_brain(tmp_path / "result", name="enhancing_tumor", structures=described)
    assert logic.openResult(folder).colors == {"enhancing_tumor": COLORS[2]}


def test_follow_up_fills_in_one_patients_visits_by_their_dates(panel, worker, tmp_path):
    results = {}
    for name, tags in (("later", LATER), ("other", BEA), ("first", ANN)):
        add_converted(tmp_path / name, "flair", tags)
        results[name] = apply(panel)
    assert [(visit.result.read(), visit.date.read()) for visit in panel.followUp.visits] == [
        (results["first"].record, "2020-03-04"),
        (results["later"].record, "2020-06-11"),
        (None, ""),
    ]
    assert results["later"].name == "Brain tumour (2020-06-11)"


def test_the_findings_are_copied_as_text(panel, open_result, heart_result):
    lv = open_result(heart_result).summary.measurement("lv", "ejection_fraction")
    press(panel.findings.sheet.copyButton)
    line = f"ejection fraction: {lv.value:.1f} % (90% estimated range {lv.lower:.1f} to {lv.upper:.1f})."
    assert f"Left ventricle, {line}" in qt.QApplication.clipboard().text().splitlines()


def test_a_reloaded_scene_still_names_its_case_and_shows_its_contours(panel, worker, tmp_path):
    add_scan(tmp_path / "case 17", "flair")
    apply(panel).node("segmentation").GetDisplayNode().SetAllSegmentsVisibility(False)
    save_and_reload(tmp_path)
    assert "flair of the folder case 17" in shown_text(panel.findings.scans)
    assert panel.state.result.node("segmentation").GetDisplayNode().GetVisibleSegmentIDs()


def test_apply_names_every_opinion(panel, tmp_path):
    scan, form = add_scan(tmp_path / "a", "ct"), panel.scans.forms["mask"]
    panel.scans.study.write("mask")
    form.choose("image", scan)
    for number, field in enumerate([form.selectors["mask"], *list(form.further.values())[:2]]):
        (mask := add_segmentation(scan, ball=ball(10 + number))).SetName(f"reader {number}")
        field.write(mask)
    assert "reader 0, reader 1, reader 2" in shown_text(panel.running.hint)
