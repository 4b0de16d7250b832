"""What a result and a comparison both show, and their ways out: a report in the browser, and a new folder."""

from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import qt

from SegmentationUncertaintyLib.io.results import names
from SegmentationUncertaintyLib.io.results.summary import Verdict
from SegmentationUncertaintySlicer.panel import fields, texts
from SegmentationUncertaintySlicer.panel.state import State
from SegmentationUncertaintySlicer.record import SceneFolder
from SegmentationUncertaintySlicer.workspace import newWorkspace


class Sheet:
    """An opened report stays until another owner is set."""

    def __init__(
        self, state: State, noun: str, *moreButtons: Any, whenStale: Any = None, nextStep: Any = None
    ) -> None:
        self._state = state
        self._owner: SceneFolder | None = None
        self._reports: list[TemporaryDirectory[str]] = []
        self.banner, self.table, self.basis, self.flags = (fields.richLabel() for _ in range(4))
        self.reportButton = fields.button("Open report", self._openReport, "Show the report in the browser.")
        self.saveButton = fields.button(f"Save {noun}…", self._save, "Write all its files to a new folder.")
        self._whenFresh = fields.row(self.reportButton, self.saveButton, *moreButtons)
        form = fields.Form()
        form.addWide(*filter(None, (self.banner, whenStale, self.table, nextStep, self.flags, self.basis)))
        form.addWide(self._whenFresh)
        self.widget = form.widget
        state.closing.append(lambda: self.setOwner(None))

    def setOwner(self, owner: SceneFolder | None) -> None:
        while self._reports and owner is not self._owner:
            self._reports.pop().cleanup()
        self._owner = owner
        self.widget.setVisible(bool(owner))

    def write(
        self, banner: str, verdict: Verdict | None, table: str, basis: str, flags: str, stale: str
    ) -> None:
        """`stale` says why the numbers are out of date, if they are."""
        self.banner.text = f"<b>OUT OF DATE</b>&nbsp; {stale}" if stale else banner
        self.banner.setStyleSheet(texts.bannerStyle(Verdict.REVIEW if stale else verdict))
        self.table.text, self.basis.text, self.flags.text = table, texts.small(basis), flags
        self.table.setStyleSheet(texts.STALE_STYLE if stale else "")
        self.flags.setVisible(bool(flags))
        self._whenFresh.setVisible(not stale)

    def _openReport(self) -> None:
        if self._owner:
            with self._state.attempt():
                self._reports.append(newWorkspace())
                folder = Path(self._reports[-1].name)
                self._owner.extract(folder, [names.REPORT_FILE])
                qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(folder / names.REPORT_FILE)))

    def _save(self) -> None:
        with self._state.attempt():
            if self._owner and (out := askForNewFolder(self.widget, self._owner.name)):
                self._owner.save(out)
                self._state.say(f"Saved in {out}")


def askForNewFolder(widget: Any, name: str) -> Path | None:
    """Return a path that is still free, in a folder that the user chooses."""
    parent = qt.QFileDialog.getExistingDirectory(widget, "Choose where to put the new folder")
    stem = names.safe_stems([name])[name]
    candidates = (Path(parent) / (f"{stem} {n}" if n > 1 else stem) for n in count(1))
    return next(path for path in candidates if not path.exists()) if parent else None
