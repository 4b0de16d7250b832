"""The job of writing a result as DICOM, and finding the series that it lies on."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import slicer

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintySlicer.result import SceneResult
from SegmentationUncertaintySlicer.run import Job

NO_SOURCE = (
    "A DICOM export refers to the images that were analysed, and these are not in Slicer's DICOM database. "
    "If they were converted from DICOM, give that series' folder, with all frames. Its geometry and "
    "pixels must match the scan's.\n\nScans that never were DICOM have no patient or "
    "study to file under. For them, Save result writes the segmentation, the maps, the table and the report."
)


def job(result: SceneResult, out: Path, sources: Sequence[Path | str], folder: Path) -> Job[str]:
    """`sources` are DICOM folders. Without any, those of `knownSeries` are used."""
    result.requireFresh()
    folders = [Path(source).absolute() for source in sources] or [
        _gathered(series, folder / f"series{index}") for index, series in enumerate(knownSeries(result))
    ]
    if not folders:
        raise InputError(NO_SOURCE)
    result.extract(folder / "exported")

    def finish(output: str) -> str:
        _, marker, notes = output.partition("Note: ")
        return f"Exported to {out}. The files name the patient.\n{marker}{notes}".strip()

    return Job(
        words=["export", folder / "exported", *(f"--source={source}" for source in folders)],
        options={"dicom": True, "out": out.absolute()},
        finish=finish,
        names={str(source): "The DICOM series" for source in folders if source.parent == folder},
    )


def knownSeries(result: SceneResult) -> list[Path | list[Path]]:
    """Return the DICOM series that the result lies on, as folders or files, if all are known."""
    given = result.sources
    roles = [phase for phase in result.summary.phases if phase and phase in given]
    roles = roles or [role for role in result.study.inputs if role in given][:1]
    found = [given[role] if given[role].is_dir() else _databaseFiles(result.node(role)) for role in roles]
    return found if all(found) else []


def _databaseFiles(node: Any) -> list[Path]:
    volumes = [node] if node else []
    if node and node.IsA("vtkMRMLSequenceNode"):
        volumes += map(node.GetNthDataNode, range(node.GetNumberOfDataNodes()))
    uids = " ".join(volume.GetAttribute("DICOM.instanceUIDs") or "" for volume in volumes)
    database = getattr(slicer, "dicomDatabase", None)
    files = [Path(database.fileForInstance(uid)) for uid in uids.split()] if database else []
    return list(dict.fromkeys(files)) if all(file.is_file() for file in files) else []


def _gathered(series: Path | list[Path], folder: Path) -> Path:
    """The database's files may lie among those of other series, so they are copied."""
    if isinstance(series, Path):
        return series
    folder.mkdir()
    for index, file in enumerate(series):
        shutil.copyfile(file, folder / f"{index}.dcm")
    return folder
