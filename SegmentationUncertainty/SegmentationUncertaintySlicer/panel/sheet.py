"""What a result and a comparison both show, and their ways out: a report in the browser, and a new folder."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import urlencode

import qt

from SegmentationUncertaintyLib.io.results import names
from SegmentationUncertaintyLib.io.results.summary import Verdict
from SegmentationUncertaintySlicer import cases
from SegmentationUncertaintySlicer.panel import fields, texts
from SegmentationUncertaintySlicer.panel.state import State
from SegmentationUncertaintySlicer.record import SceneFolder
from SegmentationUncertaintySlicer.workspace import newWorkspace


class Content(NamedTuple):
    """`more`, `notes` and `basis` are folded away. `plain` is for the clipboard, and `basis` is plain too."""

    banner: str
    verdict: Verdict | None
    table: str
    flags: str
    more: str
    notes: str
    basis: str
    plain: str


class Sheet:
    """The answer, then the `nextSteps`, then the details. An opened report stays as long as its owner."""

    def __init__(self, state: State, noun: str, *moreButtons: Any, nextSteps: Sequence[Any] = ()) -> None:
        self._state, self._plain = state, ""
        self._owner: SceneFolder | None = None
        self._reports: list[TemporaryDirectory[str]] = []
        self.banner, self.table, self.flags, self.more, self.notes, self.basis = (
            fields.richLabel() for _ in range(6)
        )
        self.reportButton = fields.button("Open report", self._openReport, "Show the report in the browser.")
        self.copyButton = fields.button("Copy text", self._copy, "The findings, for your own report.")
        self.saveButton = fields.button(f"Save {noun}…", self._save, "Write all its files to a new folder.")
        self._whenFresh = (
            fields.row(self.reportButton, self.copyButton),
            fields.row(self.saveButton, *moreButtons),
        )
        self.details = fields.Form("Details", collapsed=True)
        self.details.addWide(self.more, self.notes, self.basis)
        form = fields.Form()
        form.addWide(self.banner, self.table, *nextSteps, self.flags, *self._whenFresh, self.details.widget)
        self.widget = form.widget
        state.closing.append(lambda: self.setOwner(None))

    def setOwner(self, owner: SceneFolder | None) -> None:
        while self._reports and owner is not self._owner:
            self._reports.pop().cleanup()
        self._owner = owner
        self.widget.setVisible(bool(owner))

    def write(self, content: Content, stale: str) -> None:
        """`stale` says why the numbers are out of date, if they are."""
        self.banner.text = f"<b>OUT OF DATE</b>&nbsp; {stale}" if stale else content.banner
        self.banner.setStyleSheet(texts.bannerStyle(Verdict.REVIEW if stale else content.verdict))
        self.basis.text, self._plain = texts.small(content.basis), content.plain
        for label, text in zip(
            (self.table, self.flags, self.more, self.notes),
            (content.table, content.flags, content.more, content.notes),
            strict=True,
        ):
            label.text = text
            label.setVisible(bool(text))
        for table in (self.table, self.more):
            table.setStyleSheet(texts.STALE_STYLE if stale else "")
        for widget in self._whenFresh:
            widget.setVisible(not stale)

    def _copy(self) -> None:
        qt.QApplication.clipboard().setText(self._plain)

    def _openReport(self) -> None:
        if not self._owner:
            return
        with self._state.attempt():
            if link := cases.linkOf(self._owner):
                # Its place in the cohort gives it a name, and a way back.
                folder = link.entry().result
                origin = urlencode({"case": link.case, "depth": len(folder.relative_to(link.cohort).parts)})
            else:
                self._reports.append(newWorkspace())
                folder, origin = Path(self._reports[-1].name), ""
                self._owner.extract(folder, [names.REPORT_FILE])
            address = (folder / names.REPORT_FILE).as_uri() + f"#{origin}" * bool(origin)
            qt.QDesktopServices.openUrl(qt.QUrl(address))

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
