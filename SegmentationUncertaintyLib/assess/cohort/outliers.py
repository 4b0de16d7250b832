"""Which structures are unlike the same structure in a cohort's other cases, and how.

Medians and quantiles say what is usual, so that a fifth of bad cases cannot hide each other.
"""

import math
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from SegmentationUncertaintyLib.assess.calibration.usual_flags import USUAL_SHARE

LEAST_CASES, LEAST_IN_GROUP = 12, 5
# No trait is known more finely, however well the cases agree.
LEAST_SPREADS, LEAST_SPREAD = {"pieces": 0.05}, 0.02
# Several traits that are somewhat off count for more than one, and many that are slightly off do not.
POWER = 3
# A structure is unusual from this multiple of a typical case's oddest, if one trait lies so many spreads off.
UNUSUAL_RATIO, UNUSUAL_SPREADS = 1.4, 3.0
MISSING_ODDNESS = 100.0
MOST_TRAITS_NAMED, NAMED_SPREADS = 3, 2.5
# For a trait that is lower than usual, and for one that is higher. Without words, that is no sign of a fault.
WORDS = {
    "pieces": ("", "in more pieces"),
    "length": ("unusually short", "unusually long"),
    "thickness": ("unusually flat", "unusually round"),
    "roughness": ("unusually compact", "with an unusually large surface"),
    "flat side": ("", "with a flat side"),
    "brightness": ("dark for its surroundings", "bright for its surroundings"),
    "unevenness": ("unusually even inside", "holding mixed tissue"),
    "surroundings": ("in unusually even surroundings", "in unusually mixed surroundings"),
    "edge": ("with its outline off the image's edges", ""),
    "contact": ("touching its neighbours too little", "touching its neighbours too much"),
    "share": ("small beside its neighbours", "large beside its neighbours"),
    "doubt": ("", "with an unusually doubtful outline"),
    **dict.fromkeys(("distance", "left", "back", "up"), ("out of place among its neighbours",) * 2),
}
TRAITS = ("volume", *WORDS)
_MATTERS = np.transpose([("less", "more"), *WORDS.values()]) != ""


class Unusual(NamedTuple):
    """`oddness` is 1 at the limit of the usual. `structure` is its place among those that were compared."""

    structure: int
    oddness: float
    words: str


def compare_cases(
    structures: Sequence[np.ndarray], groups: Sequence[str]
) -> tuple[np.ndarray, list[list[Unusual]]]:
    """Return each case's oddness, and its unusual structures from the oddest down.

    Each of `structures` has a row of `TRAITS` for each case, with NaN for what is missing.
    """
    members = [np.equal(groups, name) for name in dict.fromkeys(groups)]
    members = [own for own in members if own.sum() >= LEAST_IN_GROUP]
    compared = [_deviations(traits, members) for traits in structures]
    distances = np.transpose([np.linalg.norm(spreads, POWER, axis=1) for _, spreads in compared])
    oddness = distances / (UNUSUAL_RATIO * max(np.median(distances.max(axis=1)), 1))
    unusual: list[list[Unusual]] = [[] for _ in groups]
    for place, (traits, (deviations, spreads)) in enumerate(zip(structures, compared, strict=True)):
        stands_out = np.abs(spreads).max(axis=1) >= UNUSUAL_SPREADS
        for case in np.flatnonzero((oddness[:, place] >= 1) & stands_out):
            unusual[case].append(
                Unusual(place, oddness[case, place], _words(deviations[case], spreads[case]))
            )
        for case in np.flatnonzero(_is_missed(np.isnan(traits[:, 0]), members)):
            unusual[case].append(Unusual(place, MISSING_ODDNESS, "missing, though most cases have it"))
    unusual = [sorted(own, key=lambda found: -found.oddness) for own in unusual]
    usual = np.minimum(oddness.max(axis=1), 1)
    return np.array([own[0].oddness if own else usual[case] for case, own in enumerate(unusual)]), unusual


def _deviations(traits: np.ndarray, groups: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return how far each trait lies from its group's median, as it is and in spreads. Unknown ones are 0."""

    def spread(deviations: np.ndarray) -> np.ndarray:
        return _quantile(np.abs(deviations), 1 - USUAL_SHARE, LEAST_CASES) / ndtri(1 - USUAL_SHARE / 2)

    deviations = traits - _quantile(traits, 0.5, LEAST_CASES)
    for own in groups:
        deviations[own] -= np.nan_to_num(_quantile(deviations[own], 0.5, LEAST_IN_GROUP))
    spreads = np.tile(spread(deviations), (len(traits), 1))
    for own in groups:
        # A disease may vary more than the rest do.
        spreads[own] = np.fmax(spreads[own], spread(deviations[own]))
    least = [LEAST_SPREADS.get(name, LEAST_SPREAD) for name in TRAITS]
    matters = np.where(deviations < 0, *_MATTERS)
    return deviations, np.nan_to_num(deviations / np.hypot(spreads, least)) * matters


def _quantile(values: np.ndarray, share: float, least_known: int) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        found = np.nanquantile(values, share, axis=0)
    return np.where(np.isfinite(values).sum(axis=0) >= least_known, found, np.nan)


def _is_missed(is_absent: np.ndarray, groups: Sequence[np.ndarray]) -> np.ndarray:
    absent_shares = np.full(len(is_absent), is_absent.mean())
    for own in groups:
        absent_shares[own] = is_absent[own].mean()
    return is_absent & (absent_shares <= USUAL_SHARE)


def _words(deviations: np.ndarray, spreads: np.ndarray) -> str:
    """Name the volume first, since its size can be told."""
    farthest = np.argsort(-np.abs(spreads))[:MOST_TRAITS_NAMED]
    named = [trait for trait in farthest if abs(spreads[trait]) >= NAMED_SPREADS]
    words = [WORDS[TRAITS[trait]][int(spreads[trait] > 0)] for trait in named if trait]
    if abs(spreads[0]) >= NAMED_SPREADS:
        ratio = math.exp(deviations[0])
        words.insert(
            0, f"{ratio:.0%} of the usual volume" if ratio < 1 else f"{ratio:.1f} times the usual volume"
        )
    return ", ".join(dict.fromkeys(words))
