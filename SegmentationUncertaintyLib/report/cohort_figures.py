"""A cohort's figures for a paper."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from SegmentationUncertaintyLib.report.plots import LINE_COLORS
from SegmentationUncertaintyLib.report.wording import number_text

SIZE_INCHES, DOTS_PER_INCH = (5.2, 3.9), 300
AGREEMENT_SDS = 1.96
MOST_UPRIGHT_LABELS, MOST_LEGEND_ENTRIES = 6, len(LINE_COLORS)


def means_figure(
    title: str,
    unit: str,
    automatic: Mapping[str, np.ndarray],
    means: Mapping[str, tuple[float, float, float]],
    level: float,
) -> Figure:
    """Show each group's automatic values, and beside them its mean with the lower and upper bound."""
    figure, axes = _panel(title)
    places = {name: place for place, name in enumerate(automatic)}
    across = [
        place - 0.3 + np.arange(len(automatic[name])) * 0.618 % 1 * 0.3 for name, place in places.items()
    ]
    values = np.concatenate(list(automatic.values()))
    axes.plot(np.concatenate(across), values, ".", color="0.7", markersize=3, label="Automatic values")
    mean, lower, upper = np.transpose(list(means.values()))
    axes.errorbar(
        [places[name] + 0.15 for name in means],
        mean,
        [mean - lower, upper - mean],
        fmt="o",
        color=LINE_COLORS[0],
        markersize=3.5,
        capsize=3,
        label=f"Mean, {100 * level:g}% confidence interval",
    )
    slanted: dict[str, Any] = {"rotation": 30, "ha": "right"} if len(places) > MOST_UPRIGHT_LABELS else {}
    axes.set_xticks(range(len(places)), list(map(_plain, places)), **slanted)
    axes.set(xlim=(-0.6, len(places) - 0.5), ylabel=unit)
    _legend(figure, 2)
    return figure


def agreement_figure(
    title: str, unit: str, automatic: np.ndarray, reference: np.ndarray, groups: np.ndarray
) -> Figure:
    """Plot the cases that have both values after Bland and Altman (1986)."""
    figure, axes = _panel(title)
    middles, differences = (automatic + reference) / 2, automatic - reference
    known = np.isfinite(differences)
    names = sorted(set(groups[known].tolist()))
    for name, color, marker in zip(names, cycle(LINE_COLORS), cycle("os^Dv")):
        own = known & (groups == name)
        axes.plot(middles[own], differences[own], marker, color=color, markersize=4, label=f" {_plain(name)}")
    bias, reach = differences[known].mean(), AGREEMENT_SDS * differences[known].std(ddof=1)
    for height, words, style in (
        (bias, "Bias", "-"),
        (bias + reach, f"+{AGREEMENT_SDS} SD", "--"),
        (bias - reach, f"−{AGREEMENT_SDS} SD", "--"),
    ):
        axes.axhline(height, color="0.3", linestyle=style, linewidth=0.8)
        text = f"{words}\n{number_text(height)}".replace("-", "−")
        axes.text(1.01, height, text, transform=axes.get_yaxis_transform(), va="center", fontsize=8)
    axes.set(xlabel=f"Mean of automatic and reader ({unit})", ylabel=f"Automatic − reader ({unit})")
    if 1 < len(names) <= MOST_LEGEND_ENTRIES:
        _legend(figure, len(names))
    return figure


def save(figure: Figure, stem: str) -> None:
    """Write a PNG, and an SVG whose text can be edited."""
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(f"{stem}.svg", metadata={"Date": None, "Creator": None})
    figure.savefig(f"{stem}.png", dpi=DOTS_PER_INCH, pil_kwargs={"compress_level": 1})


def _panel(title: str) -> tuple[Figure, Axes]:
    figure = Figure(SIZE_INCHES, layout="constrained")
    axes = figure.add_subplot()
    axes.set_title(_plain(title), fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _legend(figure: Figure, columns: int) -> None:
    figure.legend(loc="outside lower center", ncols=columns, frameon=False, fontsize=8, handletextpad=0.2)


def _plain(text: str) -> str:
    """Keep Matplotlib from reading a user's text as a formula."""
    return text.replace("$", r"\$")
