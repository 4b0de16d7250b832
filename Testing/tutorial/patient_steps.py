"""Steps with several patients and visits in one scene. They take no pictures."""

from dataclasses import replace

import numpy as np
import slicer
from DICOMLib import DICOMUtils

from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.io.images.nrrd_files import write_image
from Testing.extension.examinations import ANN, BALL, BEA, LATER, in_a_study
from Testing.extension.scenes import apply, finish, layers, press, shown_text
from Testing.extension.visits import add_segmentation
from Testing.images.dicom_series import save, series
from Testing.tutorial.steps import assert_contours_show, done
from Testing.tutorial.window import answering, check_layout, is_in_sight, settle

DESCRIPTIONS = {"flair": "AX FLAIR", "t1c": "AX T1 +C"}


def load_series(database, visit, role, tags):
    """Import a phantom's scan as a study of its own, and load it as the DICOM module does."""
    scan = read_image(visit / f"{role}.nrrd")
    scan = replace(scan, voxels=scan.voxels.astype(np.int16))
    datasets = series(scan, SeriesDescription=DESCRIPTIONS[role], **in_a_study(tags))
    uid = str(datasets[0].SeriesInstanceUID)
    DICOMUtils.importDicom(str(save(datasets, visit.with_name("series") / uid)), database)
    (key,) = DICOMUtils.loadSeriesByUID([uid])
    settle()
    return slicer.mrmlScene.GetNodeByID(key)


def chosen(panel):
    return {scan.GetName() for scan in panel.scans.current.usersChoices().values()}


def keep_patients_apart(panel, folder):
    (folder / "mixed").mkdir()
    for name, expected in (
        ("flair_001", {"flair_001"}),
        ("t1c_002", {"t1c_002"}),
        ("flair_002", {"t1c_002", "flair_002"}),
    ):
        write_image(BALL, folder / "mixed" / f"{name}.nrrd")
        slicer.util.loadVolume(str(folder / "mixed" / f"{name}.nrrd"))
        settle()
        assert chosen(panel) == expected

    slicer.mrmlScene.Clear()
    with DICOMUtils.TemporaryDICOMDatabase(str(folder / "database of two")) as database:
        flair = load_series(database, folder / "phantom brain", "flair", ANN)
        for tags, fact in ((BEA, "patient ID and patient name"), (LATER, "study date"), (ANN, None)):
            t1c = load_series(database, folder / "phantom brain", "t1c", tags)
            panel.scans.current.choose("flair", flair)
            panel.scans.current.choose("t1c", t1c)
            result, said = apply(panel), shown_text(panel.running.message)
            if fact:
                assert not result and f"differ in their {fact}." in said, said
                assert is_in_sight(panel.running.message)
            else:
                assert result and result.inputs == {"flair": flair, "t1c": t1c}, said


def leave_no_mask_on_the_next_case(panel, folder):
    path = folder / "hearts" / "phantom1" / "ed.nrrd"
    image = read_image(path)
    write_image(replace(image, voxels=np.uint8(image.voxels > 600)), folder / "bright.nrrd")
    outline = add_segmentation(slicer.util.loadVolume(str(path)), bright=image.voxels > 600)
    labels = slicer.util.loadLabelVolume(str(folder / "bright.nrrd"))
    panel.worklist.widget.collapsed = False
    settle()
    assert layers().GetLabelVolumeID() == labels.GetID() and outline.GetDisplayVisibility()
    with answering(folder / "results"):
        press(panel.worklist.openButton)
    settle()
    assert not layers().GetLabelVolumeID() and not outline.GetDisplayVisibility()
    assert_contours_show(panel.state.result)
    slicer.util.loadVolume(str(folder / "hearts" / "phantom2" / "ed.nrrd"))
    settle()
    assert not layers().GetLabelVolumeID()


def follow_a_patient_after_surgery(panel, folder):
    box, note = panel.scans.postOperative, panel.scans.surgery.note
    with DICOMUtils.TemporaryDICOMDatabase(str(folder / "database of visits")) as database:
        load_series(database, folder / "phantom brain", "flair", ANN)
        press(box.widget)
        first = done(panel, panel.running.applyButton)
        assert first.summary.provenance.post_operative
        load_series(database, folder / "phantom brain", "flair", BEA)
        assert not box.read() and "cleared" in shown_text(note) and is_in_sight(note)
        check_layout()
        load_series(database, folder / "phantom later", "flair", LATER)
        assert box.read() and "earlier visit" in shown_text(note)
        press(box.widget)
        second = done(panel, panel.running.applyButton)

    follow_up = panel.followUp
    follow_up.widget.collapsed = False
    for visit, result in zip(follow_up.visits[:2], (first, second), strict=True):
        visit.result.write(result.record)
    press(follow_up.compareButton)
    finish(panel)
    assert "Scan 1 was analysed as post-operative" in shown_text(follow_up.sheet.flags)
