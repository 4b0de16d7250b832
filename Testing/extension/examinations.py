"""Scans with DICOM headers, in desktop Slicer or its stand-in."""

import json

import numpy as np
import SimpleITK as sitk
import slicer
from pydicom import uid

from SegmentationUncertaintyLib.core.image import Image
from Testing.builders import BALL_GRID, ball
from Testing.extension.scenes import add_scan, load
from Testing.images.dicom_series import save, series

BALL = Image((100 * ball(12)).astype(np.int16), BALL_GRID)
ANN = {"PatientID": "A17", "PatientName": "Ames^Ann", "PatientBirthDate": "19500102", "StudyDate": "20200304"}
BEA = ANN | {"PatientID": "B28", "PatientName": "Bell^Bea"}
LATER = ANN | {"StudyDate": "20200611"}


def in_a_study(tags):
    return {"StudyInstanceUID": uid.generate_uid()} | tags


def add_filed(folder, name, tags):
    """File a scan under its patient and study as the DICOM module does, whose database is gone by now."""
    tags, hierarchy = in_a_study(tags), slicer.mrmlScene.GetSubjectHierarchyNode()
    scan, study_uid = add_scan(folder, name), tags["StudyInstanceUID"]
    patient = hierarchy.CreateSubjectItem(hierarchy.GetSceneItemID(), "patient")
    study = hierarchy.GetItemByUID("DICOM", study_uid) or hierarchy.CreateStudyItem(patient, "study")
    hierarchy.SetItemUID(study, "DICOM", study_uid)
    blanks = {"PatientID": f"Patient-{study_uid}", "PatientName": "No name"}
    for keyword, text in tags.items():
        item = patient if "Patient" in keyword else study
        hierarchy.SetItemAttribute(item, f"DICOM.{keyword}", text or blanks.get(keyword, ""))
    hierarchy.CreateItem(study, scan)
    # The panel sees the scan before it has its study, and again afterwards.
    slicer.util.setSliceViewerLayers(background=None)
    slicer.util.setSliceViewerLayers(background=scan)
    slicer.app.processEvents()
    return scan


def add_dicom(folder, name, tags):
    """Load a series from its files, as Add Data does."""
    folder = save(series(BALL, **in_a_study(tags)), folder / uid.generate_uid())
    return load(min(folder.iterdir()), name)


def add_converted(folder, name, tags):
    """Load what dcm2niix writes."""
    folder.mkdir(exist_ok=True)
    sitk.WriteImage(BALL.to_itk(), folder / f"{name}.nii.gz")
    (folder / f"{name}.json").write_text(json.dumps(tags))
    return load(folder / f"{name}.nii.gz")
