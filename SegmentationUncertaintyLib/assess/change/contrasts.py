"""Draws of a change: each visit's own truths, paired so that the error which repeats cancels."""

import math
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from SegmentationUncertaintyLib.assess.truths.draws import DRAWS, Truth
from SegmentationUncertaintyLib.io.results.lesions import Bounds

PAIRS = 20_000
# How far a size varies between two scans of one day, as a share of it. A cautious choice, not a fit.
RESCAN_SPREAD = 0.05
# A volume that may be zero could have grown without limit. These keep such a ratio finite.
LEAST_ML, LEAST_SHARE = 1e-4, 0.02


class Contrast(NamedTuple):
    """Draws of the ratio of a later size to an earlier one, and the chance that each is measurable."""

    ratios: np.ndarray
    measurable_before: float
    measurable_now: float


def contrast(earlier: Truth, later: Truth, correlation: float, least_ml: float = 0) -> Contrast:
    before, now = (1 - truth.chance_below(least_ml) if truth.value else 0.0 for truth in (earlier, later))
    return Contrast(ratios_of(ascending(earlier), ascending(later), correlation), before, now)


def ascending(truth: Truth) -> Truth:
    return replace(truth, draws=np.sort(truth.draws))


def ratios_of(earlier: Truth, later: Truth, correlation: float) -> np.ndarray:
    """The draws of both must be in the order of the error that repeats."""
    # What was not found in one scan says nothing of the error in the other.
    ranks, rescans = _pairs(_repeated(earlier, later, correlation) if earlier.value and later.value else 0)
    first, second = (
        np.maximum(truth.draws[own], max(LEAST_SHARE * truth.value, LEAST_ML))
        * np.exp(RESCAN_SPREAD * rescan)
        for truth, own, rescan in zip((earlier, later), ranks, rescans, strict=True)
    )
    return np.asarray(second / first)


def differences_of(earlier: Truth, later: Truth, correlation: float, rescan_sd: float) -> np.ndarray:
    """Draw the change in a derived quantity, in its own unit."""
    ranks, rescans = _pairs(_repeated(earlier, later, correlation))
    changes = np.sort(later.draws)[ranks[1]] - np.sort(earlier.draws)[ranks[0]]
    return np.asarray(changes + rescan_sd * (rescans[1] - rescans[0]))


def percent_range(ratio: float, ratios: np.ndarray, level: float) -> Bounds:
    percent = Truth(float(100 * ratio - 100), 100 * ratios - 100)
    return Bounds(percent.value, *percent.bounds(level))


def _repeated(earlier: Truth, later: Truth, correlation: float) -> float:
    """Two scans are seldom cut at the same place."""
    return 0 if earlier.partly_hidden or later.partly_hidden else correlation


@cache
def _pairs(correlation: float) -> tuple[np.ndarray, np.ndarray]:
    """Return, for both visits, which of its ordered draws each pair takes, and a normal error of the scan."""
    errors, rescans = np.random.default_rng(0).standard_normal((2, 2, PAIRS))
    errors[1] = correlation * errors[0] + math.sqrt(1 - correlation**2) * errors[1]
    return (ndtr(errors) * DRAWS).astype(int), rescans
