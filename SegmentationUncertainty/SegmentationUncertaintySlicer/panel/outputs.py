"""The ways out of the scene: a report in the browser, and new folders."""

from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import qt

from SegmentationUncertaintyLib.results import names
from SegmentationUncertaintySlicer.record import SceneFolder
from SegmentationUncertaintySlicer.workspace import newWorkspace

if TYPE_CHECKING:
    from SegmentationUncertaintySlicer.panel.core import Panel


class Reports:
    """The reports that have been opened. Each stays in a temporary folder until `remove`."""

    def __init__(self, panel: "Panel") -> None:
        self._panel = panel
        self._folders: list[TemporaryDirectory[str]] = []

    def open(self, owner: SceneFolder | None) -> None:
        if owner:
            with self._panel.attempt():
                self._folders.append(newWorkspace())
                folder = Path(self._folders[-1].name)
                owner.extract(folder, [names.REPORT_FILE])
                qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(folder / names.REPORT_FILE)))

    def remove(self) -> None:
        while self._folders:
            self._folders.pop().cleanup()


def askForNewFolder(widget: Any, name: str) -> Path | None:
    """Return a path that is still free, in a folder that the user chooses."""
    parent = qt.QFileDialog.getExistingDirectory(widget, "Choose where to put the new folder")
    stem = names.safe_stems([name])[name]
    candidates = (Path(parent) / (f"{stem} {n}" if n > 1 else stem) for n in count(1))
    return next(one for one in candidates if not one.exists()) if parent else None


def save(panel: "Panel", owner: SceneFolder | None) -> None:
    with panel.attempt():
        if owner and (out := askForNewFolder(panel.findings.widget, owner.name)):
            owner.save(out)
            panel.running.say(f"Saved in {out}")
