"""Temporary folders. They hold scans, so only their owner can read them, and none is kept."""

import shutil
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import slicer

PREFIX = "SegmentationUncertainty-"
ABANDONED_AFTER_S = 24 * 3600


def newWorkspace() -> TemporaryDirectory[str]:
    """Make a folder, and remove those that a crash of Slicer left behind."""
    root = Path(slicer.app.temporaryPath)
    for folder in root.glob(f"{PREFIX}*"):
        # The folder may be another user's, or another Slicer may be removing it.
        with suppress(OSError):
            lastUse = max(path.stat().st_mtime for path in (folder, *folder.iterdir()))
            if time.time() - lastUse > ABANDONED_AFTER_S:
                shutil.rmtree(folder)
    return TemporaryDirectory(prefix=PREFIX, dir=root, ignore_cleanup_errors=True)
