"""Plots for a page. The volume curve is laid out here, since Matplotlib takes a sixth of a run to import."""

import base64
import io
from itertools import count, cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from SegmentationUncertaintyLib.results.summary import Summary, VolumeCurve

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The ends of the axes in `curve.html`, and the most steps along each.
X_AXIS_PX, Y_AXIS_PX = (50, 600), (128, 8)
MOST_X_STEPS, MOST_Y_STEPS = 10, 5
# Okabe and Ito's colours, which any colour vision tells apart on white.
LINE_COLORS = ("#0072b2", "#009e73", "#d55e00", "#cc79a7", "#e69f00", "#56b4e9")


def svg_url(figure: "Figure") -> str:
    stream = io.BytesIO()
    figure.savefig(stream, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()


def curve_plot(summary: Summary, curve: VolumeCurve) -> dict[str, Any]:
    """Place the volumes over the cycle, with their sample ranges, on the axes of `curve.html`."""
    rows_ml = np.array(list(curve.volumes_ml.values()))
    times = np.array(curve.times_ms or range(rows_ml.shape[1]))
    latest, largest_ml = max(times.max(), 1), max(rows_ml.max(), 1)

    def x_px(time: Any) -> Any:
        return np.interp(time, [0, latest], X_AXIS_PX).round(1)

    def y_px(volume_ml: Any) -> Any:
        return np.interp(volume_ml, [0, largest_ml], Y_AXIS_PX).round(1)

    def points(volumes_ml: np.ndarray) -> list[str]:
        return [f"{x},{y}" for x, y in zip(x_px(times), y_px(volumes_ml), strict=True)]

    return {
        "lines": [
            {
                "label": summary.label_of(name),
                "color": color,
                "points": " ".join(points(rows[:, 0])),
                "band": " ".join(points(rows[:, 1]) + points(rows[:, 2])[::-1]),
            }
            for name, rows, color in zip(curve.volumes_ml, rows_ml, cycle(LINE_COLORS))
        ],
        "marks": [("ED", x_px(times[curve.ed_frame])), ("ES", x_px(times[curve.es_frame]))],
        "x_label": "Time (ms)" if curve.times_ms else "Frame",
        "x_ticks": [(tick, x_px(tick)) for tick in _ticks(latest, MOST_X_STEPS)],
        "y_ticks": [(tick, y_px(tick)) for tick in _ticks(largest_ml, MOST_Y_STEPS)],
    }


def _ticks(end: float, most_steps: int) -> range:
    steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    return range(0, int(end) + 1, next(step for step in steps if step * most_steps >= end))
