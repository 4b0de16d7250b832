"""The words and colours of a result, the same in the shell, the report and the panel. Cheap to import."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from SegmentationUncertaintyLib.core.catalogue import part_label, phase_label, study_named
from SegmentationUncertaintyLib.core.checked import SliceToCheck
from SegmentationUncertaintyLib.core.conditions import Conditions
from SegmentationUncertaintyLib.core.edit import Edit
from SegmentationUncertaintyLib.core.flags import Severity
from SegmentationUncertaintyLib.io.results.summary import Measurement, Summary, Verdict, bounds_label
from SegmentationUncertaintyLib.report.lesion_wording import chance_text, facts, heading

MOST_NAMED, MOST_KEY_MEASUREMENTS = 3, 3
VERDICT_COLORS = {
    Verdict.PASS: ("#00795a", "#e8f5f0"),
    Verdict.REVIEW: ("#c77c00", "#fdf4e1"),
    Verdict.FAIL: ("#b3261e", "#fbeae8"),
}
"""The edge and the ground of a banner."""
UNCERTAINTY_COLORS = (
    (0.35, 0.06, 0.43),
    (0.66, 0.18, 0.37),
    (0.9, 0.35, 0.2),
    (0.98, 0.66, 0.05),
    (0.98, 0.98, 0.55),
)
"""Evenly spaced stops from no doubt to a toss-up. Lightness rises, so any colour vision can read them."""
OVERLAY_TITLE = "Chance of being wrong"
OVERLAY_PERCENTS = (10, 50)
"""The least chance that the overlay shows, and that of its last colour."""
OVERLAY_EXTENTS = {"band": "Along the outline", "all": "Everywhere", "none": "Hidden"}
LEAST_LIGHTNESS = 0.5
ADJUSTED_NOTE = "Each value is that of our contours. The adjusted one is what those readers would report."


class Row(NamedTuple):
    """One measurement, in words."""

    structure: str
    quantity: str
    value: str
    bounds: str
    kind: str
    note: str


def shown_color(color: Sequence[float]) -> tuple[float, ...]:
    """Return a structure's colour in pictures and plots: its own, with white if dark tissue would hide it."""
    lightness = 0.3 * color[0] + 0.59 * color[1] + 0.11 * color[2]
    white = (LEAST_LIGHTNESS - lightness) / (1 - lightness) if lightness < LEAST_LIGHTNESS else 0
    return tuple(channel + white * (1 - channel) for channel in color)


def method_label(conditions: Conditions) -> str:
    return study_named(conditions.study).method_named(conditions.method).label


def quantity_text(measurement: Measurement) -> str:
    quantity = measurement.quantity.replace("_", " ").capitalize()
    return part_label(quantity + " within the scan" * measurement.within_scan, measurement.phase)


def value_text(measurement: Measurement) -> str:
    text = f"{number_text(measurement.value)} {measurement.unit}"
    return text if measurement.adjusted is None else f"{text}, adjusted {number_text(measurement.adjusted)}"


def _before_text(found: Measurement | None) -> str:
    if not found:
        return ""
    numbers = map(number_text, (found.value, found.lower, found.upper))
    return "Before the checks: {} ({} to {})".format(*numbers)


def slices_text(slices: Sequence[SliceToCheck]) -> str:
    return "; ".join(
        ", ".join(str(own.slice) for own in slices if own.phase == phase)
        + f" at {phase_label(phase)}" * bool(phase)
        for phase in dict.fromkeys(own.phase for own in slices)
    )


def checks_note(summary: Summary) -> str:
    """Say which slices were checked, and which to check next."""
    checked, proposed = slices_text(summary.checked_slices), slices_text(summary.slices_to_check)
    sentences = [
        checked
        and f"Checked slices: {checked}. The other slices follow them, and the bounds are for what "
        "this reader would measure by drawing every slice.",
        proposed
        and f"To narrow the bounds{' further' * bool(checked)}, correct or confirm slices {proposed}.",
    ]
    return " ".join(filter(None, sentences))


def below_text(measurement: Measurement) -> str:
    chances = [
        f"{cutoff}{measurement.unit}: {chance_text(chance)}"
        for cutoff, chance in (measurement.below or {}).items()
    ]
    return f"Chance that it is below {', '.join(chances)}" if chances else ""


def structure_texts(summary: Summary) -> dict[str, str]:
    """Give each structure its own verdict, wherever the structures and the study do not all share one."""
    verdicts = {known.name: summary.verdict_on(known.name) for known in summary.structures}
    differ = len({summary.qc.verdict, *verdicts.values()}) > 1
    return {known.name: known.label + f" ({verdicts[known.name]})" * differ for known in summary.structures}


def rows(summary: Summary) -> list[Row]:
    structures, before = structure_texts(summary), {found.key: found for found in summary.before_checks}
    return [
        Row(
            structures[found.structure],
            quantity_text(found),
            value_text(found),
            f"{number_text(found.lower)} to {number_text(found.upper)}",
            bounds_label(found),
            ". ".join(filter(None, [_before_text(before.get(found.key)), below_text(found)])),
        )
        for found in summary.measurements
    ]


def key_measurements(summary: Summary) -> list[Measurement]:
    """Choose the numbers beside the verdict: those with cut-offs, then ratios, then the doubtful ones."""
    measured = [found for found in summary.measurements if found.phase in (None, summary.phases[0])]
    is_crowded = len(summary.structures) > MOST_KEY_MEASUREMENTS
    return sorted(
        measured,
        key=lambda found: (
            not found.below,
            found.unit != "%",
            is_crowded and summary.verdict_on(found.structure) == Verdict.PASS,
        ),
    )[:MOST_KEY_MEASUREMENTS]


def measurement_name(summary: Summary, found: Measurement) -> str:
    quantity = quantity_text(found)
    return f"{summary.label_of(found.structure)}, {quantity[0].lower()}{quantity[1:]}"


def findings_text(summary: Summary) -> str:
    """Put the findings as plain sentences, for a radiologist's own report."""
    lines = [
        f"{measurement_name(summary, found)}: {row.value} ({row.kind} {row.bounds})."
        for found, row in zip(summary.measurements, rows(summary), strict=True)
    ]
    lines += [
        f"{heading(summary, own)}. {facts(summary, own)}" for own in summary.lesions if own.is_segmented
    ]
    lines.append(f"Quality check: {summary.qc.verdict}. {headline(summary)}")
    lines += [flag.message for flag in summary.qc.flags if flag.severity != Severity.NOTE]
    if summary.checked_slices:
        lines.append(f"Checked slices: {slices_text(summary.checked_slices)}.")
    return "\n".join(
        [*lines, f"Measured with SegmentationUncertainty {summary.provenance.version}, for research use."]
    )


def headline(summary: Summary) -> str:
    """Say what can be used, and what to check."""
    if summary.qc.verdict == Verdict.FAIL:
        return "Do not use these numbers as they are."
    parts = sorted(summary.qc.structures, key=lambda part: part.risk)
    doubtful = {part.structure: part for part in parts if part.slice_to_look_at}
    named: dict[Verdict, list[str]] = {verdict: [] for verdict in Verdict}
    # Those with a slice come first, so that it cannot be read as the others' too.
    for known in sorted(summary.structures, key=lambda known: known.name not in doubtful):
        # A segment's own name keeps its spelling.
        is_ours = known.name in study_named(summary.study).structures
        text = f"the {known.label.lower()}" if is_ours else known.label
        if part := doubtful.get(known.name):
            text = part_label(f"{text} on slice {part.slice_to_look_at}", part.phase)
        named[summary.verdict_on(known.name)].append(text)
    usable, to_check, to_correct = map(_in_a_row, named.values())
    sentences = [
        usable and f"{re.sub('^the ', 'The ', usable)} can be used.",
        to_correct and f"Correct {to_correct}.",
        to_check and f"Check {to_check}.",
    ]
    return " ".join(filter(None, sentences))


def _in_a_row(names: Sequence[str]) -> str:
    if len(names) > MOST_NAMED:
        names = [*names[:MOST_NAMED], f"{len(names) - MOST_NAMED} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def risk_note(summary: Summary) -> str:
    """Say what the risk is the risk of. Results of earlier releases have that of their mean Dice."""
    qc, poor_dice = summary.qc, study_named(summary.study).poor_dice
    riskiest = next((part for part in qc.structures if part.risk == qc.risk), None)
    subject = (
        part_label(summary.label_of(riskiest.structure), riskiest.phase) if riskiest else "all structures"
    )
    chance = f"Risk of a Dice below {poor_dice}: {chance_text(qc.risk)}"
    chance += f" ({subject}{', the highest' * bool(riskiest)})" * (len(qc.structures) > 1)
    if qc.risk_fitted:
        return f"{chance}. Expected Dice: {qc.expected_dice:.2f}."
    return f"{chance}, from the samples' agreement alone."


def table_note(summary: Summary) -> str:
    """Say what was measured, and what its bounds mean."""
    rate = summary.provenance.cycles_per_minute
    flow = f"Litres a minute are at a rate of {rate:.0f} a minute, which is taken as exact." if rate else ""
    return " ".join(
        filter(
            None, [study_named(summary.study).convention, flow, interval_note(summary), checks_note(summary)]
        )
    )


def interval_note(summary: Summary) -> str:
    """Say what the bounds mean, and for whom."""
    population, reason = summary.intervals.population, summary.intervals.reason
    if any(measurement.is_sample_range for measurement in summary.measurements):
        return f"These are sample ranges, because {reason}. The true value often lies outside them."
    sentences = [
        population and f"The confidence intervals were calibrated on {population}.",
        ADJUSTED_NOTE if any(found.adjusted is not None for found in summary.measurements) else "",
        reason and f"Estimated ranges are our best bounds, but no calibration vouches for them: {reason}.",
    ]
    return " ".join(filter(None, sentences))


def edit_note(edits: Sequence[Edit], labels: Mapping[str, str], *, checked: bool = False) -> str:
    """Sum up all that the user has corrected. What `checked` slices confirm is mostly background."""
    parts = []
    for name, phase in dict.fromkeys((edit.structure, edit.phase) for edit in edits):
        own = [edit for edit in edits if (edit.structure, edit.phase) == (name, phase)]
        totals_ml = {
            "added": sum(edit.added_ml for edit in own),
            "removed": sum(edit.removed_ml for edit in own),
            "confirmed": sum(edit.confirmed_ml for edit in own if not edit.is_answer),
        }
        if checked:
            del totals_ml["confirmed"]
        amounts = [f"{number_text(total)} mL {word}" for word, total in totals_ml.items() if total]
        if amounts or not checked:
            parts.append(f"{part_label(labels[name], phase)}: {', '.join(amounts) or 'confirmed'}.")
    if checked:
        return " ".join(["Slices were checked.", *parts])
    only_answers = all(edit.is_answer for edit in edits)
    return " ".join(["A question was answered." if only_answers else "The segmentation was edited.", *parts])


def check_advice(summary: Summary) -> str:
    """Say whether further checks are worth the reader's time."""
    cutoffs = [(found, float(cutoff)) for found in summary.measurements for cutoff in found.below or ()]
    if any(found.lower < cutoff < found.upper for found, cutoff in cutoffs):
        return "A treatment cut-off is in doubt. Checking slices narrows the bounds."
    return "No treatment cut-off is in doubt. " * bool(cutoffs) + "Checking slices narrows the bounds."


def number_text(value: float) -> str:
    return f"{value:.2f}" if 0 < abs(value) < 1 else f"{value:.1f}"
