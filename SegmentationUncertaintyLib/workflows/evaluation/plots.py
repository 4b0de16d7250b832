"""The evidence in pictures."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from SegmentationUncertaintyLib.report.plots import LINE_COLORS
from SegmentationUncertaintyLib.workflows.evaluation import figures
from SegmentationUncertaintyLib.workflows.evaluation.fitting import HeldOut
from SegmentationUncertaintyLib.workflows.evaluation.trial import RECALLS, Trial

LEVELS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
MOST_COLUMNS = 4


def precision_recall_plot(runs: Mapping[str, Sequence[Trial]]) -> Figure:
    """Plot each named run's mean curve with its 95% band, and the point estimate (Alberts et al. 2016)."""
    names = figures.structure_names(next(iter(runs.values())))
    figure, panels = _panels(names, "Recall", "Precision")
    for name, axes in zip(names, panels, strict=True):
        for color, (label, trials) in zip(LINE_COLORS, runs.items(), strict=False):
            curves = [curve for trial in trials for part, curve in trial.curves.items() if part[0] == name]
            if not curves:
                continue
            mean, margin = _mean_and_margin([curve.precisions for curve in curves])
            area = np.mean([curve.average_precision for curve in curves])
            axes.plot(RECALLS, mean, color=color, label=f"{label}: AUC {area:.3f}")
            axes.fill_between(RECALLS, mean - margin, mean + margin, color=color, alpha=0.15, linewidth=0)
            point, margin = _mean_and_margin([curve.point for curve in curves])
            axes.errorbar(
                point[0], point[1], xerr=margin[0], yerr=margin[1], color="black", marker="o", markersize=3
            )
        axes.set(xlim=(0, 1), ylim=(0, 1.02))
        _legend(axes, "lower left")
    return figure


def coverage_plot(held_out: Sequence[HeldOut]) -> Figure:
    """Plot each quantity's coverage against the nominal level."""
    titles = {"raw": "Sample ranges", "calibrated": "Confidence intervals", "estimated": "Estimated ranges"}
    figure, panels = _panels(list(titles.values()), "Nominal level", "Coverage")
    for kind, axes in zip(titles, panels, strict=True):
        points: dict[str, list[tuple[float, float]]] = {}
        for level in LEVELS:
            for key, entries in figures.interval_table(held_out, level, kind).items():
                held = [lower <= true <= upper for _, (_, lower, upper, true) in entries]
                points.setdefault(str(key), []).append((level, float(np.mean(held))))
        for line in points.values():
            axes.plot(*np.transpose(line), color=LINE_COLORS[0], alpha=0.5)
        axes.plot([0, 1], [0, 1], "k:")
        axes.set(xlim=(0.5, 1), ylim=(0, 1))
    return figure


def reliability_plot(held_out: Sequence[HeldOut]) -> Figure:
    names = figures.structure_names([test.trial for test in held_out])
    figure, panels = _panels(names, "Stated probability", "Share of voxels that are the structure")
    for name, axes in zip(names, panels, strict=True):
        axes.plot([0, 1], [0, 1], "k:")
        curves = figures.reliability_curves(held_out, name)
        for color, (kind, (_, stated, observed)) in zip(LINE_COLORS, curves.items(), strict=False):
            axes.plot(stated, observed, ".-", color=color, label=kind)
        _legend(axes, "upper left")
    return figure


def review_plot(held_out: Sequence[HeldOut]) -> Figure:
    """Plot the poor slices that remain against those reviewed (Ng et al. 2018)."""
    tables = dict(sorted(figures.slice_scores(held_out).items(), key=lambda item: item[0][1], reverse=True))
    titles = [f"{name}, poor by {criterion}" for name, criterion in tables]
    figure, panels = _panels(titles, "Slices reviewed", "Poor slices remaining")
    for table, axes in zip(tables.values(), panels, strict=True):
        poor, risk, paper = table.T
        axes.plot(figures.poor_remaining(poor, risk), color=LINE_COLORS[0], label="risk")
        axes.plot(figures.poor_remaining(poor, paper), color=LINE_COLORS[2], label="mean to samples")
        axes.plot(figures.poor_remaining(poor, poor), "k--", label="ideal")
        _legend(axes, "upper right")
    return figure


def _panels(titles: Sequence[str], x_label: str, y_label: str) -> tuple[Figure, list[Axes]]:
    rows = -(-len(titles) // MOST_COLUMNS)
    columns = -(-len(titles) // rows)
    figure = Figure(figsize=(3.3 * columns, 3 * rows), layout="constrained")
    panels = [figure.add_subplot(rows, columns, index + 1) for index in range(len(titles))]
    for title, axes in zip(titles, panels, strict=True):
        axes.set_title(title, fontsize=10, parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel(x_label, fontsize=10)
    figure.supylabel(y_label, fontsize=10)
    return figure, panels


def _legend(axes: Axes, corner: str) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc=corner, frameon=False, fontsize=8)  # type: ignore[call-overload]


def _mean_and_margin(rows: Sequence[object]) -> tuple[np.ndarray, np.ndarray]:
    values = np.array(rows)
    return values.mean(axis=0), 1.96 * values.std(axis=0) / np.sqrt(len(values))
