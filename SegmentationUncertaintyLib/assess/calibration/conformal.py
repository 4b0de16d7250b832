"""Conformal intervals whose width follows each case's difficulty."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from SegmentationUncertaintyLib.assess.calibration.sites import SiteOffset

CROSS_FITS = 10
# Stopping early keeps the weights near their even start, which a few dozen patients cannot overrule safely.
WEIGHT_UPDATES = 12

Features = Mapping[str, float]


def patients_needed(level: float) -> int:
    return math.ceil(level / (1 - level) - 1e-9)


@dataclass(frozen=True)
class ErrorModel:
    """One quantity's error: the site's `offset`, and about `shift` scales.

    The scale is the features summed with `weights`. `scores` are the calibration patients' distances from
    that, in scales, ascending. All of it is in the unit of the value to the `power`: a root makes errors grow
    with the value, and reach further up than down.
    """

    weights: dict[str, float]
    shift: float
    scores: list[float]
    power: float = 1.0
    offset: SiteOffset | None = None

    @classmethod
    def fit(
        cls, features: Sequence[Features], errors: np.ndarray, weights: Mapping[str, float] | None = None
    ) -> "ErrorModel":
        """Fit to each patient's features and error, reference minus estimate.

        Each score comes from weights and a shift that were fitted without that patient. `weights` that are
        known from other patients are taken as they are, and then there is no shift.
        """
        names = list(weights or features[0])
        table = np.array([[patient[name] for name in names] for patient in features])
        if weights:
            return cls(dict(weights), 0.0, np.sort(np.abs(errors) / (table @ [*weights.values()])).tolist())
        scores = np.empty(len(errors))
        folds = np.arange(len(errors)) % CROSS_FITS
        for fold in np.unique(folds):
            held = folds == fold
            fitted, shift = _fitted(table[~held], errors[~held])
            scores[held] = np.abs(errors[held] / (table[held] @ fitted) - shift)
        fitted, shift = _fitted(table, errors)
        return cls(dict(zip(names, fitted.tolist(), strict=True)), shift, np.sort(scores).tolist())

    def offset_and_spread(self, features: Features, level: float) -> tuple[float, float]:
        """The error lies within the spread of the offset for a share `level` of patients."""
        count = len(self.scores)
        if count >= patients_needed(level):
            radius = self.scores[math.ceil((count + 1) * level - 1e-9) - 1]
        else:
            # Beyond the largest score, errors are taken to thin out as Laplace's do.
            radius = self.scores[-1] * math.log(1 - level) / math.log(1 / (count + 1))
        scale = sum(weight * features[name] for name, weight in self.weights.items())
        offset, offset_sd = self.offset.at(features) if self.offset else (0, 0)
        site_spread = offset_sd * NormalDist().inv_cdf((1 + level) / 2)
        return offset + scale * self.shift, math.hypot(scale * radius, site_spread)

    def true_values(self, value: float, features: Features, level: float, errors: np.ndarray) -> np.ndarray:
        """`errors` are in spreads, so that -1 and 1 give the bounds at `level`."""
        offset, spread = self.offset_and_spread(in_powers(value, features, self.power), level)
        powers = value**self.power + offset + spread * errors
        return powers if self.power == 1 else np.maximum(powers, 0) ** (1 / self.power)


def in_powers(value: float, features: Features, power: float) -> Features:
    """Turn features in the value's own unit into steps of the value to the `power`."""
    if power == 1:
        return features
    return {name: (value + step) ** power - value**power for name, step in features.items()}


def _fitted(features: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, float]:
    """Raise the likelihood of Laplace errors by multiplicative updates, which keep the weights positive."""
    typical = features.mean(axis=0)
    used = typical > 0
    features = features[:, used] / typical[used]
    # A bias counts too: the shift is in scales, so a bias that grows with size needs a scale that does.
    sizes = np.abs(errors) + 1e-6
    weights = np.full(used.sum(), sizes.mean() / used.sum())
    for _ in range(WEIGHT_UPDATES):
        scales = features @ weights
        weights *= (features.T @ (sizes / scales**2)) / (features.T @ (1 / scales))
    all_weights = np.zeros(len(used))
    all_weights[used] = weights / typical[used]
    return all_weights, float(np.median(errors / (features @ weights)))
