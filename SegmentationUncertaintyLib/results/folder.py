"""Output folders that appear whole or not at all, and never cost the user a file."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.results.summary import SUMMARY_FILE

MANIFEST_FILE = "manifest.json"
STAGING_PREFIX = ".unfinished-"


def check_destination(out: Path, *, overwrite: bool) -> None:
    """Refuse, before any long work, a destination that cannot or must not be written."""
    existing = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    if not existing.is_dir():
        raise InputError(f"{existing} is a file, so {out} cannot be the output folder. Choose another.")
    if (
        existing == out
        and not overwrite
        and any(not one.name.startswith(STAGING_PREFIX) for one in out.iterdir())
    ):
        raise InputError(f"{out} is not empty. Choose another folder, or give --overwrite.")
    try:
        _new_staging(existing).rmdir()
    except OSError as error:
        raise InputError(f"{out} cannot be written ({error.strerror}). Choose another folder.") from error


@contextmanager
def staged(out: Path, *, overwrite: bool, keep: Collection[str] = ()) -> Iterator[Path]:
    """Yield an empty folder for plain files, which move into `out` once the block has succeeded.

    Earlier files that are named in `keep` count as the user's own.
    """
    check_destination(out, overwrite=overwrite)
    out.parent.mkdir(parents=True, exist_ok=True)
    staging = _new_staging(out if out.exists() else out.parent)
    try:
        yield staging
        digests = {path.name: _digest(path) for path in sorted(staging.iterdir())}
        (staging / MANIFEST_FILE).write_text(json.dumps({"sha256": digests}, indent=1), encoding="utf-8")
        if out.exists():
            check_destination(out, overwrite=overwrite)
            _replace_files(staging, out, keep)
        else:
            staging.rename(out)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def untouched_files(folder: Path) -> set[Path]:
    """Return the files of `folder` that we wrote, and that nobody has changed since."""
    try:
        digests = dict(json.loads((folder / MANIFEST_FILE).read_bytes())["sha256"])
    except (OSError, ValueError, KeyError, TypeError):
        return set()
    ours = {path for path in folder.iterdir() if path.name in digests and path.is_file()}
    return {path for path in ours if _digest(path) == digests[path.name]} | {folder / MANIFEST_FILE}


def _replace_files(staging: Path, out: Path, keep: Collection[str]) -> None:
    # The summary goes first and comes last, so that a kill in between leaves nothing that looks whole.
    replaceable = untouched_files(out) - {out / name for name in keep}
    for path in sorted(replaceable, key=lambda path: path.name != SUMMARY_FILE):
        path.unlink()
    for path in sorted(staging.iterdir(), key=lambda path: path.name == SUMMARY_FILE):
        if (out / path.name).exists():
            names = (out / f"kept{number}.{path.name}" for number in count(1))
            (out / path.name).rename(next(name for name in names if not name.exists()))
        path.rename(out / path.name)


def _new_staging(parent: Path) -> Path:
    # Not mkdtemp, whose folders only their owner can read.
    staging = parent / f"{STAGING_PREFIX}{uuid.uuid4().hex[:12]}"
    staging.mkdir()
    return staging


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
