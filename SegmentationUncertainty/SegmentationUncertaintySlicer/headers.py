"""What DICOM headers, or the copy of them that dcm2niix writes beside a NIfTI, say of a scan."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import slicer

from SegmentationUncertaintyLib.io.identity import Identity

KEYWORDS = ("PatientID", "PatientName", "PatientBirthDate", "StudyInstanceUID", "StudyDate")
PREAMBLE_BYTES = 128


def identityIn(header: Mapping[str, str]) -> Identity:
    date = header.get("StudyDate") or header.get("AcquisitionDateTime", "")
    return Identity(
        patient_id=header.get("PatientID", ""),
        patient_name=header.get("PatientName", ""),
        birth_date=header.get("PatientBirthDate", ""),
        study_uid=header.get("StudyInstanceUID", ""),
        date=re.sub(r"\D", "", date)[:8],
    )


def ofFile(file: Path | None) -> dict[str, str]:
    """Return nothing for a file that has no header, or is gone."""
    # A damaged header raises errors of many kinds, and only means that nothing is known.
    with suppress(Exception):
        if file and ".nii" in file.name:
            sidecar = file.with_name(f"{file.name.rpartition('.nii')[0]}.json")
            stated = json.loads(sidecar.read_text("utf-8-sig", "replace"), strict=False)
            return {key: str(value) for key, value in stated.items() if value is not None}
        if file and _isDicom(file):
            import pydicom

            dataset = pydicom.dcmread(file, stop_before_pixels=True, specific_tags=list(KEYWORDS))
            return {keyword: str(dataset.get(keyword) or "") for keyword in KEYWORDS}
    return {}


def inDatabase(volume: Any) -> dict[str, str]:
    database = getattr(slicer, "dicomDatabase", None)
    uid, _, _ = (volume.GetAttribute("DICOM.instanceUIDs") or "").partition(" ")
    return ofFile(Path(database.fileForInstance(uid))) if uid and database and database.isOpen else {}


def ofStudy(study: int) -> dict[str, str]:
    """Return what the subject hierarchy has kept of a study and its patient, also in a saved scene."""
    if not study:
        return {}
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    uid, patient = hierarchy.GetItemUID(study, "DICOM"), hierarchy.GetItemParent(study)
    header = {
        keyword: hierarchy.GetItemAttribute(patient if "Patient" in keyword else study, f"DICOM.{keyword}")
        for keyword in KEYWORDS
    }
    # Slicer makes these up where the header is blank.
    madeUp = ("No name", f"Patient-{uid}")
    return {key: text for key, text in header.items() if text not in madeUp} | {"StudyInstanceUID": uid}


def _isDicom(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(PREAMBLE_BYTES + 4).endswith(b"DICM")
