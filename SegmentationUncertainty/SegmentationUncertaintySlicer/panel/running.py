"""Apply, progress, Cancel and messages, and the two other ways to a result."""

from functools import partial
from pathlib import Path

import qt

from SegmentationUncertaintyLib.core.catalogue import studies
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.input_files import input_of
from SegmentationUncertaintyLib.io.results.summary import Verdict
from SegmentationUncertaintySlicer.examinations import describe
from SegmentationUncertaintySlicer.loading import openFolder
from SegmentationUncertaintySlicer.panel import fields
from SegmentationUncertaintySlicer.panel.state import State, installWithConsent
from SegmentationUncertaintySlicer.panel.texts import bannerStyle

PROGRESS_STEPS = 100


class RunningSection:
    """Its `widget` tells of the run, and `start` has the buttons that begin one."""

    def __init__(self, state: State) -> None:
        self._state, self._shown = state, (0, "")
        self.applyButton = fields.button("Apply", self._apply, "Segment, measure and check the chosen scans.")
        self.applyButton.setStyleSheet(fields.MAIN_BUTTON)
        self.demoButtons = {
            name: fields.button(
                f"Demo: {study.label.lower()}",
                partial(state.start, "demo", study=name),
                "Analyse a phantom of known volume.",
            )
            for name, study in studies().items()
            if type(study).phantom is not Study.phantom
        }
        self.installButton = fields.button("Install packages…", self._install, "Lists them, and asks first.")
        self.openButton = fields.button("Open result…", self._open, "Load a result folder.")
        self.cancelButton = fields.button("Cancel", state.cancel, "Stop the analysis.")
        self.progress = qt.QProgressBar()
        self.progress.setRange(0, PROGRESS_STEPS)
        self.progress.setAlignment(qt.Qt.AlignCenter)
        self.hint, self.message = fields.richLabel(), fields.richLabel()
        self._idle = fields.row(*self.demoButtons.values(), self.openButton)
        self._busy = fields.row(self.progress, self.cancelButton)
        status, start = fields.Form(), fields.Form()
        status.addWide(self._busy, self.message, self.installButton)
        start.addWide(self.hint, self.applyButton, self._idle)
        self.widget, self.start = status.widget, start.widget
        state.say.append(self._say)
        state.progressed.append(self._showProgress)
        state.adopted.append(lambda _: self._say(""))
        state.closing.append(lambda: self._say(""))
        self._say("")

    def refresh(self) -> None:
        busy, (study, arguments, lacking, _) = self._state.run is not None, self._state.choice
        self.start.setVisible(not busy)
        if busy and self._busy.isHidden():
            fields.reveal(self.widget)
        self._busy.setVisible(busy)
        self.applyButton.enabled = not (busy or lacking)
        self._idle.enabled = not busy
        self._scans = describe(
            given for role, given in arguments.items() if given and input_of(role) in study.all_inputs
        )
        self.hint.text = (
            fields.escaped(lacking) or f"Apply will analyse <b>{fields.escaped(self._scans)}</b>."
        )

    def _showProgress(self, fraction: float, step: str) -> None:
        # Each change is painted at once.
        if (value := round(PROGRESS_STEPS * fraction), step) != self._shown:
            self._shown = value, step
            self.progress.setValue(value)
            self.progress.setFormat(f"{step}: %p%")

    def _say(self, text: str, *, isError: bool = False, offersInstall: bool = False) -> None:
        self.message.text = fields.escaped(text)
        self.message.setStyleSheet(bannerStyle(Verdict.FAIL) if isError else "")
        self.message.setVisible(bool(text))
        self.installButton.setVisible(offersInstall)
        if isError:
            fields.reveal(self.widget)

    def _apply(self) -> None:
        choice = self._state.choice
        options = self._state.options | {"calibration": self._state.calibrationOf(choice.study)}
        self._state.start(choice.study.name, **choice.arguments, **options)
        if self._state.run:
            self._say(f"Analysing {self._scans}.")
            self._state.applied()

    def _install(self) -> None:
        with self._state.attempt():
            installWithConsent()
            self._say("")
        self._state.refresh()

    def _open(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.widget, "Open a result folder"):
            self._say("")
            with self._state.attempt():
                installWithConsent()
                self._state.adopt(openFolder(Path(folder)))
