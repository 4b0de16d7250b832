"""Apply, progress, Cancel and messages, and the two other ways to a result."""

from pathlib import Path
from typing import TYPE_CHECKING

import qt

from SegmentationUncertaintyLib.results.summary import Verdict
from SegmentationUncertaintySlicer.loading import loadResult
from SegmentationUncertaintySlicer.panel import fields
from SegmentationUncertaintySlicer.panel.texts import bannerStyle

if TYPE_CHECKING:
    from SegmentationUncertaintySlicer.panel.core import Panel

PROGRESS_STEPS = 1000


class RunningSection:
    def __init__(self, panel: "Panel") -> None:
        self._panel = panel
        self.applyButton = fields.button("Apply", self._apply, "Segment, measure and check the chosen scans.")
        self.applyButton.setStyleSheet(fields.MAIN_BUTTON)
        self.demoButton = fields.button(
            "Try the demo", lambda: panel.start("demo"), "Analyse a brain phantom of known volume."
        )
        self.openButton = fields.button("Open result…", self._open, "Load a result folder.")
        self.cancelButton = fields.button("Cancel", panel.cancel, "Stop the analysis.")
        self.progress = qt.QProgressBar()
        self.progress.setRange(0, PROGRESS_STEPS)
        self.progress.setAlignment(qt.Qt.AlignCenter)
        self.hint, self.message = fields.richLabel(), fields.richLabel()
        self._idle = fields.row(self.applyButton, self.demoButton, self.openButton, widest=0)
        self._busy = fields.row(self.progress, self.cancelButton)
        form = fields.Form()
        for widget in (self._idle, self._busy, self.hint, self.message):
            form.addWide(widget)
        self.widget = form.widget
        self.say("")

    def refresh(self) -> None:
        busy, lacking = self._panel.run is not None, self._panel.scans.current.whatIsLacking()
        self._idle.setVisible(not busy)
        self._busy.setVisible(busy)
        self.applyButton.enabled = not (busy or lacking)
        self.demoButton.enabled = not busy
        self.hint.text = fields.escaped(lacking or "")
        self.hint.setVisible(bool(lacking) and not busy and not self._panel.result)

    def showProgress(self, fraction: float, step: str) -> None:
        self.progress.setValue(round(PROGRESS_STEPS * fraction))
        self.progress.setFormat(f"{step}: %p%")

    def say(self, text: str, *, isError: bool = False) -> None:
        self.message.text = fields.escaped(text)
        self.message.setStyleSheet(bannerStyle(Verdict.FAIL) if isError else "")
        self.message.setVisible(bool(text))

    def _apply(self) -> None:
        scans = self._panel.scans
        self._panel.start(scans.study.read(), **scans.arguments(), **self._panel.advanced.arguments())

    def _open(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.widget, "Open a result folder"):
            self.say("")
            with self._panel.attempt():
                self._panel.adopt(loadResult(Path(folder), {}, None))
