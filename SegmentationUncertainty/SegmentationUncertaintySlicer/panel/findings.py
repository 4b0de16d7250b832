"""The current result: verdict, measurements and flags, whether edits have outdated them, and the ways out."""

from collections.abc import Sequence
from functools import partial

import qt
import slicer

from SegmentationUncertaintyLib.report import wording
from SegmentationUncertaintySlicer import correction, export, views
from SegmentationUncertaintySlicer.examinations import describe
from SegmentationUncertaintySlicer.logic import SHOWN_RESULT
from SegmentationUncertaintySlicer.panel import fields, texts
from SegmentationUncertaintySlicer.panel.asking import Asking
from SegmentationUncertaintySlicer.panel.checking import Checking
from SegmentationUncertaintySlicer.panel.sheet import Content, Sheet, askForNewFolder
from SegmentationUncertaintySlicer.panel.state import State
from SegmentationUncertaintySlicer.record import RECORD_CLASS
from SegmentationUncertaintySlicer.result import SceneResult

OWN_SPACE = " All is measured in the scan's own space, before its transform."
STALE = "The segmentation was edited. Press Update to measure it again."


class FindingsSection:
    def __init__(self, state: State) -> None:
        self._state = state
        self.selector = state.memory.keep(SHOWN_RESULT, fields.node(RECORD_CLASS, mark=SceneResult.mark))
        self.selector.onChange(self._present)
        self.updateButton = fields.button("Update", self.update, "Measure again, with your edits as given.")
        self.updateButton.setStyleSheet(fields.MAIN_BUTTON)
        self.discardButton = fields.button("Discard edits…", self._discard, "Go back to what was measured.")
        self.exportButton = fields.button(
            "Export DICOM…", self._export, "Write DICOM SEG and a structured report, under the source study."
        )
        self._whenStale = fields.row(self.updateButton, self.discardButton, widest=0)
        self.asking = Asking(state, self.update)
        self.checking = Checking(state, self.update)
        steps = (self._whenStale, self.checking.offer, self.asking.widget)
        self.sheet = Sheet(state, "result", self.exportButton, nextSteps=steps)
        for label in (self.sheet.flags, self.sheet.notes):
            label.connect("linkActivated(QString)", self._goToFlag)
        form = fields.Form()
        self.scans = fields.richLabel()
        form.add("Result", self.selector.widget)
        form.addWide(self.scans, self.checking.widget, self.sheet.widget)
        self.widget = form.widget

    def refresh(self) -> None:
        result = self._state.result
        self.widget.setVisible(bool(SceneResult.all()))
        self.sheet.setOwner(result)
        scans = (result.setting("From") or describe(result.scans())) if result else ""
        self.scans.text = f"<small>From <b>{fields.escaped(scans)}</b>.</small>"
        self.scans.setVisible(bool(scans))
        self.checking.refresh(result)
        isStale = bool(result and result.isStale())
        isAsking = result and not isStale and self.checking.step is None
        self.asking.refresh(result.summary.questions if result and isAsking else [])
        if not result:
            return
        self.sheet.write(_content(result), STALE * isStale)
        self.sheet.widget.setVisible(self.checking.step is None)
        self._whenStale.setVisible(isStale)
        self._whenStale.enabled = self.exportButton.enabled = not self._state.run

    def _present(self) -> None:
        if self._state.memory.paused:
            return
        if self._state.result:
            self._state.say("")
            views.present(self._state.result)
        else:
            views.hideAll()
        self._state.refresh()

    def _goToFlag(self, link: str) -> None:
        if result := self._state.result:
            views.goToFlag(result, result.summary.qc.flags[int(link)])
            self._state.refresh()

    def update(self, answers: dict[str, bool] | None = None, checked: Sequence[str] = ()) -> None:
        state, earlier = self._state, self._state.result
        if not earlier:
            return
        options = {
            "calibration": state.calibrationOf(earlier.study),
            "note": state.note,
            "answers": answers,
            "checked": checked,
        }
        keys, phase = state.memory.keysOf(earlier.record), views.shownPhase(earlier)

        def goOn(updated: SceneResult) -> None:
            """The new result takes the old one's places. After an edit, the views stay where they were."""
            if checked:
                updated.remember("Phase", phase)
                views.present(updated)
            else:
                views.show(updated, phase)
            fields.reveal(self.selector.widget, self.checking.offer)
            for key in keys:
                state.logic.getParameterNode().SetNodeReferenceID(key, updated.record.GetID())
            state.updated()
            state.memory.restore()

        state.launch(partial(correction.job, earlier, options), goOn)

    def _discard(self) -> None:
        result = self._state.result
        if result and slicer.util.confirmOkCancelDisplay("Discard all edits since the last update?"):
            with self._state.attempt():
                correction.discard(result)
            self._state.refresh()

    def _export(self) -> None:
        result, sources = self._state.result, []
        if not result:
            return
        if not export.knownSeries(result):
            if not slicer.util.confirmOkCancelDisplay(export.NO_SOURCE):
                return
            sources = [qt.QFileDialog.getExistingDirectory(self.widget, "Choose the source's DICOM folder")]
        if all(sources) and (out := askForNewFolder(self.widget, f"{result.name} DICOM")):
            self._state.launch(partial(export.job, result, out, sources), self._state.say, ["dicom"])


def _content(result: SceneResult) -> Content:
    summary = result.summary
    first = wording.key_measurements(summary)
    isAll = len(first) == len(summary.measurements) and not summary.before_checks
    return Content(
        banner=texts.verdictText(summary),
        verdict=summary.qc.verdict,
        table=texts.measurementsText(summary, first, result.colors, notes=1),
        flags=texts.flagsText(summary.qc.flags, notes=False),
        more="" if isAll else texts.measurementsText(summary, summary.measurements, result.colors),
        notes=texts.flagsText(summary.qc.flags, notes=True),
        basis=f"{wording.table_note(summary)}{OWN_SPACE * bool(result.setting('UnderTransform'))} "
        + wording.risk_note(summary),
        plain=wording.findings_text(summary),
    )
