"""A cohort's worklist in the panel, and the script that runs without one."""

import csv
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import qt
import slicer
from filelock import FileLock
from SegmentationUncertaintySlicer import cases, packages
from SegmentationUncertaintySlicer.examinations import SEGMENTATION
from SegmentationUncertaintySlicer.segments import writeSegmentation

import SegmentationUncertaintyLib as library
from Testing.builders import ball
from Testing.extension.batch_script import SCRIPT, SLICER
from Testing.extension.desktop.application import ROOT
from Testing.extension.scenes import (
    add_scan,
    finish,
    layers,
    press,
    save_and_reload,
    shown_text,
    view_centre_ras,
    wait_until,
)
from Testing.extension.visits import GRID, add_segmentation, redraw, voxels, write_cohort_cases


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = write_cohort_cases(tmp_path_factory.mktemp("cases"), (6, 9, 12, 14, 15))
    (folder / "002" / "image.nrrd").write_text("broken")
    return folder


@pytest.fixture(scope="module")
def undisturbed(source, tmp_path_factory):
    return library.run_cohort(
        "mask", source, out=tmp_path_factory.mktemp("cohort") / "out", samples=12
    ).folder


@pytest.fixture
def out(undisturbed, tmp_path):
    return shutil.copytree(undisturbed, tmp_path / "out")


@pytest.fixture
def worklist(panel, choose_folder, out):
    choose_folder(out)
    press(panel.worklist.openButton)
    return panel.worklist


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return {row["case"]: row for row in csv.DictReader(stream)}


def open_case(panel):
    return cases.linkOf(panel.state.result).case


def loaded_cases(panel):
    return [cases.linkOf(result).case for result in panel.state.logic.results()]


def test_cases_open_by_falling_risk_at_their_worst_place_and_decisions_are_saved(panel, worklist, out):
    first, second, third, fourth = library.read_cohort(out).worklist
    worklist.note.write("Looks <right>")
    for entry, button in ((first, worklist.acceptButton), (second, worklist.rejectButton)):
        assert open_case(panel) == entry.name
        assert view_centre_ras() == pytest.approx(np.multiply(entry.worst_position_lps_mm, [-1, -1, 1]))
        press(button)
    saved = [rows(out / "cohort.csv")[entry.name] for entry in (first, second)]
    assert [(row["decision"], row["note"]) for row in saved] == [("accept", "Looks <right>"), ("reject", "")]
    assert open_case(panel) == third.name
    wait_until(lambda: loaded_cases(panel) == [third.name, fourth.name])
    ahead = panel.state.logic.results()[1]
    assert (
        not ahead.node("segmentation").GetDisplayVisibility()
        and not ahead.node("surface").GetDisplayVisibility()
    )
    press(worklist.nextButton)
    assert panel.state.result.record is ahead.record and loaded_cases(panel) == [fourth.name]
    assert "2 of 4 decided. Without a result: 1" in shown_text(worklist.outlook)
    worklist.listing.widget.real.activated.emit(0)
    assert (open_case(panel), worklist.note.read()) == (first.name, "Looks <right>")


def test_an_edit_waits_in_the_scene_and_the_tables_follow_its_update(
    panel, inline_worker, worklist, out, tmp_path
):
    case = open_case(panel)
    press(panel.review.nextButton)
    press(panel.review.decisionButtons["confirm"])
    redraw(panel.state.result, "label_1", ball(7.5, GRID))
    assert not worklist.acceptButton.enabled
    press(worklist.nextButton)
    assert "not in the cohort yet" in shown_text(panel.running.message)
    save_and_reload(tmp_path)
    press(worklist.previousButton)
    np.testing.assert_array_equal(voxels(panel.state.result, "label_1"), ball(7.5, GRID))
    press(panel.findings.updateButton)
    assert not finish(panel).isStale(), shown_text(panel.running.message)
    row = rows(out / "measurements.csv")[case]
    assert row["decision"] == "edited" and "(edited)" in worklist.listing.widget.currentText
    assert float(row["value"]) == pytest.approx(ball(7.5, GRID).sum() * GRID.voxel_ml, rel=1e-3)
    assert open_case(panel) == case and loaded_cases(panel).count(case) == 1


def test_a_case_that_changed_since_it_was_opened_cannot_be_vouched_for(panel, worklist, out):
    case = open_case(panel)
    library.edit_case(out, case, accept=[1])
    press(worklist.rejectButton)
    assert "has changed in the cohort" in shown_text(panel.running.message)
    assert rows(out / "cohort.csv")[case]["decision"] == "edited"


def test_a_case_that_changed_since_it_was_loaded_ahead_is_loaded_again(panel, worklist, out):
    wait_until(lambda: len(loaded_cases(panel)) == 2)
    library.edit_case(out, case := loaded_cases(panel)[1], accept=[1])
    press(worklist.nextButton)
    assert loaded_cases(panel) == [case] and panel.state.result.summary.edits


def test_a_cases_report_opens_in_its_cohort_and_under_its_name(panel, worklist, out, monkeypatch):
    opened = []
    monkeypatch.setattr(qt.QDesktopServices, "openUrl", opened.append)
    press(panel.findings.sheet.reportButton)
    assert Path(opened[0].toLocalFile()) == out / open_case(panel) / "report.html"
    assert opened[0].fragment() == f"case={open_case(panel)}&depth=1"


def test_a_budget_shows_what_remains_and_a_draw_contoured_afresh_gives_a_table(panel, worklist, out):
    cohort = library.read_cohort(out)
    worklist.selection.write("budget")
    worklist.count.write(2)
    plan = library.plan_review(cohort, 2)
    assert plan.outlook in shown_text(worklist.outlook)
    assert worklist.listing.widget.count == 2 + len(plan.audit)
    worklist.selection.write("draw")
    press(worklist.tableButton)
    assert "no independent contours" in shown_text(panel.running.message)
    drawn = library.draw_for_calibration(cohort, 2)
    for entry in drawn:
        press(worklist.nextButton)
        assert not panel.state.result and not worklist.acceptButton.isVisible()
        assert not any(node.GetDisplayVisibility() for node in slicer.util.getNodesByClass(SEGMENTATION))
        scan = slicer.mrmlScene.GetNodeByID(layers().GetBackgroundVolumeID())
        assert scan.GetName() == f"Case {entry.name} Image" and not layers().GetForegroundVolumeID()
        file = Path(shown_text(panel.running.message).partition(" as ")[2])
        writeSegmentation(add_segmentation(scan, label_1=ball(7, GRID)), file)
        slicer.mrmlScene.RemoveNode(slicer.util.getNode("*outline"))
    press(worklist.tableButton)
    assert list(rows(out / "review" / "calibration" / "cases.csv")) == [entry.name for entry in drawn]


@pytest.mark.parametrize("selection", ["all", "draw"])
@pytest.mark.parametrize("kind", ["segmentation", "label map"])
def test_a_mask_that_was_loaded_earlier_is_not_drawn_over_the_next_case(
    panel, worklist, tmp_path, selection, kind
):
    worklist.count.write(2)
    worklist.selection.write(selection)
    scan, everything = add_scan(tmp_path / "other", "other", grid=GRID), np.ones(GRID.shape, np.uint8)
    application = slicer.app.applicationLogic()
    if kind == "segmentation":
        mask = add_segmentation(scan, lesion=everything)
    else:
        mask = slicer.modules.volumes.logic().CreateAndAddLabelVolume(scan, "mask")
        slicer.util.updateVolumeFromArray(mask, everything)
        application.GetSelectionNode().SetActiveLabelVolumeID(mask.GetID())
        application.PropagateLabelVolumeSelection()
    press(worklist.nextButton)
    assert layers().GetBackgroundVolumeID() != scan.GetID()
    # Slicer does this whenever it loads a volume.
    application.PropagateLabelVolumeSelection(0)
    assert not (layers().GetLabelVolumeID() or (kind == "segmentation" and mask.GetDisplayVisibility()))
    if result := panel.state.result:
        assert result.node("segmentation").GetDisplayVisibility()
    assert bool(result) == (selection == "all")


@pytest.fixture
def batch(monkeypatch):
    def exit_status(*words):
        monkeypatch.setattr(sys, "argv", [str(SCRIPT), *map(str, words)])
        monkeypatch.setattr(sys, "path", list(sys.path))
        with pytest.raises(SystemExit) as stop:
            runpy.run_path(str(SCRIPT), run_name="__main__")
        return stop.value.code

    assert SCRIPT.read_bytes().isascii()
    return exit_status


def test_a_batch_that_is_killed_resumes_to_the_same_tables(batch, source, undisturbed, tmp_path, capsys):
    out = tmp_path / "out"
    words = ["cohort", "mask", source, "--out", out, "--samples", "12"]
    # The last case hangs in mid-write, on reading a pipe.
    pipe = out / "005" / "manifest.json"
    for folder in (out / ".cohort", pipe.parent):
        folder.mkdir(parents=True)
    os.mkfifo(pipe)
    command, environment = (
        [sys.executable, "-c", SLICER, SCRIPT, *words],
        os.environ | {"TMPDIR": str(tmp_path)},
    )
    with subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.DEVNULL) as run:
        wait_until(lambda: run.poll() is not None or (out / ".cohort/records/004.json").exists())
        run.kill()
    # Nothing that Slicer started keeps hold of the cohort.
    with FileLock(out / ".cohort" / "run.lock", timeout=30):
        pipe.unlink()
    assert batch(*words) == 1
    assert "2 to analyse, 3 up to date" in capsys.readouterr().out
    for table in ("cohort.csv", "measurements.csv"):
        assert (out / table).read_bytes() == (undisturbed / table).read_bytes()


@pytest.mark.parametrize(("status", "expected"), [(0, 0), (1, 1), (2, 2), (139, 1)])
def test_a_study_exits_with_its_commands_status(batch, worker, brain_result, capsys, status, expected):
    worker.will(result=brain_result, output=b"the last words\n", status=status)
    words = ["brain", "--flair", "a.nii", "--method", "crf", "--out", "result"]
    assert batch(*words) == expected and worker.arguments == words
    assert "the last words" in capsys.readouterr().out


def test_a_batch_refuses_a_mistyped_option(batch):
    assert batch("demo", "--out", "result", "--sampels", "3") == 2


def test_a_batch_installs_only_when_told(batch, worker, monkeypatch, capsys):
    installed, version = [], packages._version
    monkeypatch.setattr(
        packages, "_version", lambda name: version(name) if installed or name != "distributed" else None
    )
    monkeypatch.setattr(slicer.util, "launchConsoleProcess", lambda words, _: installed.extend(words))
    monkeypatch.setattr(slicer.util, "logProcessOutput", lambda process: None)
    words = ["cohort", "mask", "cases", "--out", "out", "--scheduler", "scheduler.json"]
    assert batch(*words) == 1 and not installed
    assert re.search("needs distributed.* Add --install-packages", capsys.readouterr().err)
    assert batch(*words, "--install-packages") == 0 and installed[-1].startswith("distributed")
