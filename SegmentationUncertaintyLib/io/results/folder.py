"""Output folders that appear whole or not at all, and never cost the user a file. Cheap to import."""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum
from fnmatch import filter as matching
from itertools import count
from pathlib import Path

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.io.held_files import patiently
from SegmentationUncertaintyLib.io.input_files import files_of, several, split_address
from SegmentationUncertaintyLib.io.results.staging import STAGING_NAME, Staging, clear_abandoned
from SegmentationUncertaintyLib.io.results.summary import SUMMARY_FILE
from SegmentationUncertaintyLib.io.stored import read_json

MANIFEST_FILE = "manifest.json"
UNEDITED_SEGMENTATIONS = "original*.seg.nrrd"


class Output(StrEnum):
    """What a folder holds. Only an output of the same kind may replace it."""

    COHORT = "cohort"
    MODEL = "model"
    CALIBRATION = "calibration"
    EVALUATION = "evaluation"
    EXPORT = "DICOM export"
    RESULT = "result"
    COMPARISON = "comparison"
    DRAW = "draw for calibration"
    FIGURES = "set of figures"


# What tells the kind where no manifest states it. The first that fits counts: a model has a calibration.
MARKS = {
    Output.COHORT: (".cohort", "cohort.html"),
    Output.MODEL: ("model.json", "training-in-progress"),
    Output.CALIBRATION: ("calibration.json",),
    Output.EVALUATION: ("intervals.csv",),
    Output.EXPORT: ("measurements*.dcm",),
    Output.RESULT: ("samples*.npz", "slices.csv"),
    Output.COMPARISON: (SUMMARY_FILE,),
}


@dataclass(frozen=True)
class Manifest:
    """The digest of each file as it was written. Release 0.1.0 stated no `kind`."""

    sha256: dict[str, str]
    kind: Output | None = None


def read_manifest(folder: Path) -> Manifest:
    return read_json(folder / MANIFEST_FILE, Manifest, "Copy the whole folder again, or compute it anew.")


def check_destination(out: Path, kind: Output, *, overwrite: bool, inputs: Iterable[object] = ()) -> None:
    """Refuse, before any long work, a destination that cannot or must not be written.

    Parameters
    ----------
    inputs
        All that the command reads, as paths or lists of them. None and images in memory are passed over.
    """
    # Resolved, because `new/../model` names an existing folder as soon as `new` has been made.
    folder = out.resolve()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not existing.is_dir():
        raise InputError(existing, " is a file, so ", out, " cannot be the output folder. Choose another.")
    for parent in (folder.parent, folder):
        clear_abandoned(parent)
    if existing == folder:
        manifest = _manifest_or_empty(folder)
        present = [path.name for path in folder.iterdir() if not STAGING_NAME.match(path.name)]
        _spare_inputs(folder, [*manifest.sha256, *MARKS.get(kind, ())], inputs)
        held = manifest.kind or _kind_by_marks(list(manifest.sha256)) or _kind_by_marks(present)
        if held not in (None, kind):
            raise InputError(
                out,
                f" is not empty: it holds your {held}, which no {kind} may replace. Choose another folder.",
            )
        if present and not overwrite:
            raise InputError(out, " is not empty. Choose another folder, or give --overwrite.")
    try:
        Staging(existing).close()
    except OSError as error:
        raise InputError(out, f" cannot be written ({error.strerror}). Choose another folder.") from error


@contextmanager
def staged(
    out: Path, kind: Output, *, overwrite: bool, inputs: Collection[object] = (), keep_earlier: bool = False
) -> Iterator[Path]:
    """Yield an empty folder for plain files, which move into `out` once the block has succeeded.

    Our unchanged files in `out` go, and any other file in the way is renamed. They move to
    `earlier_folder` instead with `keep_earlier`, or if they are a result that a person has corrected.
    """
    check_destination(out, kind, overwrite=overwrite, inputs=inputs)
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with Staging(out if out.exists() else out.parent) as staging:
        yield staging.new
        digests = {path.name: file_digest(path) for path in sorted(staging.new.iterdir())}
        manifest = json.dumps({"kind": kind, "sha256": digests}, indent=1)
        (staging.new / MANIFEST_FILE).write_text(manifest, encoding="utf-8")
        if out.exists():
            check_destination(out, kind, overwrite=overwrite)
            _spare_inputs(out, digests, inputs)
            staging.move_all(list(_replacement(staging, out, keep_earlier)))
        else:
            patiently(staging.new.rename, out)


def earlier_folder(out: Path) -> Path:
    """Name the subfolder to which the output that is now in `out` would move."""
    return next(path for number in count(1) if not (path := out / f"earlier{number}").exists())


def untouched_files(folder: Path) -> set[Path]:
    """Return the files of `folder` that we wrote, and that nobody has changed since."""
    if not (digests := _manifest_or_empty(folder).sha256):
        return set()
    ours = {path for path in folder.iterdir() if path.name in digests and path.is_file()}
    return {path for path in ours if file_digest(path) == digests[path.name]} | {folder / MANIFEST_FILE}


def is_untouched(path: Path) -> bool:
    """Say the same of one file, without reading the others."""
    digest = _manifest_or_empty(path.parent).sha256.get(path.name)
    return bool(digest) and path.is_file() and file_digest(path) == digest


def require_as_written(path: Path) -> None:
    """Refuse a file that is not the one which its folder's manifest lists."""
    if (path.parent / MANIFEST_FILE).exists() and (
        read_manifest(path.parent).sha256.get(path.name) != file_digest(path)
    ):
        raise InputError(
            path, " is damaged, or belongs to another result. Restore it, or run the analysis again."
        )


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _manifest_or_empty(folder: Path) -> Manifest:
    """Without a usable manifest no file counts as ours, so none is removed."""
    try:
        return read_manifest(folder)
    except InputError:
        return Manifest({})


def _kind_by_marks(names: list[str]) -> Output | None:
    return next((kind for kind, marks in MARKS.items() if any(matching(names, mark) for mark in marks)), None)


def _spare_inputs(out: Path, names: Iterable[str], inputs: Iterable[object]) -> None:
    """Refuse if `out`, or one of `names` in it, is an input. No spelling or link hides a file's identity."""
    at_stake = {_identity(path) for path in (out, *(out / name for name in names))} - {None}
    listed = (part for given in inputs for part in several(given))
    for source in (split_address(Path(given))[0] for given in listed if isinstance(given, Path | str)):
        parts = source.iterdir() if source.is_dir() else files_of(source)
        if any(_identity(path) in at_stake for path in (source, *parts)):
            raise InputError(
                source, " is an input, and writing ", out, " would change it. Choose another folder."
            )


def _identity(path: Path) -> tuple[int, int] | Path | None:
    with suppress(OSError):
        status = path.stat()
        # Some network drives number no files.
        return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
    return None


def _replacement(staging: Staging, out: Path, keep_earlier: bool) -> Iterator[tuple[Path, Path]]:
    """Plan the moves. The summary goes first and comes last, so that nothing half done looks whole."""
    ours = untouched_files(out)
    if keep_earlier := keep_earlier or any(out.glob(UNEDITED_SEGMENTATIONS)):
        ours |= set(out.glob(SUMMARY_FILE))
    for path in sorted(ours, key=lambda path: path.name != SUMMARY_FILE):
        yield path, staging.old / path.name
    if keep_earlier and ours:
        yield staging.old, earlier_folder(out)
    for path in sorted(staging.new.iterdir(), key=lambda path: path.name == SUMMARY_FILE):
        target = out / path.name
        if target not in ours and (target.exists() or target.is_symlink()):
            names = (out / f"kept{number}.{path.name}" for number in count(1))
            yield target, next(name for name in names if not name.exists())
        yield path, target
