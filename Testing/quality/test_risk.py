import numpy as np
import pytest
from scipy.optimize import minimize

from SegmentationUncertaintyLib.assess.quality.risk import logistic_regressions


@pytest.mark.parametrize("separable", [False, True])
def test_the_regressions_reach_the_minimum_that_a_general_optimiser_finds(separable):
    rng = np.random.default_rng(0)
    centred = rng.normal(size=(200, 3))
    centred -= centred.mean(axis=0)
    logits = centred @ [2, -1, 0] + 0.5
    noise = rng.logistic(size=(200, 3)) * (not separable)
    outcomes = np.column_stack([1 / (1 + np.exp(-logits)), logits[:, None] + noise > 0])
    features = np.column_stack([np.ones(200), centred + 7])

    def loss(weights, outcome, ridge):
        scores = weights[0] + centred @ weights[1:]
        penalty = 0.01 * weights[0] ** 2 + ridge * weights[1:] @ weights[1:]
        return np.sum(np.logaddexp(0, scores) - outcome * scores) + penalty / 2

    fitted = logistic_regressions(features, outcomes)
    for weights, outcome, ridge in zip(fitted, outcomes.T, (0.05, 1, 1, 1), strict=True):
        best = minimize(loss, np.zeros(4), (outcome, ridge)).x
        assert features @ weights == pytest.approx(best[0] + centred @ best[1:], abs=1e-3)
