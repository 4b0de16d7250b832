"""Comparing one patient's results along time."""

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import slicer

from SegmentationUncertaintyLib.catalogue import CARDIAC
from SegmentationUncertaintyLib.change import wording
from SegmentationUncertaintyLib.change.criteria import criteria_for
from SegmentationUncertaintyLib.results.summary import Verdict
from SegmentationUncertaintySlicer import cases, comparison
from SegmentationUncertaintySlicer.comparison import SceneComparison
from SegmentationUncertaintySlicer.panel import fields, outputs, texts
from SegmentationUncertaintySlicer.record import RECORD_CLASS
from SegmentationUncertaintySlicer.result import SceneResult

if TYPE_CHECKING:
    from SegmentationUncertaintySlicer.panel.core import Panel

SHOWN_COMPARISON = "comparison"
STALE = "<b>OUT OF DATE</b>&nbsp; The results or the settings have changed. Press Compare."


class Threshold(NamedTuple):
    """`criterion` is the field of `Criteria`, and `scale` what is shown for 1 of the option."""

    criterion: str
    most: int
    unit: str
    tip: str
    scale: int = 1
    decimals: int = 0


THRESHOLDS = {
    "increase": Threshold("increase_percent", 999, "%", "The growth from the nadir that counts."),
    "decrease": Threshold("decrease_percent", 99, "%", "The shrinkage from the baseline that counts."),
    "measurable": Threshold("measurable_ml", 999, " mL", "The smallest volume that counts.", decimals=2),
    "certainty": Threshold("certainty", 99, "%", "The chance that a verdict needs.", scale=100),
}


class Visit(NamedTuple):
    result: fields.Field
    date: fields.Field
    widget: Any


class FollowUpSection:
    def __init__(self, panel: "Panel") -> None:
        self._panel = panel
        self.shown: SceneComparison | None = None
        self._baseline = None
        self.visits: list[Visit] = []
        self._visits, self._details = fields.Form(), fields.Form()
        self._form = fields.Form("Follow-up", collapsed=True)
        self._form.addWide(self._visits.widget)
        for _ in range(2):
            self._addVisit()
        self.thresholds = {}
        for option, one in THRESHOLDS.items():
            field = fields.optionalNumber(
                0, one.most, unset="Default", suffix=one.unit, decimals=one.decimals
            )
            self.thresholds[option] = panel.memory.keep(f"change.{option}", field)
            self._form.add(option.capitalize(), field.widget, one.tip)
        self.cutoffs = panel.memory.keep("change.ef_cutoffs", fields.text("35 40 50"))
        self._form.add("EF cut-offs", self.cutoffs.widget, "In per cent. Bounds that straddle one are noted.")
        self._form.setShown(self.cutoffs.widget, False)
        self.compareButton = fields.button("Compare", self._compare, "Judge the latest against the others.")
        self.headline, self.verdicts, self.basis, self.flags = (fields.richLabel() for _ in range(4))
        self.verdicts.connect("linkActivated(QString)", lambda link: self._plot(int(link)))
        self.reportButton = fields.button(
            "Open report", lambda: panel.reports.open(self.shown), "Show the comparison in the browser."
        )
        self.saveButton = fields.button(
            "Save comparison…", lambda: outputs.save(panel, self.shown), "Write it to a new folder."
        )
        self._whenFresh = fields.row(self.reportButton, self.saveButton)
        for widget in (self.headline, self.verdicts, self.basis, self.flags, self._whenFresh):
            self._details.addWide(widget)
        self._form.addWide(self.compareButton)
        self._form.addWide(self._details.widget)
        self.widget = self._form.widget

    def visitsOf(self, result: SceneResult) -> list[fields.Field]:
        return [one.result for one in self.visits if one.result.read() is result.record]

    def refresh(self) -> None:
        if self.visits[-1].result.read():
            self._addVisit()
            # A scene that was just loaded may have a choice for it.
            self._panel.memory.restore()
        chosen = self._results()
        last = max((index for index, one in enumerate(self.visits) if one.result.read()), default=0)
        for index, visit in enumerate(self.visits):
            self._visits.setShown(visit.widget, index <= last + 1)
        self.compareButton.enabled = len(chosen) > 1 and not self._panel.run
        record = self._panel.logic.getParameterNode().GetNodeReference(SHOWN_COMPARISON)
        if record is not (self.shown and self.shown.record):
            self.shown = SceneComparison(record) if record else None
        examinations = [one for one in SceneResult.all() if not (one.node("original") or cases.linkOf(one))]
        self.widget.setVisible(len(examinations) > 1 or bool(self.shown))
        self._details.widget.setVisible(bool(self.shown))
        with self._panel.attempt():
            if chosen and chosen[0].record is not self._baseline:
                self._showDefaults(chosen[0])
            if self.shown:
                self._showComparison(self.shown, chosen)

    def _addVisit(self) -> None:
        number, keep = len(self.visits) + 1, self._panel.memory.keep
        result = keep(f"change.result{number}", fields.node(RECORD_CLASS, mark=SceneResult.mark))
        date = keep(f"change.date{number}", fields.text("Date, if known"))
        self.visits.append(Visit(result, date, fields.row(result.widget, date.widget, widest=0)))
        self._visits.add(
            "Baseline" if number == 1 else f"Scan {number}",
            self.visits[-1].widget,
            "One patient's results, oldest first. Write dates as 2024-01-31, for all or for none.",
        )

    def _results(self) -> list[SceneResult]:
        return [SceneResult(record) for one in self.visits if (record := one.result.read())]

    def _options(self) -> dict[str, Any]:
        dates = [one.date.read().strip() for one in self.visits if one.result.read()]
        return {
            "dates": [date for date in dates if date],
            "ef_cutoffs": self.cutoffs.read().replace("%", " ").replace(", ", " ").split(),
        } | {
            option: value / THRESHOLDS[option].scale
            for option, field in self.thresholds.items()
            if (value := field.read()) is not None
        }

    def _showDefaults(self, baseline: SceneResult) -> None:
        self._baseline = baseline.record
        defaults = criteria_for(baseline.summary.study)
        for option, one in THRESHOLDS.items():
            value = one.scale * getattr(defaults, one.criterion)
            self.thresholds[option].widget.setSpecialValueText(f"Default: {value:g}{one.unit}")
        self._form.setShown(self.cutoffs.widget, baseline.summary.study == CARDIAC.name)

    def _showComparison(self, shown: SceneComparison, chosen: list[SceneResult]) -> None:
        change = shown.change
        isFresh = (
            shown.isOf(chosen)
            and shown.setting("Options") == self._options()
            and not any(one.isStale() for one in chosen)
        )
        self.headline.text = texts.changeHeadline(change) if isFresh else STALE
        self.headline.setStyleSheet(texts.bannerStyle(None if isFresh else Verdict.REVIEW))
        self.verdicts.text = texts.changeText(change)
        self.verdicts.setStyleSheet("" if isFresh else texts.STALE_STYLE)
        self.basis.text = texts.small(f"{wording.criteria_note(change)} {wording.bounds_note(change)}")
        self.flags.text = texts.flagsText(change.qc.flags, withLinks=False)
        self.flags.setVisible(bool(change.qc.flags))
        self._whenFresh.setVisible(isFresh)

    def _compare(self) -> None:
        options = self._options()

        def adopt(compared: SceneComparison) -> None:
            earlier = self.shown
            compared.remember("Options", options)
            self._panel.logic.getParameterNode().SetNodeReferenceID(SHOWN_COMPARISON, compared.record.GetID())
            self.shown = compared
            if earlier:
                earlier.remove()
            self._plot(None)

        self._panel.launch(partial(comparison.job, self._results(), options), adopt)

    def _plot(self, series: int | None) -> None:
        if self.shown:
            slicer.modules.plots.logic().ShowChartInLayout(self.shown.chart(series))
