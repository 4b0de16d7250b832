"""The current result: verdict, measurements and flags, its report and its folder."""

from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import qt

from SegmentationUncertaintyLib.results import names, wording
from SegmentationUncertaintySlicer import views
from SegmentationUncertaintySlicer.logic import SHOWN_RESULT
from SegmentationUncertaintySlicer.panel import fields, texts
from SegmentationUncertaintySlicer.result import RECORD_CLASS, RECORD_MARK, SceneResult
from SegmentationUncertaintySlicer.workspace import newWorkspace

if TYPE_CHECKING:
    from SegmentationUncertaintySlicer.panel.core import Panel

OWN_SPACE = " All is measured in the scan's own space, before its transform."


class FindingsSection:
    def __init__(self, panel: "Panel") -> None:
        self._panel = panel
        self._shown: SceneResult | None = None
        self._reports: list[TemporaryDirectory[str]] = []
        self.selector = panel.memory.keep(SHOWN_RESULT, fields.node(RECORD_CLASS, mark=RECORD_MARK))
        self.selector.onChange(self._present)
        self.verdict, self.measurements, self.basis, self.flags = (fields.richLabel() for _ in range(4))
        self.flags.connect("linkActivated(QString)", self._goToFlag)
        self.reportButton = fields.button("Open report", self._openReport, "Show the report in the browser.")
        self.saveButton = fields.button(
            "Save result…", self._save, "Write the result as computed, with its maps, to a new folder."
        )
        self._details = fields.Form()
        buttons = fields.row(self.reportButton, self.saveButton)
        for widget in (self.verdict, self.measurements, self.basis, self.flags, buttons):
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
            self.removeReports()
        if result and result is not self._shown:
            summary = result.summary
            self.verdict.text = texts.verdictText(summary)
            self.verdict.setStyleSheet(texts.bannerStyle(summary.qc.verdict))
            self.measurements.text = texts.measurementsText(summary)
            basis = wording.interval_note(summary) + (OWN_SPACE if result.setting("UnderTransform") else "")
            self.basis.text = f"<small>{fields.escaped(basis)}</small>"
            self.flags.text = texts.flagsText(summary)
            self.flags.setVisible(bool(summary.qc.flags))
        self._shown = result

    def removeReports(self) -> None:
        while self._reports:
            self._reports.pop().cleanup()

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

    def _openReport(self) -> None:
        if self._shown:
            with self._panel.attempt():
                self._reports.append(newWorkspace())
                folder = Path(self._reports[-1].name)
                self._shown.extract(folder, [names.REPORT_FILE])
                qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(folder / names.REPORT_FILE)))

    def _save(self) -> None:
        parent = qt.QFileDialog.getExistingDirectory(self.widget, "Choose where to put the result's folder")
        if parent and self._shown:
            name = self._shown.record.GetName()
            stem = names.safe_stems([name])[name]
            candidates = (Path(parent) / (f"{stem} {n}" if n > 1 else stem) for n in count(1))
            with self._panel.attempt():
                out = next(one for one in candidates if not one.exists())
                self._shown.save(out)
                self._panel.running.say(f"Saved in {out}")
