"""Plots for a page. Those of a report are laid out here, since Matplotlib is slow to import."""

import base64
import io
import math
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.core.cycle import VolumeCurve
from SegmentationUncertaintyLib.io.results.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The ends of the axes in `curve.html`, and the most steps along each.
X_AXIS_PX, Y_AXIS_PX = (50, 600), (128, 8)
MOST_X_STEPS, MOST_Y_STEPS = 10, 5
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


def svg_url(figure: "Figure") -> str:
    stream = io.BytesIO()
    figure.savefig(stream, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()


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
    """Place the volumes over the cycle, with their bounds, on the axes of `curve.html`."""
    rows_ml = np.array(list(curve.volumes_ml.values()))
    times = np.array(curve.times_ms or range(rows_ml.shape[1]))
    latest, largest_ml = max(times.max(), 1), max(rows_ml.max(), 1)

    def x_px(time: Any) -> Any:
        return np.interp(time, [0, latest], X_AXIS_PX).round(1)

    def y_px(volume_ml: Any) -> Any:
        return np.interp(volume_ml, [0, largest_ml], Y_AXIS_PX).round(1)

    def points(volumes_ml: np.ndarray) -> list[str]:
        return [f"{x},{y}" for x, y in zip(x_px(times), y_px(volumes_ml), strict=True)]

    colors = {structure.name: structure.color for structure in summary.structures}
    return {
        "frames_px": x_px(times).tolist(),
        "cycle_ms": float(np.ptp(times)) * len(times) / max(len(times) - 1, 1) if curve.times_ms else 0,
        "lines": [
            {
                "label": summary.label_of(name),
                "color": colors[name],
                "points": " ".join(points(rows[:, 0])),
                "band": " ".join(points(rows[:, 1]) + points(rows[:, 2])[::-1]),
            }
            for name, rows in zip(curve.volumes_ml, rows_ml, strict=True)
        ],
        "marks": [("ED", x_px(times[curve.ed_frame])), ("ES", x_px(times[curve.es_frame]))],
        "x_label": "Time (ms)" if curve.times_ms else "Frame",
        "x_ticks": [(tick, x_px(tick)) for tick in _ticks(latest, MOST_X_STEPS)],
        "y_ticks": [(tick, y_px(tick)) for tick in _ticks(largest_ml, MOST_Y_STEPS)],
    }


def _ticks(end: float, most_steps: int) -> range:
    steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    return range(0, int(end) + 1, next(step for step in steps if step * most_steps >= end))
