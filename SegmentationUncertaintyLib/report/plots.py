"""The pages' plots. They are laid out here, since Matplotlib is slow to import."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.core.cycle import VolumeCurve
from SegmentationUncertaintyLib.io.results.summary import Summary

# The ends of the axes in `plot.html`, and the most steps along each.
X_AXIS_PX, Y_AXIS_PX = (56, 242), (112, 6)
MOST_X_STEPS, MOST_Y_STEPS = 5, 5
MOST_TIMES_MARKED = 4
BAR_AXIS_PX = (14, 164)
# A bar that ends below this share of the longest in its unit gets an axis of its own.
SHARED_AXIS_FROM = 0.1
# Okabe and Ito's colours, which any colour vision tells apart on white.
LINE_COLORS = ("#0072b2", "#009e73", "#d55e00", "#cc79a7", "#e69f00", "#56b4e9")


@dataclass(frozen=True)
class Bar:
    """An interval, in pixels along `BAR_AXIS_PX`. `ends` label the axis, and `cutoffs` have a label each."""

    color: tuple[float, ...]
    lower: float
    upper: float
    value: float
    adjusted: float | None
    ends: tuple[str, str]
    cutoffs: list[tuple[str, float]]


class Line(NamedTuple):
    """`rows` are of time, value, lower and upper bound."""

    label: str
    color: tuple[float, ...]
    rows: Any


def interval_bars(summary: Summary) -> list[Bar]:
    """Lay out each measurement. An axis spans its cut-offs, or else starts at 0 and is shared by a unit."""
    study, bars = study_named(summary.study), []
    colors = {structure.name: structure.color for structure in summary.structures}
    longest: dict[str, float] = {}
    for found in summary.measurements:
        longest[found.unit] = max(longest.get(found.unit, 0), found.upper, found.value)
    for found in summary.measurements:
        declared = study.quantity(found.key).cutoffs
        cutoffs = declared.values if declared and found.quantity == study.quantity(found.key).name else ()
        numbers = [found.lower, found.upper, found.value, found.best, *cutoffs]
        least, most = min(numbers), max(numbers)
        if not cutoffs:
            least = min(least, 0)
            most = longest[found.unit] if most >= SHARED_AXIS_FROM * longest[found.unit] else most
        # Coarser steps leave room on both sides of the cut-offs.
        step = 10 ** math.floor(math.log10(most - least or 1) - (0 if cutoffs else 0.3))
        ends = math.floor(least / step) * step, math.ceil((most if most > least else 1) / step) * step
        lower, upper, value, best, *lines = np.interp(numbers, ends, BAR_AXIS_PX).round(1).tolist()
        bars.append(
            Bar(
                colors[found.structure],
                lower,
                upper,
                value,
                None if found.adjusted is None else best,
                (f"{ends[0]:g}", f"{ends[1]:g}"),
                [(f"{cutoff:g}", x_px) for cutoff, x_px in zip(cutoffs, lines, strict=True)],
            )
        )
    return bars


def curve_plot(summary: Summary, curve: VolumeCurve) -> dict[str, Any]:
    """Lay out the volumes over the cycle, with their bounds."""
    times = curve.times_ms or list(range(len(next(iter(curve.volumes_ml.values())))))
    lines = [
        Line(known.label, known.color, np.c_[times, curve.volumes_ml[known.name]])
        for known in summary.structures
        if known.name in curve.volumes_ml
    ]
    plot = line_plot(lines, marks={"ED": times[curve.ed_frame], "ES": times[curve.es_frame]})
    cycle_ms = float(np.ptp(times)) * len(times) / max(len(times) - 1, 1) if curve.times_ms else 0
    return plot | {"cycle_ms": cycle_ms, "x_label": "Time (ms)" if curve.times_ms else "Frame"}


def line_plot(
    lines: Sequence[Line], marks: Mapping[str, float] = {}, thresholds: Mapping[str, float] = {}
) -> dict[str, Any]:
    """Place lines on the axes of `plot.html`. `marks` name times, and `thresholds` name values."""
    rows = np.concatenate([line.rows for line in lines])
    times = np.unique(rows[:, 0])
    x_ends = times[0], max(times[-1], times[0] + 1)
    y_ends = min(rows[:, 1:].min(), 0), 1.05 * max(rows[:, 1:].max(), *thresholds.values(), 0) or 1

    def x_px(time: Any) -> Any:
        return np.interp(time, x_ends, X_AXIS_PX).round(1)

    def y_px(value: Any) -> Any:
        return np.interp(value, y_ends, Y_AXIS_PX).round(1)

    x_ticks = times if len(times) <= MOST_TIMES_MARKED else _ticks(*x_ends, MOST_X_STEPS, least_power=0)
    return {
        "times_px": x_px(times).tolist(),
        "lines": [
            line._replace(rows=np.c_[x_px(line.rows[:, 0]), y_px(line.rows[:, 1:])].tolist())
            for line in lines
        ],
        "marks": [(label, x_px(time)) for label, time in marks.items()],
        "thresholds": [(label, y_px(value)) for label, value in thresholds.items() if value],
        "x_ticks": [(f"{tick:g}", x_px(tick)) for tick in x_ticks],
        "y_ticks": [(f"{tick:g}", y_px(tick)) for tick in _ticks(*y_ends, MOST_Y_STEPS, least_power=-3)],
    }


def _ticks(start: float, end: float, most_steps: int, least_power: int) -> list[float]:
    steps = (digit * 10.0**power for power in count(least_power) for digit in (1, 2, 5))
    step = next(step for step in steps if step * most_steps >= end - start)
    return [step * number for number in range(math.ceil(start / step), math.floor(end / step) + 1)]
