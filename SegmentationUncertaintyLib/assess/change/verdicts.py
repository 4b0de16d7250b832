"""From one series to its changes and its verdict."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from SegmentationUncertaintyLib.assess.change.contrasts import Contrast, percent_range
from SegmentationUncertaintyLib.assess.change.criteria import Criteria
from SegmentationUncertaintyLib.assess.change.summary import Difference, Response, TimeCourse, Trend
from SegmentationUncertaintyLib.assess.truths.draws import Truth

Contrasts = Callable[[int], Contrast]
"""Sets the latest volume of a series against that of an earlier scan."""


class NewLesions(NamedTuple):
    """The probability of a new measurable lesion, how many new ones of any size are probable, and how many
    old ones are growing."""

    measurable: float = 0
    probable: int = 0
    growing: int = 0


NONE_NEW = NewLesions()


def nadir_of(series: TimeCourse) -> int:
    """Return the smallest scan before the latest."""
    return min((point.best, scan) for scan, point in enumerate(series.points[:-1]) if point)[1]


def volume_changes(series: TimeCourse, contrasts: Contrasts, level: float) -> Iterator[Difference]:
    """Give the change from the baseline and from the nadir, in percent."""
    if not ((latest := series.points[-1]) and series.points[0]):
        return
    for name, scan in (("change", 0), ("change_from_nadir", nadir_of(series))):
        numbers: tuple[float | None, ...] = (None, None, None)
        if (earlier := series.points[scan]) and earlier.value:
            found = percent_range(latest.value / earlier.value, contrasts(scan).ratios, level)
            numbers = found.value, found.lower, found.upper
        yield _difference(series, name, "%", level, *numbers)


def derived_change(series: TimeCourse, draws: np.ndarray, level: float) -> Difference:
    """Give the change from the baseline in the quantity's own unit."""
    baseline, latest = series.points[0], series.points[-1]
    assert baseline and latest
    change, unit = Truth(latest.value - baseline.value, draws), series.unit.replace("%", "points")
    return _difference(series, "change", unit, level, change.value, *change.bounds(level))


def response_of(
    series: TimeCourse, contrasts: Contrasts, criteria: Criteria, new: NewLesions = NONE_NEW
) -> Response:
    """Judge a series of volumes."""
    baseline, latest = series.points[0], series.points[-1]
    if not (baseline and latest):
        reason = f"The {'latest' if baseline else 'baseline'} result does not have this structure."
        return Response(structure=series.structure, verdict=Trend.INDETERMINATE, reason=reason)
    scan = nadir_of(series)
    from_nadir, from_baseline = contrasts(scan), contrasts(0)
    grown = from_nadir.measurable_now * np.mean(from_nadir.ratios >= 1 + criteria.increase_percent / 100)
    shrunk = from_baseline.measurable_before * np.mean(
        from_baseline.ratios <= 1 - criteria.decrease_percent / 100
    )
    response = response_from(series.structure, float(grown), float(shrunk), new, criteria)

    reason, nadir = response.reason, series.points[scan]
    if grown >= criteria.certainty and nadir and not nadir.value:
        reason = "It has grown from zero."
    elif response.verdict == Trend.RESPONSE and not latest.value:
        reason = "It is no longer found."
    elif (
        response.verdict == Trend.STABLE
        and max(from_baseline.measurable_before, from_baseline.measurable_now) < 0.5
    ):
        reason = "It is absent, or too small to measure."
    return replace(response, reason=reason, nadir=scan)


def response_from(
    structure: str, grown: float, shrunk: float, new: NewLesions, criteria: Criteria
) -> Response:
    """Give the verdict, from the probabilities of passing each threshold."""
    progressed, doubt = max(grown, new.measurable), 1 - criteria.certainty
    growth = f"{criteria.increase_percent:g}% or more above the nadir"
    shrinkage = f"{criteria.decrease_percent:g}% or more below the baseline"
    if grown >= criteria.certainty:
        verdict, reason = Trend.PROGRESSION, f"It is {growth}."
    elif new.measurable >= criteria.certainty:
        verdict, reason = Trend.PROGRESSION, "There is a new measurable lesion."
    elif new.measurable >= 0.5:
        verdict, reason = Trend.INDETERMINATE, "A measurable lesion is probably new, but not surely."
    elif new.probable:
        reason = "A new lesion rules out response and stability, but is too small for progression."
        verdict = Trend.INDETERMINATE
    elif progressed > doubt:
        cause = f"It may be {growth}." if grown >= new.measurable else "There may be a new lesion."
        verdict, reason = Trend.INDETERMINATE, cause
    elif new.growing:
        lesions = "a lesion has" if new.growing == 1 else f"{new.growing} lesions have"
        verdict, reason = Trend.INDETERMINATE, f"The total has not progressed, but {lesions} grown."
    elif shrunk >= criteria.certainty:
        verdict, reason = Trend.RESPONSE, f"It is {shrinkage}."
    elif shrunk + progressed > doubt:
        verdict, reason = Trend.INDETERMINATE, f"It may be {shrinkage}."
    else:
        verdict, reason = Trend.STABLE, "It passes neither threshold."
    return Response(
        structure=structure,
        verdict=verdict,
        reason=reason,
        progression_probability=progressed,
        response_probability=shrunk,
        growth_probability=grown,
    )


def _difference(series: TimeCourse, name: str, unit: str, level: float, *numbers: float | None) -> Difference:
    value, lower, upper = numbers
    return Difference(
        structure=series.structure,
        phase=series.phase,
        quantity=f"{series.quantity}_{name}",
        unit=unit,
        value=value,
        lower=lower,
        upper=upper,
        level=level,
    )
