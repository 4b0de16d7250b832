"""Plots, as images that a page can embed. Importing this imports Matplotlib, which is slow."""

import base64
import io

import numpy as np
from matplotlib.figure import Figure

from SegmentationUncertaintyLib.results.summary import Summary, VolumeCurve

# Okabe and Ito's colours, which any colour vision tells apart on white.
LINE_COLORS = ("#0072b2", "#009e73", "#d55e00", "#cc79a7", "#e69f00", "#56b4e9")


def svg_url(figure: Figure) -> str:
    stream = io.BytesIO()
    figure.savefig(stream, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()


def curve_figure(summary: Summary, curve: VolumeCurve) -> Figure:
    """Plot the volumes over the cycle, with their sample ranges."""
    figure = Figure(figsize=(7.4, 1.6), layout="constrained")
    axes = figure.subplots()
    for index, (name, rows) in enumerate(curve.volumes_ml.items()):
        value, lower, upper = np.transpose(rows)
        times = curve.times_ms or range(len(value))
        color = LINE_COLORS[index % len(LINE_COLORS)]
        axes.fill_between(times, lower, upper, color=color, alpha=0.25, linewidth=0)
        axes.plot(times, value, color=color, label=summary.label_of(name))
    for label, frame in (("ED", curve.ed_frame), ("ES", curve.es_frame)):
        axes.axvline(times[frame], color="0.5", linestyle=":")
        axes.annotate(label, (times[frame], 0.04), xycoords=("data", "axes fraction"), fontsize=8)
    axes.set_xlabel("Time (ms)" if curve.times_ms else "Frame", fontsize=8)
    axes.set_ylabel("Volume (mL)", fontsize=8)
    axes.set_ylim(bottom=0)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    legend = figure.legend(
        loc="outside right center", frameon=False, fontsize=8, title="Band: sample range", title_fontsize=8
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure
