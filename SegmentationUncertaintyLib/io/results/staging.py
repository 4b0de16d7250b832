"""A hidden folder in which files are written, and from which they move all together or not at all."""

import hashlib
import json
import platform
import re
import shutil
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from SegmentationUncertaintyLib.io.held_files import CLOSE_IT, patiently

# Short, since Windows limits a path to 259 characters. Releases up to 0.2.0 left the second form.
STAGING_NAME = re.compile(r"\.~[0-9a-f]{8}\.[0-9a-f]{6}(\.lock)?$|\.unfinished-")
MOVES_FILE = "moves.json"
# Some shared drives keep each machine's locks to itself, so other machines' folders are judged by age.
THIS_MACHINE = "." + hashlib.sha256(platform.node().encode()).hexdigest()[:6]
ABANDONED_AFTER_S = 24 * 3600
NO_LOCK = (TimeoutError, NotImplementedError)


class Staging:
    """`new` holds the files to come, and `old` those that made way. A lock says that the writer lives."""

    def __init__(self, parent: Path, abandoned: str | None = None) -> None:
        # Imported here, so that the panel opens before Slicer has installed it.
        from filelock import FileLock

        # Not mkdtemp, whose folders only their owner can read.
        self._folder = parent / (abandoned or f".~{uuid.uuid4().hex[:8]}{THIS_MACHINE}")
        self.new, self.old = self._folder / "new", self._folder / "old"
        self._lock = FileLock(f"{self._folder}.lock")
        if abandoned:
            self._lock.acquire(timeout=0)
        else:
            # On a drive without locks, nobody else gets this one either.
            with suppress(*NO_LOCK):
                self._lock.acquire(timeout=0)
            self.new.mkdir(parents=True)
            self.old.mkdir()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def move_all(self, moves: Sequence[tuple[Path, Path]]) -> None:
        """Rename within the parent folder. The plan is noted first, so that it can be undone after a kill."""
        parent = self._folder.parent
        plan = [[path.relative_to(parent).as_posix() for path in move] for move in moves]
        (self._folder / MOVES_FILE).write_text(json.dumps(plan), encoding="ascii")
        for source, target in moves:
            try:
                patiently(source.rename, target)
            except PermissionError as error:
                raise PermissionError(
                    f"{parent / source.name} cannot be replaced, so the earlier files stay. {CLOSE_IT}"
                ) from error

    def close(self) -> None:
        """Undo moves that were not all made, and go. If they cannot be undone, stay for a later try."""
        try:
            if any(self.new.glob("*")):
                self._move_back()
            shutil.rmtree(self._folder, ignore_errors=True)
        finally:
            self._lock.release()
            with suppress(OSError):
                Path(self._lock.lock_file).unlink()

    def _move_back(self) -> None:
        parent = self._folder.parent.resolve()
        try:
            plan = json.loads((self._folder / MOVES_FILE).read_bytes())
        except (FileNotFoundError, ValueError):
            return
        for move in reversed(plan):
            source, target = (parent / name for name in move)
            inside = all(path.parent.resolve().is_relative_to(parent) for path in (source, target))
            if inside and target.exists() and not source.exists():
                patiently(target.rename, source)
        (self._folder / MOVES_FILE).unlink()


def clear_abandoned(parent: Path) -> None:
    """Remove what killed writers left in `parent`, and put back what they had moved aside."""
    with suppress(OSError):
        for folder in [path for path in parent.glob(".*") if STAGING_NAME.match(path.name)]:
            with suppress(OSError, *NO_LOCK):
                ours = folder.suffix in ("", THIS_MACHINE)
                stale = time.time() - folder.stat().st_mtime > ABANDONED_AFTER_S
                if folder.is_dir() and not folder.is_symlink() and (ours or stale):
                    Staging(parent, folder.name).close()
