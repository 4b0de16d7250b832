"""From a segmentation of the scene to Apply, and the user's own nnU-Net."""

import json

import numpy as np
import slicer
from SegmentationUncertaintySlicer import packages

from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.io.labels import LabelMap
from SegmentationUncertaintyLib.io.outlines import read_outlines
from Testing.builders import ball
from Testing.extension.scenes import add_scan, apply, shown_text
from Testing.extension.visits import add_segmentation


def chosen(panel):
    study, arguments, *_ = panel.state.choice
    return study.name, arguments.get("image"), arguments.get("mask")


def shown_rows(form):
    return {shown_text(caption): field for caption, field in form.matching.rows if caption.isVisible()}


def test_one_volume_and_one_segmentation_are_chosen_once(panel, tmp_path):
    scan = add_scan(tmp_path / "a", "t1c")
    outline = add_segmentation(scan, lesion=ball(9))
    panel.catchUp()
    assert chosen(panel) == ("mask", scan, outline)
    assert panel.running.applyButton.enabled
    panel.scans.current.choose("mask", None)
    panel.catchUp()
    assert chosen(panel) == ("mask", scan, None)


def test_that_gives_way_when_the_rest_of_a_brain_arrives(panel, tmp_path):
    first = add_scan(tmp_path / "a", "t1c")
    add_segmentation(first, lesion=ball(9))
    panel.catchUp()
    second = add_scan(tmp_path / "a", "flair")
    panel.catchUp()
    assert panel.state.choice.study.name == "brain"
    assert [panel.state.choice.arguments[role] for role in ("t1c", "flair")] == [first, second]


def test_the_users_own_choice_stays(panel, tmp_path):
    scan = add_scan(tmp_path / "a", "scan")
    panel.scans.forms["brain"].choose("flair", scan)
    add_segmentation(scan, lesion=ball(9))
    panel.catchUp()
    assert (panel.state.choice.study.name, panel.state.choice.arguments["flair"]) == ("brain", scan)


def test_a_segmentation_brings_its_own_volume_and_never_another_patients(panel, tmp_path):
    scans = [add_scan(tmp_path / patient, "ct") for patient in "ab"]
    outlines = [add_segmentation(scan, lesion=ball(9)) for scan in scans]
    panel.catchUp()
    for scan, outline in zip(scans, outlines, strict=True):
        panel.scans.assess(outline)
        assert chosen(panel) == ("mask", scan, outline)
    outlines[0].SetNodeReferenceID(outlines[0].GetReferenceImageGeometryReferenceRole(), None)
    panel.scans.assess(outlines[0])
    assert chosen(panel) == ("mask", None, outlines[0])
    assert not panel.running.applyButton.enabled


def test_segments_of_unknown_names_are_matched_by_hand(panel, worker, tmp_path):
    scan, form, brain = add_scan(tmp_path / "a", "flair"), panel.scans.forms["brain"], study_named("brain")
    rim, left = ball(12) & ~ball(6), np.indices(ball(1).shape)[2] < 12
    segments = {
        "Ödem links": rim & left,
        "Ödem rechts": rim & ~left,
        "Necrosis": ball(6),
        "Rest": ball(14) & ~ball(12),
    }
    outline = add_segmentation(scan, **segments)
    panel.scans.study.write("brain")
    form.choose("flair", scan)
    form.further["mask"].write(outline)
    rows = shown_rows(form)
    assert list(rows) == ["Ödem links", "Ödem rechts", "Rest"]
    for name in ("Ödem links", "Ödem rechts"):
        rows[name].write("whole_tumor")
    assert apply(panel)
    (path,) = (worker.exchange / "handed").glob("mask.*")
    grid = read_image(worker.handed("flair")).grid
    found, others = LabelMap("", read_outlines(path, grid)[0], grid, brain).by_name(
        brain.described(brain.structures)
    )
    assert {name: own.mask.sum() for name, own in found.items()} == {
        "whole_tumor": ball(12).sum(),
        "tumor_core": ball(6).sum(),
    }
    assert [other.structure.name for other in others] == ["Rest"]
    assert outline.GetSegmentation().GetNumberOfSegments() == 4


def test_a_label_maps_values_are_matched_for_that_map_alone(panel, tmp_path):
    scan, form = add_scan(tmp_path / "a", "flair"), panel.scans.forms["brain"]
    first, second = (slicer.modules.volumes.logic().CreateAndAddLabelVolume(scan, name) for name in "mn")
    for node in (first, second):
        slicer.util.updateVolumeFromArray(node, np.uint8(5 * ball(12) + 2 * ball(6)))
    panel.scans.study.write("brain")
    form.further["mask"].write(first)
    assert form.refresh().arguments["labels"] is None
    shown_rows(form)["Label 5"].write("whole_tumor")
    shown_rows(form)["Label 7"].write("enhancing_tumor")
    assert form.refresh().arguments["labels"] == ["whole_tumor=5,7", "enhancing_tumor=7"]
    form.further["mask"].write(second)
    assert form.refresh().arguments["labels"] is None


def test_further_opinions_of_a_heart_are_offered_for_each_phase(panel, tmp_path):
    form, scan = panel.scans.forms["cardiac"], add_scan(tmp_path / "a", "ed")
    panel.scans.study.write("cardiac")
    assert "ed_mask#2" not in form.refresh().arguments
    for role in ("ed_mask", "es_mask", "ed_mask#2", "es_mask#2"):
        assert role in form.refresh().arguments
        form.further[role].write(add_segmentation(scan, lv=ball(9)))
    assert form.refresh().arguments.items() >= {"ed_mask#3": None, "method": "opinions"}.items()
    assert not shown_rows(form)


def test_an_nnunet_asks_for_its_folder_its_labels_and_consent_to_install(panel, tmp_path, monkeypatch):
    form, model, asked = panel.scans.forms["cardiac"], tmp_path / "model", []
    (model / "fold_0").mkdir(parents=True)
    for name in ("plans.json", "fold_0/checkpoint_final.pth"):
        (model / name).write_text("{}")
    (model / "dataset.json").write_text(json.dumps({"labels": {"background": 0, "Kammer": 1, "RV": 2}}))
    panel.scans.study.write("cardiac")
    for phase in ("ed", "es"):
        form.choose(phase, add_scan(tmp_path / "a", phase))
    form.method.write("nnunet")
    assert "folder of the trained nnU-Net" in shown_text(panel.running.hint)
    form.network.write(model)
    shown_rows(form)["Kammer"].write("lv")
    assert panel.state.choice.arguments["labels"] == ["lv=1"]
    version = packages._version
    monkeypatch.setattr(packages, "_version", lambda name: None if name == "nnunetv2" else version(name))
    monkeypatch.setattr(slicer.util, "confirmOkCancelDisplay", asked.append)
    assert not apply(panel)
    assert "nnunetv2" in asked[0]
    assert "Nothing was installed" in shown_text(panel.running.message)
