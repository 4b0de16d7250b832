"""Apply, progress, Cancel and messages, and the two other ways to a result."""

from pathlib import Path

import qt

from SegmentationUncertaintyLib.results.summary import Verdict
from SegmentationUncertaintySlicer.loading import loadResult
from SegmentationUncertaintySlicer.panel import fields
from SegmentationUncertaintySlicer.panel.state import State
from SegmentationUncertaintySlicer.panel.texts import bannerStyle

PROGRESS_STEPS = 1000


class RunningSection:
    def __init__(self, state: State) -> None:
        self._state = state
        self.applyButton = fields.button("Apply", self._apply, "Segment, measure and check the chosen scans.")
        self.applyButton.setStyleSheet(fields.MAIN_BUTTON)
        self.demoButton = fields.button(
            "Try the demo", lambda: state.start("demo"), "Analyse a phantom of known volume."
        )
        self.openButton = fields.button("Open result…", self._open, "Load a result folder.")
        self.cancelButton = fields.button("Cancel", state.cancel, "Stop the analysis.")
        self.progress = qt.QProgressBar()
        self.progress.setRange(0, PROGRESS_STEPS)
        self.progress.setAlignment(qt.Qt.AlignCenter)
        self.hint, self.message = fields.richLabel(), fields.richLabel()
        self._idle = fields.row(self.applyButton, self.demoButton, self.openButton, widest=0)
        self._busy = fields.row(self.progress, self.cancelButton)
        form = fields.Form()
        form.addWide(self._idle, self._busy, self.hint, self.message)
        self.widget = form.widget
        state.say.append(self._say)
        state.progressed.append(self._showProgress)
        state.closing.append(lambda: self._say(""))
        self._say("")

    def refresh(self) -> None:
        busy, lacking = self._state.run is not None, self._state.choice.lacking
        self._idle.setVisible(not busy)
        self._busy.setVisible(busy)
        self.applyButton.enabled = not (busy or lacking)
        self.demoButton.enabled = not busy
        self.hint.text = fields.escaped(lacking)
        self.hint.setVisible(bool(lacking) and not busy and not self._state.result)

    def _showProgress(self, fraction: float, step: str) -> None:
        self.progress.setValue(round(PROGRESS_STEPS * fraction))
        self.progress.setFormat(f"{step}: %p%")

    def _say(self, text: str, *, isError: bool = False) -> None:
        self.message.text = fields.escaped(text)
        self.message.setStyleSheet(bannerStyle(Verdict.FAIL) if isError else "")
        self.message.setVisible(bool(text))

    def _apply(self) -> None:
        choice = self._state.choice
        self._state.start(choice.study.name, **choice.arguments, **self._state.options)

    def _open(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.widget, "Open a result folder"):
            self._say("")
            with self._state.attempt():
                self._state.adopt(loadResult(Path(folder), {}, None))
