"""Runs that are long, cancelled, orphaned or broken."""

import os
import shutil
import signal
import time

import numpy as np
import pytest
import slicer
from SegmentationUncertaintySlicer import surfaces
from SegmentationUncertaintySlicer.workspace import newWorkspace

from SegmentationUncertaintyLib.core.errors import InputError
from Testing.builders import ball
from Testing.extension.scenes import (
    add_scan,
    apply,
    enclosed,
    finish,
    layers,
    put_under,
    shown_text,
    wait_until,
)


@pytest.fixture
def flair(panel, tmp_path):
    panel.scans.current.method.write("crf")
    return add_scan(tmp_path / "scans", "flair")


@pytest.fixture
def half_way(panel, worker, flair):
    worker.hold()
    panel.running.applyButton.click()
    wait_until(lambda: panel.running.progress.text == "Sampling: 50%")


def test_the_panel_stays_live_and_shows_progress(panel, worker, half_way):
    assert panel.running.cancelButton.isVisible() and not panel.running.applyButton.isVisible()
    worker.release()
    assert finish(panel)
    assert panel.running.applyButton.isVisible() and not panel.running.cancelButton.isVisible()


@pytest.mark.parametrize("ending", ["finish", "cancel", "close"])
def test_a_first_segmentation_shows_until_the_run_ends(panel, worker, flair, brain_result, tmp_path, ending):
    worker.will(result=brain_result, preview=shutil.copy(brain_result / "segmentation.seg.nrrd", tmp_path))
    worker.hold()
    panel.running.applyButton.click()
    wait_until(surfaces.shownGuides)
    (preview,) = surfaces.shownGuides()
    assert any(word.startswith("--preview=") for word in worker.arguments)
    assert np.array_equal(enclosed(preview, flair), ball(12))
    assert preview.GetHideFromEditors() and not preview.GetSaveWithScene()
    assert layers().GetBackgroundVolumeID() == flair.GetID()

    {"finish": worker.release, "cancel": panel.state.cancel, "close": slicer.mrmlScene.Clear}[ending]()
    assert bool(finish(panel)) == (ending == "finish")
    assert not surfaces.shownGuides()
    assert len(slicer.util.getNodesByClass("vtkMRMLSegmentationDisplayNode")) == (ending == "finish")


def test_cancel_ends_the_process_behind_the_launcher_at_once(panel, worker, half_way, temporary_folder):
    assert worker.is_alive() and list(temporary_folder.glob("*/flair.nrrd"))
    start = time.monotonic()
    panel.running.cancelButton.click()
    wait_until(lambda: not worker.is_alive())
    assert time.monotonic() - start < 2
    assert "cancelled" in shown_text(panel.running.message)
    assert not panel.state.result and not list(temporary_folder.iterdir())


def test_quitting_slicer_ends_the_run(widget, worker, half_way):
    widget.cleanup()
    wait_until(lambda: not worker.is_alive())


@pytest.mark.parametrize("has_ended", [False, True])
def test_a_result_never_attaches_to_the_next_patient(panel, worker, half_way, tmp_path, has_ended):
    if has_ended:
        worker.release()
        while worker.is_alive():
            time.sleep(0.01)
    slicer.mrmlScene.Clear()
    next_patient = add_scan(tmp_path / "next", "flair")
    assert not finish(panel) and not panel.state.logic.results()
    assert "scene was closed" in shown_text(panel.running.message)
    assert panel.state.choice.arguments["flair"] is next_patient
    wait_until(lambda: not worker.is_alive())


def test_deleting_an_input_stops_the_run(panel, flair, half_way):
    slicer.mrmlScene.RemoveNode(flair)
    assert not finish(panel)
    assert "flair was deleted" in shown_text(panel.running.message)


def test_hardening_a_transform_stops_the_run(panel, flair, half_way):
    put_under(flair, np.diag([2, 2, 2, 1]))
    flair.HardenTransform()
    assert not finish(panel)
    assert "spacing of flair was changed" in shown_text(panel.running.message)


def test_a_killed_worker_is_reported_and_the_panel_works_on(panel, worker, half_way):
    os.kill(worker.pid, signal.SIGKILL)
    assert not finish(panel)
    assert "stopped unexpectedly at: Sampling. It ended with exit status 137" in shown_text(
        panel.running.message
    )
    worker.release()
    assert apply(panel) and not shown_text(panel.running.message)


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        (b"\xff\xfe noise\nerror: disk f\xfcll\n", "disk f\ufffdll"),
        (b'Traceback (most recent call last):\n  File "x"\nKeyError: <b>7</b>\n', "KeyError: <b>7</b>"),
    ],
)
def test_the_real_cause_is_shown_as_text(panel, worker, flair, output, shown):
    worker.will(output=output, status=1)
    assert not apply(panel)
    assert shown_text(panel.running.message).endswith(shown)


def test_a_half_loaded_result_is_taken_out_again(error_log, panel, worker, flair, brain_result, tmp_path):
    damaged = tmp_path / "damaged"
    damaged.mkdir()
    for path in brain_result.iterdir():
        (damaged / path.name).write_bytes(b"" if path.name.endswith("seg.nrrd") else path.read_bytes())
    worker.will(result=damaged)
    assert not apply(panel)
    assert "segmentation.seg.nrrd is missing or damaged" in shown_text(panel.running.message)
    assert slicer.util.getNodesByClass("vtkMRMLVolumeNode") == [flair]
    assert not slicer.util.getNodesByClass("vtkMRMLTableNode")
    error_log.clear()


def test_a_refusal_names_the_node_and_not_its_temporary_file(logic, tmp_path):
    with pytest.raises(InputError, match=r"^<i>Läsion (spans|is blank)"):
        logic.analyse("brain", flair=add_scan(tmp_path / "a", "<i>Läsion", brightness=0), method="crf")


def test_a_mistyped_option_is_refused(logic):
    with pytest.raises(InputError, match=r"^unrecognized arguments: --sampels=3"):
        logic.analyse("demo", sampels=3)


def test_folders_that_a_crash_left_are_removed_after_a_day(temporary_folder):
    in_use = newWorkspace()
    abandoned, foreign = temporary_folder / "SegmentationUncertainty-old", temporary_folder / "other"
    for folder in (abandoned, foreign):
        folder.mkdir()
        os.utime(folder, (0, time.time() - 25 * 3600))
    newWorkspace().cleanup()
    assert {str(path) for path in temporary_folder.iterdir()} == {in_use.name, str(foreign)}
    in_use.cleanup()
