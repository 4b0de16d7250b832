"""Making a voxel's probability mean what it says."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

BIN_EDGES = np.r_[0, 1 / (1 + np.exp(-np.linspace(-7, 7, 29))), 1]


def binned(probability: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return, per bin, the voxels, their summed probability and the true ones: shape (3, bins).

    Voxels at exactly 0 are left out: their number is that of the field of view.
    """
    possible = probability > 0
    values = probability[possible]
    bins = np.searchsorted(BIN_EDGES[1:-1], values)
    return np.array(
        [np.bincount(bins, weights, len(BIN_EDGES) - 1) for weights in (None, values, truth[possible])], float
    )


def capped(cases: Sequence[np.ndarray]) -> np.ndarray:
    """Scale each case's `binned` voxels down to the median size, or one huge failure would speak for all."""
    sizes = np.array([case[1].sum() for case in cases]) + 1
    return np.minimum(np.median(sizes) / sizes, 1)[:, None, None] * cases


@dataclass(frozen=True)
class Reliability:
    """A rising curve from the `stated` probability to the share of such voxels `observed` to be true."""

    stated: list[float]
    observed: list[float]

    @classmethod
    def fit(cls, cases: Sequence[np.ndarray]) -> "Reliability":
        """Fit to each case's `binned` voxels. 0 and ½ stay put, so that the outline still lies at ½."""
        from scipy.optimize import isotonic_regression

        counts, sums, true = capped(cases).sum(axis=0)
        filled = counts > 0
        stated, observed = sums[filled] / counts[filled], true[filled] / counts[filled]
        if filled.any():
            observed = isotonic_regression(observed, weights=counts[filled]).x
        low, high = stated < 0.5, stated > 0.5
        return cls(
            [0.0, *stated[low].tolist(), 0.5, *stated[high].tolist()],
            [
                0.0,
                *np.minimum(observed[low], 0.499).tolist(),
                0.5,
                *np.maximum(observed[high], 0.501).tolist(),
            ],
        )

    def apply(self, probability: np.ndarray) -> np.ndarray:
        return np.interp(probability, self.stated, self.observed).astype(np.float32)
