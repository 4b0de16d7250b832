"""Conformal intervals whose width follows each case's difficulty."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

CROSS_FITS = 10
# Stopping early keeps the weights near their even start, which a few dozen patients cannot overrule safely.
WEIGHT_UPDATES = 12


def patients_needed(level: float) -> int:
    return math.ceil(level / (1 - level) - 1e-9)


@dataclass(frozen=True)
class ErrorModel:
    """One quantity's error: about `shift` scales, where the scale is the features summed with `weights`.

    `scores` are the calibration patients' distances from that, in scales, ascending.
    """

    weights: dict[str, float]
    shift: float
    scores: list[float]

    @classmethod
    def fit(cls, features: Sequence[Mapping[str, float]], errors: np.ndarray) -> "ErrorModel":
        """Fit to each patient's features and error, reference minus estimate.

        Each score comes from weights and a shift that were fitted without that patient.
        """
        names = list(features[0])
        table = np.array([[patient[name] for name in names] for patient in features])
        scores = np.empty(len(errors))
        folds = np.arange(len(errors)) % CROSS_FITS
        for fold in np.unique(folds):
            held = folds == fold
            weights, shift = _fitted(table[~held], errors[~held])
            scores[held] = np.abs(errors[held] / (table[held] @ weights) - shift)
        weights, shift = _fitted(table, errors)
        return cls(dict(zip(names, weights.tolist(), strict=True)), shift, np.sort(scores).tolist())

    def error_bounds(
        self, features: Mapping[str, float], level: float, widening: float = 1
    ) -> tuple[float, float]:
        """Return the errors between which the true one lies for a share `level` of patients."""
        count = len(self.scores)
        if count >= patients_needed(level):
            radius = self.scores[math.ceil((count + 1) * level - 1e-9) - 1]
        else:
            # Beyond the largest score, errors are taken to thin out as Laplace's do.
            radius = self.scores[-1] * math.log(1 - level) / math.log(1 / (count + 1))
        scale = sum(weight * features[name] for name, weight in self.weights.items())
        return scale * (self.shift - widening * radius), scale * (self.shift + widening * radius)


def _fitted(features: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, float]:
    """Raise the likelihood of Laplace errors by multiplicative updates, which keep the weights positive."""
    typical = features.mean(axis=0)
    used = typical > 0
    features = features[:, used] / typical[used]
    sizes = np.abs(errors - np.median(errors)) + 1e-6
    weights = np.full(used.sum(), sizes.mean() / used.sum())
    for _ in range(WEIGHT_UPDATES):
        scales = features @ weights
        weights *= (features.T @ (sizes / scales**2)) / (features.T @ (1 / scales))
    all_weights = np.zeros(len(used))
    all_weights[used] = weights / typical[used]
    return all_weights, float(np.median(errors / (features @ weights)))
