"""The words of a comparison, the same in the shell, the report and the panel. Cheap to import."""

from typing import NamedTuple

from SegmentationUncertaintyLib.assess.change.criteria import criteria_for
from SegmentationUncertaintyLib.assess.change.summary import (
    Change,
    Difference,
    Response,
    Status,
    Task,
    TimeCourse,
    TrackedLesion,
    Trend,
)
from SegmentationUncertaintyLib.core.catalogue import part_label, study_named
from SegmentationUncertaintyLib.io.results.lesions import MEASURABLE_MM, MEASURABLE_SLICES, Bounds, place_text
from SegmentationUncertaintyLib.io.results.summary import Measurement, Verdict, bounds_label
from SegmentationUncertaintyLib.report.lesion_wording import chance_text
from SegmentationUncertaintyLib.report.wording import number_text

QC_ADVICE = {
    Verdict.PASS: "No check found a problem.",
    Verdict.REVIEW: "Check these points before using the verdicts.",
    Verdict.FAIL: "Do not use these numbers as they are.",
}
RANGE_NOTE = (
    "Ranges of change and their probabilities are not calibrated. They assume that much of a method's error "
    "repeats from scan to scan."
)
NOT_ALIGNED = "These scans are only centred on each other, so their slices may not correspond."
GROWTH_COLOR, SHRINKAGE_COLOR = (0.95, 0.35, 0.1), (0.1, 0.6, 1.0)
MAP_SHOWN_FROM = 0.25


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


class LesionRow(NamedTuple):
    id: str
    structure: str
    place: str
    status: str
    earlier: str
    latest: str
    change: str


LESION_HEADER = LesionRow("No.", "Structure", "Where", "Status", "Before", "Latest", "Volume change")


def headline(change: Change) -> str:
    if not change.headline:
        counts = {trend: sum(each.verdict == trend for each in change.response) for trend in Trend}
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
    response = change.response_of(change.headline)
    sentences = [
        f"{guideline}, {change.labels[change.headline].lower()}:",
        f"{verdict_label(change, response.verdict).lower()}.",
        _new_lesions(change),
        explanation(response) if response.verdict == Trend.INDETERMINATE else "",
    ]
    return " ".join(filter(None, sentences))


def _new_lesions(change: Change) -> str:
    """Count those of the headline's structure, and say by which rule they are measurable."""
    new = [own for own in change.lesions if own.status == Status.NEW and own.structure == change.headline]
    least_ml = change.criteria.measurable_ml
    rule = f"{least_ml:g} mL"
    if least_ml == criteria_for(change.study).measurable_ml:
        rule = f"{MEASURABLE_MM:g} × {MEASURABLE_MM:g} mm on {MEASURABLE_SLICES} slices"
    measurable = sum(own.measurable for own in new) or "none"
    return f"{len(new)} new lesion{'s' * (len(new) > 1)}, {measurable} measurable ({rule})." if new else ""


def explanation(response: Response) -> str:
    """Give the reason, and what would settle the verdict."""

    def text(task: Task) -> str:
        if not task.lesion:
            return f"check slices {', '.join(task.slices)} of scan {task.scan + 1}"
        lesion = f"lesion {task.lesion} of scan {task.scan + 1}"
        return f"reject {lesion} if it is false" if task.too_small else f"accept or reject {lesion}"

    tasks = list(map(text, response.to_settle))
    return f"{response.reason} To settle it, {'; '.join(tasks)}." if tasks else response.reason


def diameter_note(change: Change) -> str:
    """Give the verdict by diameters, with its rule and its lesions."""
    if not (response := change.by_diameters):
        return ""
    text = f"By diameters: {verdict_label(change, response.verdict).lower()}. {response.reason}"
    if not response.products_mm2:
        return text
    criteria = change.criteria
    sums = " and then ".join("unknown" if area is None else f"{area:.0f}" for area in response.products_mm2)
    named = [f"no. {number} (target)" for number in response.targets]
    named += [f"no. {number} (non-target, progressed)" for number in response.non_targets]
    return (
        f"{text} The products of the axes of {', '.join(named)} sum to {sums} mm², a change of "
        f"{_percent(response.change_percent)} from the baseline. The thresholds are "
        f"+{criteria.diameter_increase_percent:g}% and -{criteria.diameter_decrease_percent:g}%."
    )


def lesion_row(change: Change, lesion: TrackedLesion) -> LesionRow:
    def size(volume_ml: float, axes_mm: list[float] | None) -> str:
        return f"{number_text(volume_ml)} mL, {axes_mm[0]:.0f} × {axes_mm[1]:.0f} mm" if axes_mm else "none"

    status = str(lesion.status)
    if lesion.may_be_new(change.criteria):
        status = (
            f"{'new' if lesion.status == Status.NEW else 'may be new'}, {chance_text(lesion.new_probability)}"
        )
    is_candidate = lesion.volume_if_real_ml and not lesion.latest_ml
    return LesionRow(
        str(lesion.id),
        change.labels[lesion.structure]
        + f" in {lesion.within}" * bool(lesion.within)
        + ", target" * lesion.target,
        place_text(lesion.side, lesion.lobe, lesion.position_lps_mm),
        status + f" since scan {lesion.since + 1}" * (lesion.since != change.baseline),
        size(lesion.earlier_ml, lesion.earlier_axes_mm),
        f"{lesion.volume_if_real_ml:.2f} mL if real"
        if is_candidate
        else size(lesion.latest_ml, lesion.latest_axes_mm),
        _percent(lesion.change_percent),
    )


def lesion_rows(change: Change, lesions: list[TrackedLesion] | None = None) -> list[LesionRow]:
    return [lesion_row(change, lesion) for lesion in lesions or change.lesions]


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
            change.labels[each.structure],
            verdict_label(change, each.verdict),
            each.reason,
            chance_text(each.progression_probability),
            chance_text(each.response_probability),
        )
        for each in change.response
    ]


CHANGE_HEADER = ChangeRow("Quantity", "Baseline", "Latest", "From baseline", "From nadir")


def change_rows(change: Change) -> list[ChangeRow]:
    by_key = {(each.structure, each.phase, each.quantity): each for each in change.measurements}
    return [
        ChangeRow(
            series_label(change, each),
            _measured(each.points[change.baseline]),
            _measured(each.points[-1]),
            _changed(by_key.get((each.structure, each.phase, f"{each.quantity}_change"))),
            _changed(by_key.get((each.structure, each.phase, f"{each.quantity}_change_from_nadir"))),
        )
        for each in change.series
    ]


def scan_label(change: Change, scan: int) -> str:
    """Name a scan, from 0."""
    return f"Scan {scan + 1}" + (f" ({change.dates[scan]})" if change.dates else "")


def span_note(change: Change) -> str:
    first, last = (scan_label(change, scan).lower() for scan in (change.baseline, len(change.times) - 1))
    level = f"{100 * change.criteria.level:g}%"
    return f"From {first} to {last}. In brackets: {level} estimated ranges."


def series_label(change: Change, series: TimeCourse) -> str:
    label = part_label(change.labels[series.structure], series.phase)
    return label if series.quantity == "volume" else f"{label}, {series.quantity.replace('_', ' ')}"


def time_label(change: Change) -> str:
    return "Days from baseline" if change.dates else "Scan"


def band_label(change: Change) -> str:
    """Say what the bounds of single scans are."""
    kinds = sorted({bounds_label(point) for each in change.series for point in each.points if point})
    return f"each scan's {' or '.join(kinds)}"


def criteria_note(change: Change) -> str:
    criteria = change.criteria
    sentences = [
        "Growth is judged from the nadir, the smallest earlier scan, and shrinkage from the baseline.",
        f"The baseline is scan {change.baseline + 1}." if change.baseline else "",
        f"A verdict needs a chance of {100 * criteria.certainty:g}%.",
        f"Below {criteria.measurable_ml:g} mL nothing is measurable." if criteria.measurable_ml else "",
        study_named(change.study).follow_up.note,
    ]
    return " ".join(filter(None, sentences))


def bounds_note(change: Change) -> str:
    level = f"{100 * change.criteria.level:g}%"
    return f"In brackets: {band_label(change)}, and each change's {level} estimated range. {RANGE_NOTE}"


def _percent(bounds: Bounds | None) -> str:
    return f"{bounds.value:+z.0f}% ({bounds.lower:+z.0f} to {bounds.upper:+z.0f})" if bounds else ""


def _measured(each: Measurement | None) -> str:
    return (
        f"{number_text(each.value)} {each.unit} ({number_text(each.lower)} to {number_text(each.upper)})"
        if each
        else ""
    )


def _changed(each: Difference | None) -> str:
    if each is None:
        return ""
    if each.value is None:
        return "from zero"
    unit = each.unit if each.unit == "%" else f" {each.unit}"
    return f"{each.value:+z.0f}{unit} ({each.lower:+z.0f} to {each.upper:+z.0f})"
