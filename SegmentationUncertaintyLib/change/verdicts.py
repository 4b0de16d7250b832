"""From one series to its changes and its verdict."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from SegmentationUncertaintyLib.change.criteria import Criteria
from SegmentationUncertaintyLib.change.error_model import chance_of_reaching, differences_of, volume_ratios
from SegmentationUncertaintyLib.change.summary import Difference, Response, Series, Trend


def nadir_of(series: Series) -> int:
    """Return the smallest scan before the latest."""
    return min((one.value, scan) for scan, one in enumerate(series.points[:-1]) if one)[1]


def differences(
    series: Series, repeated: Sequence[float], level: float, rescan_sd: float | None = None
) -> list[Difference]:
    """`repeated` holds, for each earlier scan, the correlation of its error with the latest scan's.

    A volume changes in percent. A derived quantity, which has a `rescan_sd`, changes in its own unit.
    """
    latest = series.points[-1]
    if not (latest and series.points[0]):
        return []
    starts = {"change": 0} | ({"change_from_nadir": nadir_of(series)} if series.quantity == "volume" else {})
    found = []
    for name, scan in starts.items():
        earlier = series.points[scan]
        assert earlier
        value: float | None = None
        lower: Any = None
        upper: Any = None
        tails = [(1 - level) / 2, (1 + level) / 2]
        if rescan_sd is not None:
            value = latest.value - earlier.value
            lower, upper = np.quantile(
                differences_of(earlier, latest, repeated[scan], rescan_sd), tails
            ).tolist()
        elif earlier.value:
            value = 100 * (latest.value / earlier.value - 1)
            lower, upper = (
                100 * np.quantile(volume_ratios(earlier, latest, repeated[scan]), tails) - 100
            ).tolist()
        if value is not None:
            lower, upper = min(lower, value), max(upper, value)
        found.append(
            Difference(
                structure=series.structure,
                phase=series.phase,
                quantity=f"{series.quantity}_{name}",
                unit="%" if rescan_sd is None else series.unit.replace("%", "points"),
                value=value,
                lower=lower,
                upper=upper,
                level=level,
            )
        )
    return found


def response_of(
    series: Series, repeated: Sequence[float], criteria: Criteria, new_lesion: float = 0
) -> Response:
    """Judge a series of volumes. `new_lesion` is the probability that the latest scan has one."""
    baseline, latest = series.points[0], series.points[-1]
    if not (baseline and latest):
        reason = f"The {'latest' if baseline else 'baseline'} result does not have this structure."
        return Response(structure=series.structure, verdict=Trend.INDETERMINATE, reason=reason)
    scan = nadir_of(series)
    nadir = series.points[scan]
    assert nadir

    increase, decrease = criteria.increase_percent, criteria.decrease_percent
    measurable_now, measurable_before = (
        chance_of_reaching(one, criteria.measurable_ml) for one in (latest, baseline)
    )
    grown = measurable_now * float(
        np.mean(volume_ratios(nadir, latest, repeated[scan]) >= 1 + increase / 100)
    )
    shrunk = measurable_before * float(
        np.mean(volume_ratios(baseline, latest, repeated[0]) <= 1 - decrease / 100)
    )
    progressed = max(grown, new_lesion)

    doubt = 1 - criteria.certainty
    growth, shrinkage = f"{increase:g}% or more above the nadir", f"{decrease:g}% or more below the baseline"
    if grown >= criteria.certainty:
        verdict, reason = Trend.PROGRESSION, f"It is {growth}." if nadir.value else "It has grown from zero."
    elif new_lesion >= criteria.certainty:
        verdict, reason = Trend.PROGRESSION, "There is a new lesion."
    elif progressed > doubt:
        cause = f"It may be {growth}." if grown >= new_lesion else "There may be a new lesion."
        verdict, reason = Trend.INDETERMINATE, cause
    elif shrunk >= criteria.certainty:
        verdict, reason = Trend.RESPONSE, f"It is {shrinkage}." if latest.value else "It is no longer found."
    elif shrunk + progressed > doubt:
        verdict, reason = Trend.INDETERMINATE, f"It may be {shrinkage}."
    elif max(measurable_now, measurable_before) < 0.5:
        verdict, reason = Trend.STABLE, "It is absent, or too small to measure."
    else:
        verdict, reason = Trend.STABLE, "It passes neither threshold."
    return Response(
        structure=series.structure,
        verdict=verdict,
        reason=reason,
        nadir=scan,
        progression_probability=progressed,
        response_probability=shrunk,
    )
