"""The current result: verdict, measurements and flags, whether edits have outdated them, and the ways out."""

from functools import partial
from typing import TYPE_CHECKING

import qt
import slicer

from SegmentationUncertaintyLib.results import wording
from SegmentationUncertaintyLib.results.summary import Verdict
from SegmentationUncertaintySlicer import correction, export, views
from SegmentationUncertaintySlicer.logic import SHOWN_RESULT
from SegmentationUncertaintySlicer.panel import fields, outputs, texts
from SegmentationUncertaintySlicer.record import RECORD_CLASS
from SegmentationUncertaintySlicer.result import SceneResult

if TYPE_CHECKING:
    from SegmentationUncertaintySlicer.panel.core import Panel

OWN_SPACE = " All is measured in the scan's own space, before its transform."
STALE = "<b>OUT OF DATE</b>&nbsp; The segmentation was edited. Press Update to measure it again."


class FindingsSection:
    def __init__(self, panel: "Panel") -> None:
        self._panel = panel
        self._shown: SceneResult | None = None
        self.selector = panel.memory.keep(SHOWN_RESULT, fields.node(RECORD_CLASS, mark=SceneResult.mark))
        self.selector.onChange(self._present)
        self.verdict, self.measurements, self.basis, self.flags = (fields.richLabel() for _ in range(4))
        self.flags.connect("linkActivated(QString)", self._goToFlag)
        self.updateButton = fields.button("Update", self._update, "Measure again, with your edits as given.")
        self.updateButton.setStyleSheet(fields.MAIN_BUTTON)
        self.discardButton = fields.button("Discard edits…", self._discard, "Go back to what was measured.")
        self.reportButton = fields.button(
            "Open report", lambda: panel.reports.open(self._shown), "Show the report in the browser."
        )
        self.saveButton = fields.button(
            "Save result…",
            lambda: outputs.save(panel, self._shown),
            "Write it, with its maps, to a new folder.",
        )
        self.exportButton = fields.button(
            "Export DICOM…", self._export, "Write DICOM SEG and a structured report, under the source study."
        )
        self._whenStale = fields.row(self.updateButton, self.discardButton, widest=0)
        self._whenFresh = fields.row(self.reportButton, self.saveButton, self.exportButton)
        self._details = fields.Form()
        for widget in (
            self.verdict,
            self._whenStale,
            self.measurements,
            self.basis,
            self.flags,
            self._whenFresh,
        ):
            self._details.addWide(widget)
        form = fields.Form("Result")
        form.addWide(self.selector.widget)
        form.addWide(self._details.widget)
        self.widget = form.widget

    def refresh(self) -> None:
        result = self._panel.result
        self.widget.setVisible(bool(SceneResult.all()))
        self._details.widget.setVisible(bool(result))
        if result is not self._shown:
            self._panel.reports.remove()
        self._shown = result
        if not result:
            return
        summary, isStale = result.summary, result.isStale()
        self.verdict.text = STALE if isStale else texts.verdictText(summary)
        self.verdict.setStyleSheet(texts.bannerStyle(Verdict.REVIEW if isStale else summary.qc.verdict))
        self.measurements.text = texts.measurementsText(summary)
        self.measurements.setStyleSheet(texts.STALE_STYLE if isStale else "")
        basis = wording.interval_note(summary) + (OWN_SPACE if result.setting("UnderTransform") else "")
        self.basis.text = texts.small(basis)
        self.flags.text = texts.flagsText(summary.qc.flags)
        self.flags.setVisible(bool(summary.qc.flags))
        self._whenStale.setVisible(isStale)
        self._whenStale.enabled = self.exportButton.enabled = not self._panel.run
        self._whenFresh.setVisible(not isStale)

    def _present(self) -> None:
        if self._panel.memory.paused:
            return
        if self._shown:
            views.present(self._shown)
        else:
            views.hideAll()
        self._panel.refresh()

    def _goToFlag(self, link: str) -> None:
        if self._shown:
            views.goToFlag(self._shown, self._shown.summary.qc.flags[int(link)])
            self._panel.refresh()

    def _update(self) -> None:
        panel, earlier = self._panel, self._shown
        if not earlier:
            return
        options = {
            "calibration": panel.advanced.fields["calibration"].read(),
            "note": panel.worklist.note.read(),
        }
        visits, phase = panel.followUp.visitsOf(earlier), views.shownPhase(earlier)

        def goOn(updated: SceneResult) -> None:
            """The views stay where the user was working."""
            views.show(updated, phase)
            panel.logic.select(updated)
            panel.worklist.reread()
            panel.memory.restore()
            for visit in visits:
                visit.write(updated.record)

        panel.launch(partial(correction.job, earlier, options), goOn)

    def _discard(self) -> None:
        if self._shown and slicer.util.confirmOkCancelDisplay("Discard all edits since the last update?"):
            with self._panel.attempt():
                correction.discard(self._shown)
            self._panel.refresh()

    def _export(self) -> None:
        result, sources = self._shown, []
        if not result:
            return
        if not export.knownSeries(result):
            if not slicer.util.confirmOkCancelDisplay(export.NO_SOURCE):
                return
            sources = [qt.QFileDialog.getExistingDirectory(self.widget, "Choose the source's DICOM folder")]
        if all(sources) and (out := outputs.askForNewFolder(self.widget, f"{result.name} DICOM")):
            self._panel.launch(partial(export.job, result, out, sources), self._panel.running.say, ["dicom"])
