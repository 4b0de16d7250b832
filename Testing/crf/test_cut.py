from itertools import product

import numpy as np
import pytest
from scipy import sparse

from SegmentationUncertaintyLib.methods.crf.cut import Cutter, Nesting


@pytest.mark.parametrize("seed", range(20))
def test_the_cut_is_the_smallest_best_labelling_by_brute_force(seed):
    random = np.random.default_rng(seed)
    # Three layers of four nodes. Small whole numbers make ties common.
    weights = np.triu(random.integers(1, 4, (12, 12)) * (random.random((12, 12)) < 0.5), 1)
    weights = (weights * np.kron(np.eye(3), np.ones((4, 4)))).astype(np.int32)
    third_within = random.choice([0, 4])
    nestings = [
        Nesting(np.arange(4, 8), np.arange(4)),
        Nesting(np.arange(8, 11), np.arange(3) + third_within),
    ]
    cutter = Cutter(sparse.csr_array(weights + weights.T), nestings)

    labellings = np.array(list(product([False, True], repeat=12)))
    for inner, outer in nestings:
        labellings = labellings[(labellings[:, inner] <= labellings[:, outer]).all(axis=1)]
    costs = ((labellings[:, :, None] != labellings[:, None, :]) * weights).sum(axis=(1, 2))
    for gains in random.integers(-6, 7, (25, 12), np.int32):
        scores = labellings @ gains - costs
        smallest_best = labellings[scores == scores.max()].all(axis=0)
        np.testing.assert_array_equal(cutter.best_labelling(gains), smallest_best)
