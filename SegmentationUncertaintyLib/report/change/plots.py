"""Volumetry along time."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from SegmentationUncertaintyLib.assess.change.summary import Change, TimeCourse, Trend
from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.report.change import wording
from SegmentationUncertaintyLib.report.plots import Line, line_plot
from SegmentationUncertaintyLib.report.wording import MOST_KEY_MEASUREMENTS

MOST_PLOTS = 6


def plotted_series(change: Change) -> list[TimeCourse]:
    """Choose what fits the page: the headline, then what has changed or may have."""
    stable = {response.structure for response in change.response if response.verdict == Trend.STABLE}
    series = [each for each in change.series if each.phase in (None, change.series[0].phase)]
    series.sort(
        key=lambda each: (
            each.structure != change.headline,
            len(series) > MOST_PLOTS and each.structure in stable,
        )
    )
    return series[:MOST_PLOTS]


def key_series(change: Change) -> list[TimeCourse]:
    """Choose the numbers beside the verdict: those with cut-offs, and then as for the plots."""
    study = study_named(change.study)
    ranked = sorted(plotted_series(change), key=lambda series: not study.quantity(series.key).cutoffs)
    return ranked[:MOST_KEY_MEASUREMENTS]


def series_plot(
    change: Change, series: TimeCourse, colors: Mapping[str, tuple[float, ...]]
) -> dict[str, Any]:
    """Lay out a series with its band, and the thresholds that it is judged by."""
    line = Line("", colors[series.structure], np.array(series.band(change.times)))
    return line_plot([line], thresholds=_thresholds(change, series)) | {"x_label": wording.time_label(change)}


def _thresholds(change: Change, series: TimeCourse) -> dict[str, float]:
    if cutoffs := study_named(change.study).quantity(series.key).cutoffs:
        return {f"{value:g}{series.unit}": value for value in change.provenance.cutoffs[cutoffs.setting]}
    nadir = change.response_of(series.structure).nadir
    least, baseline = None if nadir is None else series.points[nadir], series.points[change.baseline]
    if series.quantity != "volume" or not least or not baseline:
        return {}
    increase, decrease = change.criteria.increase_percent, change.criteria.decrease_percent
    return {
        f"nadir +{increase:g}%": least.value * (1 + increase / 100),
        f"baseline −{decrease:g}%": baseline.value * (1 - decrease / 100),
    }
