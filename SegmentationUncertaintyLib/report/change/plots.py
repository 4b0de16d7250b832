"""Volumetry along time. Importing this imports Matplotlib, which is slow."""

import math
import textwrap
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from SegmentationUncertaintyLib.assess.change.summary import Change, TimeCourse, Trend
from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.report.change import wording
from SegmentationUncertaintyLib.report.plots import LINE_COLORS

COLUMNS = 3
MOST_PLOTS = 6
MOST_TIMES_MARKED = 4
TITLE_CHARACTERS = 40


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


def volumetry_figure(change: Change, colors: Mapping[str, tuple[float, ...]]) -> Figure:
    """Plot each series with its band, and the thresholds that it is judged by."""
    plotted = plotted_series(change)
    rows = math.ceil(len(plotted) / COLUMNS)
    figure = Figure(figsize=(7.4, 0.8 + 1.5 * rows), layout="constrained")
    for index, series in enumerate(plotted):
        axes = figure.add_subplot(rows, min(len(plotted), COLUMNS), index + 1)
        times, value, lower, upper = np.transpose(series.band(change.times))
        color = colors.get(series.structure, LINE_COLORS[0])
        axes.fill_between(times, lower, upper, color=color, alpha=0.2, linewidth=0)
        axes.errorbar(times, value, (value - lower, upper - value), fmt="o-", color=color, ms=4)
        _draw_thresholds(axes, change, series)
        title = wording.series_label(change, series)
        lines = textwrap.wrap(title, TITLE_CHARACTERS, max_lines=2, placeholder="…")
        axes.set_title("\n".join(lines), fontsize=8, fontweight="bold", parse_math=False)
        axes.set_ylabel(series.unit, fontsize=8)
        axes.set_ylim(0, 1.08 * axes.get_ylim()[1])
        axes.tick_params(labelsize=7)
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_xlabel(wording.time_label(change), fontsize=8)
        if len(change.times) <= MOST_TIMES_MARKED:
            axes.set_xticks(sorted(set(change.times)))
        else:
            axes.locator_params("x", integer=True)
    return figure


def _draw_thresholds(axes: Axes, change: Change, series: TimeCourse) -> None:
    lines = {}
    nadir = change.response_of(series.structure).nadir
    if cutoffs := study_named(change.study).quantity(series.key).cutoffs:
        lines = {
            f"{value:g}{series.unit}": (value, "0.4") for value in change.provenance.cutoffs[cutoffs.setting]
        }
    elif (
        series.quantity == "volume"
        and nadir is not None
        and (least := series.points[nadir])
        and (baseline := series.points[change.baseline])
    ):
        increase, decrease = change.criteria.increase_percent, change.criteria.decrease_percent
        lines = {
            f"nadir +{increase:g}%": (least.value * (1 + increase / 100), "0.2"),
            f"baseline −{decrease:g}%": (baseline.value * (1 - decrease / 100), "0.2"),
        }
    for side, (label, (height, color)) in enumerate(lines.items()):
        if height:
            axes.axhline(height, color=color, linestyle="--", linewidth=0.8)
            axes.annotate(
                label,
                (0.08 + 0.8 * side / len(lines), height),
                xytext=(0, 1.5),
                xycoords=("axes fraction", "data"),
                textcoords="offset points",
                color=color,
                fontsize=6.5,
            )
