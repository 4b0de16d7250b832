"""Comparing one patient's results along time."""

import re
from functools import partial
from itertools import chain, repeat
from typing import Any, NamedTuple

from SegmentationUncertaintyLib.assess.change.criteria import criteria_for
from SegmentationUncertaintyLib.assess.quality.cutoffs import declared_cutoffs
from SegmentationUncertaintyLib.report.change import wording
from SegmentationUncertaintySlicer import cases, comparison, plots, sideBySide
from SegmentationUncertaintySlicer.comparison import SceneComparison
from SegmentationUncertaintySlicer.panel import fields, texts
from SegmentationUncertaintySlicer.panel.sheet import Content, Sheet
from SegmentationUncertaintySlicer.panel.state import State
from SegmentationUncertaintySlicer.panel.tracked import TrackedLesions
from SegmentationUncertaintySlicer.record import RECORD_CLASS
from SegmentationUncertaintySlicer.result import SceneResult
from SegmentationUncertaintySlicer.visits import visitsOf

SHOWN_COMPARISON = "comparison"
STALE = "The results or the settings have changed. Press Compare."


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
    def __init__(self, state: State) -> None:
        self._state = state
        self.shown: SceneComparison | None = None
        self._baseline = None
        self.visits: list[Visit] = []
        self._visits = fields.Form()
        self._form = fields.Form("Follow-up", collapsed=True)
        self._form.addWide(self._visits.widget)
        for _ in range(2):
            self._addVisit()
        self._criteria = fields.Form("Criteria", collapsed=True)
        self.thresholds = {}
        for option, threshold in THRESHOLDS.items():
            field = fields.optionalNumber(
                0, threshold.most, unset="Default", suffix=threshold.unit, decimals=threshold.decimals
            )
            self.thresholds[option] = state.memory.keep(f"change.{option}", field)
            self._criteria.add(option.capitalize(), field.widget, threshold.tip)
        self.cutoffs = {}
        for declared in declared_cutoffs().values():
            option, usual = declared.option.replace("-", "_"), " ".join(map("{:g}".format, declared.values))
            field = self.cutoffs[option, declared] = state.memory.keep(f"change.{option}", fields.text(usual))
            self._criteria.add("Cut-offs", field.widget, f"Of {declared.label}. Bounds around one are noted.")
            self._criteria.setShown(field.widget, False)
        self.compareButton = fields.button("Compare", self._compare, "Judge the latest against the others.")
        self.sheet = Sheet(state, "comparison")
        self.sheet.table.connect("linkActivated(QString)", lambda link: self._plot(int(link)))
        self.tracked = TrackedLesions(state)
        self._form.addWide(self.compareButton, self.sheet.widget, self.tracked.widget, self._criteria.widget)
        self.widget = self._form.widget
        state.adopted.append(self._fill)

    def refresh(self) -> None:
        if self.visits[-1].result.read():
            self._addVisit()
            # A scene that was just loaded may have a choice for it.
            self._state.memory.restore()
        chosen = self._results()
        last = max((index for index, visit in enumerate(self.visits) if visit.result.read()), default=0)
        for index, visit in enumerate(self.visits):
            self._visits.setShown(visit.widget, index <= last + 1)
        self.compareButton.enabled = len(chosen) > 1 and not self._state.run
        record = self._state.logic.getParameterNode().GetNodeReference(SHOWN_COMPARISON)
        if record is not (self.shown and self.shown.record):
            self.shown = SceneComparison(record) if record else None
        examinations = sum(
            not (result.node("original") or cases.linkOf(result)) for result in SceneResult.all()
        )
        self.widget.setVisible(examinations > 1 or bool(self.shown))
        self.sheet.setOwner(self.shown)
        with self._state.attempt():
            if chosen and chosen[0].record is not self._baseline:
                self._showDefaults(chosen[0])
            if self.shown:
                self._showComparison(self.shown, chosen)
            else:
                self.tracked.refresh(None)

    def _fill(self, result: SceneResult) -> None:
        if cases.linkOf(result):
            return
        with self._state.attempt():
            found = visitsOf(result)
            if len(found) < 2:
                return
            while len(self.visits) < len(found):
                self._addVisit()
            choices = chain(((own.record, date) for own, date in found), repeat((None, "")))
            for visit, (record, date) in zip(list(self.visits), choices, strict=False):
                visit.result.write(record)
                visit.date.write(date)
            self.widget.collapsed = self.widget.collapsed and not found[0][1]

    def _addVisit(self) -> None:
        number, keep = len(self.visits) + 1, self._state.memory.keep
        result = keep(f"change.result{number}", fields.node(RECORD_CLASS, mark=SceneResult.mark))
        date = keep(f"change.date{number}", fields.text("Date, if known"))
        self.visits.append(Visit(result, date, fields.row(result.widget, date.widget, widest=0)))
        self._visits.add(
            "Baseline" if number == 1 else f"Scan {number}",
            self.visits[-1].widget,
            "One patient's results, oldest first. Write dates as 2024-01-31, for all or for none.",
        )

    def _results(self) -> list[SceneResult]:
        return [SceneResult(record) for visit in self.visits if (record := visit.result.read())]

    def _options(self) -> dict[str, Any]:
        dates = [visit.date.read().strip() for visit in self.visits if visit.result.read()]
        return {
            "dates": [date for date in dates if date],
            **{key: re.findall(r"[^%\s]+(?<!,)", field.read()) for (key, _), field in self.cutoffs.items()},
        } | {
            option: value / THRESHOLDS[option].scale
            for option, field in self.thresholds.items()
            if (value := field.read()) is not None
        }

    def _showDefaults(self, baseline: SceneResult) -> None:
        self._baseline = baseline.record
        defaults = criteria_for(baseline.summary.study)
        for option, threshold in THRESHOLDS.items():
            value = threshold.scale * getattr(defaults, threshold.criterion)
            self.thresholds[option].widget.setSpecialValueText(f"Default: {value:g}{threshold.unit}")
        for (_, declared), field in self.cutoffs.items():
            self._criteria.setShown(
                field.widget, any(q.cutoffs == declared for q in baseline.study.quantities)
            )

    def _showComparison(self, shown: SceneComparison, chosen: list[SceneResult]) -> None:
        change = shown.change
        isFresh = (
            shown.isOf(chosen)
            and shown.setting("Options") == self._options()
            and not any(result.isStale() for result in chosen)
        )
        self.tracked.refresh(shown if isFresh else None)
        if not isFresh:
            plots.withdraw(shown.parts())
        banner, table = texts.changeHeadline(change), texts.changeText(change, withLinks=True)
        flags, notes = (texts.flagsText(shown.flags, notes=each, withLinks=False) for each in (False, True))
        basis = f"{wording.criteria_note(change)} {wording.bounds_note(change)}"
        plain = texts.plain(banner, texts.changeText(change, withLinks=False), flags)
        self.sheet.write(
            Content(banner, None, table, flags, "", notes, basis, plain), "" if isFresh else STALE
        )

    def _compare(self) -> None:
        options = self._options()

        def adopt(compared: SceneComparison) -> None:
            earlier = self.shown
            compared.remember("Options", options)
            self._state.logic.getParameterNode().SetNodeReferenceID(SHOWN_COMPARISON, compared.record.GetID())
            self.shown = compared
            if earlier:
                earlier.remove()
            self._plot(None)
            fields.reveal(self.sheet.banner, self.sheet.table)

        self._state.launch(partial(comparison.job, self._results(), options), adopt)

    def _plot(self, series: int | None) -> None:
        if self.shown:
            sideBySide.leave()
            plots.show(self.shown.chart(series))
