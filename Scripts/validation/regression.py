"""The one logistic regression of the small fits."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special


def logistic_weights(
    signs: np.ndarray, is_true: np.ndarray, *, ridge: float = 0, counts: ArrayLike = 1
) -> np.ndarray:
    """Return the constant, and a weight for each column. `ridge` holds back the effect of one deviation."""
    centre, spread = signs.mean(axis=0), signs.std(axis=0) + 1e-9
    rows = np.c_[np.ones(len(signs)), (signs - centre) / spread] * np.where(is_true, 1, -1)[:, None]
    penalty = ridge * (np.arange(rows.shape[1]) > 0)

    def loss(terms: np.ndarray) -> tuple[float, np.ndarray]:
        margins = rows @ terms
        slope = 2 * penalty * terms - rows.T @ (special.expit(-margins) * counts)
        return float(np.sum(np.logaddexp(0, -margins) * counts) + penalty @ terms**2), slope

    terms = optimize.minimize(loss, np.zeros(rows.shape[1]), jac=True).x
    return np.r_[terms[0] - terms[1:] @ (centre / spread), terms[1:] / spread]
