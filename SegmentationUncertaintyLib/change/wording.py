"""The words of a comparison, the same in the shell, the report and the panel. Cheap to import."""

from typing import NamedTuple

from SegmentationUncertaintyLib.catalogue import study_named
from SegmentationUncertaintyLib.change.criteria import criteria_for
from SegmentationUncertaintyLib.change.summary import Change, Difference, Series, Trend
from SegmentationUncertaintyLib.results.summary import Measurement, Verdict
from SegmentationUncertaintyLib.results.wording import VERDICT_ADVICE, bounds_label, number_text, part_label

QC_ADVICE = VERDICT_ADVICE | {Verdict.REVIEW: "Check these points before using the verdicts."}
RANGE_NOTE = (
    "Ranges of change and their probabilities are not calibrated. They assume that much of a method's error "
    "repeats from scan to scan, which was checked only on simulated follow-up."
)


class VerdictRow(NamedTuple):
    structure: str
    verdict: str
    reason: str
    progression_probability: str
    response_probability: str


class ChangeRow(NamedTuple):
    quantity: str
    baseline: str
    latest: str
    from_baseline: str
    from_nadir: str


def headline(change: Change) -> str:
    if not change.headline:
        counts = {trend: sum(one.verdict == trend for one in change.response) for trend in Trend}
        return " ".join(
            f"{verdict_label(change, trend)}: {count} of {len(change.response)} structures."
            for trend, count in counts.items()
            if count
        )
    own, usual = (
        (chosen.increase_percent, chosen.decrease_percent)
        for chosen in (change.criteria, criteria_for(change.study))
    )
    guideline = study_named(change.study).follow_up.guideline if own == usual else "Own thresholds"
    verdict = verdict_label(change, change.response_of(change.headline).verdict)
    return f"{guideline}, {change.labels[change.headline].lower()}: {verdict.lower()}."


def verdict_label(change: Change, trend: Trend) -> str:
    rules = study_named(change.study).follow_up
    return {
        Trend.PROGRESSION: f"Size criterion met for {rules.growth}",
        Trend.RESPONSE: f"Size criterion met for {rules.shrinkage}",
        Trend.STABLE: "Stable in size",
        Trend.INDETERMINATE: "Indeterminate",
    }[trend]


def verdict_header(change: Change) -> VerdictRow:
    increase, decrease = change.criteria.increase_percent, change.criteria.decrease_percent
    return VerdictRow("Structure", "Verdict", "Why", f"Chance of +{increase:g}%", f"Chance of -{decrease:g}%")


def verdict_rows(change: Change) -> list[VerdictRow]:
    return [
        VerdictRow(
            change.labels[one.structure],
            verdict_label(change, one.verdict),
            one.reason,
            _chance(one.progression_probability),
            _chance(one.response_probability),
        )
        for one in change.response
    ]


CHANGE_HEADER = ChangeRow("Quantity", "Baseline", "Latest", "From baseline", "From nadir")


def change_rows(change: Change) -> list[ChangeRow]:
    by_key = {(one.structure, one.phase, one.quantity): one for one in change.measurements}
    return [
        ChangeRow(
            series_label(change, one),
            _measured(one.points[0]),
            _measured(one.points[-1]),
            _changed(by_key.get((one.structure, one.phase, f"{one.quantity}_change"))),
            _changed(by_key.get((one.structure, one.phase, f"{one.quantity}_change_from_nadir"))),
        )
        for one in change.series
    ]


def series_label(change: Change, series: Series) -> str:
    label = part_label(change.labels[series.structure], series.phase)
    return label if series.quantity == "volume" else f"{label}, {series.quantity.replace('_', ' ')}"


def time_label(change: Change) -> str:
    return "Days from baseline" if change.dates else "Scan"


def band_label(change: Change) -> str:
    """Say what the bounds of single scans are."""
    kinds = sorted({bounds_label(point) for one in change.series for point in one.points if point})
    return f"each scan's {' or '.join(kinds)}"


def criteria_note(change: Change) -> str:
    criteria = change.criteria
    sentences = [
        "Growth is judged from the nadir, the smallest earlier scan, and shrinkage from the baseline.",
        f"A verdict needs a chance of {100 * criteria.certainty:g}%.",
        f"Below {criteria.measurable_ml:g} mL nothing is measurable." if criteria.measurable_ml else "",
        study_named(change.study).follow_up.note,
    ]
    return " ".join(filter(None, sentences))


def bounds_note(change: Change) -> str:
    level = f"{100 * change.criteria.level:g}%"
    return f"In brackets: {band_label(change)}, and each change's {level} estimated range. {RANGE_NOTE}"


def _chance(probability: float | None) -> str:
    if probability is None:
        return ""
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else f"{probability:.0%}"


def _measured(one: Measurement | None) -> str:
    return (
        f"{number_text(one.value)} {one.unit} ({number_text(one.lower)} to {number_text(one.upper)})"
        if one
        else ""
    )


def _changed(one: Difference | None) -> str:
    if one is None:
        return ""
    if one.value is None:
        return "from zero"
    unit = one.unit if one.unit == "%" else f" {one.unit}"
    return f"{one.value:+z.0f}{unit} ({one.lower:+z.0f} to {one.upper:+z.0f})"
