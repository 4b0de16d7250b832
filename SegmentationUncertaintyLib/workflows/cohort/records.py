"""What a case's result was made from, so that a later run can tell whether it still stands."""

import fnmatch
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from isal import igzip

from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.io.input_files import files_of, split_address
from SegmentationUncertaintyLib.io.results.folder import (
    MANIFEST_FILE,
    file_digest,
    read_manifest,
    untouched_files,
)
from SegmentationUncertaintyLib.io.results.summary import SUMMARY_FILE, Verdict
from SegmentationUncertaintyLib.io.stored import read_json
from SegmentationUncertaintyLib.workflows.cohort.folder import CohortFolder, digest, save_json


@dataclass(frozen=True, kw_only=True)
class Record:
    """The fingerprints of a result, and what a worklist needs of it.

    Attributes
    ----------
    settings
        Digest of the version, model, calibration and options.
    content, input_stamps
        Digests of the input files' content, and of their sizes and times, which spare reading them again.
    inputs
        The digest by which decisions know that content. Release 0.1.0 stored only this, and no `priority`.
    manifest, contours
        Digests of the whole result, and of its segmentations.
    """

    settings: str
    inputs: str
    content: str | None = None
    input_stamps: str
    manifest: str
    contours: str
    verdict: Verdict
    risk: float
    priority: float | None = None
    risk_fitted: bool
    worst_phase: Phase
    worst_position_lps_mm: list[float] | None


def read_record(folder: CohortFolder, case: str) -> Record | None:
    """A record that is damaged counts as none: the case runs again."""
    try:
        return read_json(folder.record(case), Record, "")
    except InputError:
        return None


def save_record(folder: CohortFolder, case: str, record: Record) -> None:
    save_json(folder.record(case), record)


def still_stands(folder: CohortFolder, case: str, settings: str, inputs: Mapping[str, Path]) -> bool:
    """Tell whether the case has a whole result from these settings and the present content of its inputs."""
    record = read_record(folder, case)
    if record is None or record.settings != settings:
        return False
    try:
        if not _is_whole(folder.result(case), record):
            return False
        if (stamps := stamps_digest(inputs)) != record.input_stamps:
            if content_digest(inputs) != record.content:
                return False
            save_record(folder, case, replace(record, input_stamps=stamps))
    except (OSError, InputError):
        return False
    return True


def _is_whole(result: Path, record: Record) -> bool:
    """An image that a person has changed leaves the result standing."""
    files = result_digests(result)
    return (
        digest(files) == record.manifest
        and files.keys() <= {path.name for path in result.iterdir()}
        and files[SUMMARY_FILE] == file_digest(result / SUMMARY_FILE)
    )


def result_digests(result: Path) -> dict[str, str]:
    """Return the digest of each file of a result, as it was written."""
    return read_manifest(result).sha256


def voxels_digest(result: Path) -> str:
    """Identify the contours by their voxels: headers vary with the samples, and compression with the CPU."""
    names = sorted(fnmatch.filter(result_digests(result), "segmentation*.seg.nrrd"))
    compressed = ((result / name).read_bytes().partition(b"\n\n")[2] for name in names)
    return digest([hashlib.sha256(igzip.decompress(voxels)).hexdigest() for voxels in compressed])


def contours_by_voxels(folder: CohortFolder, case: str) -> dict[str, str]:
    """Return the digest by which decisions know the case's contours, for a new result with the same voxels.

    Records of release 0.1.0 hold a digest of the compressed bytes, which cannot be made again.
    """
    record, result = read_record(folder, case), folder.result(case)
    files = untouched_files(result) - {result / MANIFEST_FILE}
    if record and record.manifest == digest({path.name: file_digest(path) for path in files}):
        return {voxels_digest(result): record.contours}
    return {}


def known_as(folder: CohortFolder, case: str, inputs: Mapping[str, Path], content: str) -> str:
    """Return the digest by which decisions know inputs of this `content`."""
    record = read_record(folder, case)
    if record is None or record.content is not None:
        return record.inputs if record and record.content == content else content
    # Release 0.1.0 guessed a header's files from its name. Those that it missed must be older than it.
    guessed = {role: _guessed_files(path) for role, path in inputs.items()}
    missed = {file for role, path in inputs.items() for file in set(files_of(path)) - set(guessed[role])}
    recorded_ns = folder.record(case).stat().st_mtime_ns
    same = digest({role: sorted(map(file_digest, files)) for role, files in guessed.items()}) == record.inputs
    return (
        record.inputs if same and all(file.stat().st_ctime_ns < recorded_ns for file in missed) else content
    )


def _guessed_files(source: Path) -> list[Path]:
    if source.suffix.lower() in (".hdr", ".img", ".nhdr", ".mhd"):
        files = [path for path in source.parent.iterdir() if path.name.startswith(f"{source.stem}.")]
    elif source.is_dir() or source.name.upper() == "DICOMDIR":
        files = list((source if source.is_dir() else source.parent).rglob("[!.]*"))
    else:
        files = [source]
    return [path for path in files if path.is_file()]


def stamps_digest(inputs: Mapping[str, Path]) -> str:
    def stamp(path: Path) -> tuple[str, int, int, int]:
        status = path.stat()
        return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns

    return digest({_key(role, path): list(map(stamp, _files(path))) for role, path in inputs.items()})


def content_digest(inputs: Mapping[str, Path]) -> str:
    return digest({_key(role, path): sorted(map(file_digest, _files(path))) for role, path in inputs.items()})


def _key(role: str, source: Path) -> str:
    """The series of a zip are all in the same file."""
    path, numbers = split_address(source)
    return role + numbers if path.is_file() else role


def _files(source: Path) -> list[Path]:
    """Of an export, only the chosen series count, so that a later examination leaves a result standing."""
    path, numbers = split_address(source)
    if not (numbers and path.is_dir()):
        return files_of(source)
    from SegmentationUncertaintyLib.io.images.series import find_series

    return sorted(file for series in find_series(source) for file in series.files)
