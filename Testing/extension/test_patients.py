"""Several patients in one scene: whose scans Apply uses, and whose contours are on view."""

import shutil

import pytest
import slicer
from SegmentationUncertaintySlicer import surfaces

from Testing.extension.scenes import (
    add_scan,
    apply,
    finish,
    layers,
    press,
    save_and_reload,
    shown_text,
    wait_until,
)


def load(folder, *names):
    return [add_scan(folder, name) for name in names]


def chosen(panel):
    return list(panel.scans.current.usersChoices().values())


@pytest.mark.parametrize(
    ("folder", "names"),
    [("bea", ["t1c", "flair"]), ("bea", ["t2"]), ("ann", ["p2_t1c", "p2_flair"]), ("ann", ["p2_t2"])],
)
@pytest.mark.parametrize("before", ["nothing", "apply", "choose and apply", "apply and reload"])
def test_the_next_patients_scans_take_the_place_of_the_last(panel, worker, tmp_path, folder, names, before):
    first = load(tmp_path / "ann", "p1_t1c", "p1_flair")
    if "choose" in before:
        for scan in (None, first[0]):
            panel.scans.current.choose("t1c", scan)
    if "apply" in before:
        panel.scans.postOperative.write(True)
        assert apply(panel) and panel.scans.widget.collapsed
    if "reload" in before:
        save_and_reload(tmp_path)
    second = load(tmp_path / folder, *names)
    assert chosen(panel) == second and not panel.scans.widget.collapsed
    assert not panel.scans.postOperative.read()
    assert shown_text(panel.running.hint) == f"Apply will analyse {', '.join(names)} of the folder {folder}."


def test_a_scan_whose_name_says_nothing_empties_the_selectors_once_they_have_served(panel, worker, tmp_path):
    flair, _ = load(tmp_path / "ann", "flair", "survey")
    assert chosen(panel) == [flair]
    apply(panel)
    load(tmp_path / "bea", "MRHead")
    assert not chosen(panel) and not panel.running.applyButton.enabled


def test_a_further_scan_of_the_same_patient_joins_the_others_and_keeps_the_result(panel, worker, tmp_path):
    scans = load(tmp_path / "ann", "p1_t1c", "p1_flair")
    result = apply(panel)
    scans += load(tmp_path / "ann", "p1_t2")
    assert chosen(panel) == scans and panel.state.result is result
    assert shown_text(panel.findings.scans) == "From p1_t1c, p1_flair of the folder ann."


@pytest.mark.parametrize("is_loaded_before", [False, True])
def test_contours_never_lie_on_another_patients_scan(panel, worker, tmp_path, is_loaded_before):
    other = load(tmp_path / "bea", "MRHead") if is_loaded_before else None
    (flair,) = load(tmp_path / "ann", "flair")
    result = apply(panel)
    slicer.util.setSliceViewerLayers(background=(other or load(tmp_path / "bea", "MRHead"))[0])
    slicer.app.processEvents()
    assert not any(result.node(role).GetDisplayVisibility() for role in ("segmentation", "surface"))
    assert not layers().GetForegroundVolumeID() and not shown_text(panel.findings.sheet.banner)
    assert "is hidden" in shown_text(panel.running.message)
    panel.findings.selector.write(result.record)
    slicer.app.processEvents()
    assert result.node("segmentation").GetDisplayVisibility()
    assert layers().GetBackgroundVolumeID() == flair.GetID()


def test_a_preview_has_no_earlier_verdict_and_leaves_with_its_scan(panel, worker, brain_result, tmp_path):
    load(tmp_path / "ann", "flair")
    apply(panel)
    worker.will(result=brain_result, preview=shutil.copy(brain_result / "segmentation.seg.nrrd", tmp_path))
    worker.hold()
    press(panel.running.applyButton)
    wait_until(surfaces.shownGuides)
    assert not shown_text(panel.findings.sheet.banner) and "folder ann" in shown_text(panel.running.message)
    later = load(tmp_path / "bea", "flair")
    wait_until(lambda: not surfaces.shownGuides())
    worker.release()
    assert finish(panel) and "folder ann" in shown_text(panel.findings.scans)
    assert chosen(panel) == later and not panel.scans.widget.collapsed
