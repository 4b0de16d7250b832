"""The examinations in Slicer's DICOM database, and loading the series that a study chooses of one."""

from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
import slicer

from SegmentationUncertaintyLib.core.declarations import Form
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintySlicer.examinations import OFFERED_MARK, SEQUENCE, SETTLED, VOLUME

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.io.images.frames import Frame
    from SegmentationUncertaintyLib.io.images.stacks import Stack

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
BY_HAND = "Load the right series in the DICOM module, and choose them under Scans."


def studiesByDescription() -> dict[str, str]:
    """Return the UID of each DICOM study by a line that describes it, those imported last first."""
    database: Any = getattr(slicer, "dicomDatabase", None)
    found: dict[str, str] = {}
    for patient in reversed(database.patients()) if database and database.isOpen else ():
        for uid in database.studiesForPatient(patient):
            terms = (
                database.nameForPatient(patient).replace("^", " "),
                database.fieldForPatient("PatientID", patient),
                database.fieldForStudy("StudyDate", uid),
                database.descriptionForStudy(uid),
            )
            line = ", ".join(filter(None, terms))
            found[f"{line} ({len(found) + 1})" if line in found else line] = uid
    return found


def loadChosen(study: Study, studyUid: str) -> tuple[dict[str, Any], str]:
    """Load what `--scans` would choose. Return the nodes by input, and a text that states the choice."""
    # Installed on first use.
    from SegmentationUncertaintyLib.io.images import stacks
    from SegmentationUncertaintyLib.io.images.dicom.pixels import read_voxels
    from SegmentationUncertaintyLib.io.images.series import frames_of, series_in
    from SegmentationUncertaintyLib.io.survey.choice import choose_among

    database = slicer.dicomDatabase
    files = [Path(file) for uid in database.seriesForStudy(studyUid) for file in database.filesForSeries(uid)]
    try:
        series = series_in(list(files))
        choice = choose_among(study, series, {}, series)
        found = {
            role: (stacks.cine_stack if _isSequence(study, role) else stacks.volume_stack)(frames_of(own))
            for role, own in choice.series.items()
        }
        voxels = {role: read_voxels(stack) for role, stack in found.items()}
    except InputError as error:
        # Its remedy is for the command line.
        raise InputError(
            f"Nothing was loaded from that examination: {str(error).split('. ')[0].rstrip('.')}. {BY_HAND}"
        ) from None
    nodes, lines = {}, []
    for role, stack in found.items():
        name = (
            f"{choice.numbers[role]}: {stack.frames[0][0].acquisition.description or study.input_label(role)}"
        )
        load = _addSequence if _isSequence(study, role) else _addVolume
        nodes[role] = load(name, stack, voxels[role])
        lines += [f"{study.input_label(role)} is series {name}.", *stack.notes]
    return nodes, "\n".join([*lines, *choice.caveats])


def _isSequence(study: Study, role: str) -> bool:
    return study.inputs[role].form == Form.SEQUENCE


def _addVolume(name: str, stack: "Stack", voxels: np.ndarray) -> Any:
    volume = _volume(name, stack, stack.frames[0], voxels[0])
    slicer.mrmlScene.AddNode(volume)
    _show(volume, stack.frames[0])
    return volume


def _addSequence(name: str, stack: "Stack", voxels: np.ndarray) -> Any:
    sequence = slicer.mrmlScene.AddNewNodeByClass(SEQUENCE, name)
    sequence.SetAttribute(OFFERED_MARK, SETTLED)
    isTimed = stack.times_ms is not None and bool((np.diff(stack.times_ms) > 0).all())
    sequence.SetIndexUnit("ms" if isTimed else "")
    indices: Any = stack.times_ms if isTimed else range(len(voxels))
    for index, frames, phase in zip(indices, stack.frames, voxels, strict=True):
        sequence.SetDataNodeAtValue(_volume(name, stack, frames, phase), f"{index:g}")
    browser = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode", f"{name} browser")
    browser.SetAndObserveMasterSequenceNodeID(sequence.GetID())
    slicer.modules.sequences.logic().UpdateProxyNodesFromSequences(browser)
    _show(browser.GetProxyNode(sequence), stack.frames[0])
    return sequence


def _volume(name: str, stack: "Stack", frames: list["Frame"], voxels: np.ndarray) -> Any:
    """Build it from our own reading, which unlike Slicer's importer passes over echoes and repeats."""
    volume = getattr(slicer, VOLUME)()
    volume.SetName(name)
    volume.SetIJKToRASMatrix(
        slicer.util.vtkMatrixFromArray(LPS_TO_RAS @ stack.grid.index_to_lps[:, [2, 1, 0, 3]])
    )
    slicer.util.updateVolumeFromArray(volume, voxels)
    volume.SetAttribute("DICOM.instanceUIDs", " ".join(dict.fromkeys(frame.instance_uid for frame in frames)))
    volume.SetAttribute(OFFERED_MARK, SETTLED)
    return volume


def _show(volume: Any, frames: list["Frame"]) -> None:
    """File it under its patient and study, as the DICOM module would."""
    from DICOMLib import DICOMPlugin

    volume.CreateDefaultDisplayNodes()
    loadable = SimpleNamespace(files=[str(frame.path) for frame in frames], name=volume.GetName())
    DICOMPlugin().addSeriesInSubjectHierarchy(loadable, volume)
