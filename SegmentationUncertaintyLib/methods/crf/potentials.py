"""The terms of the CRF's energy (Alberts 2016, equation 1).

A labelling earns the gain of every node that it takes in, and pays the weight of every edge that it cuts.
Energies are whole numbers, so sums are exact in any order, and two solvers agree to the last voxel.
"""

from collections.abc import Sequence

import numpy as np

from SegmentationUncertaintyLib.methods.crf.settings import CrfSettings

UNITS_PER_LOG_ODDS = 256
CERTAIN_GAIN = 2**20
"""The gain of evidence beyond doubt: 4096 in log-odds, far more than a voxel's edges and noise together."""
NESTING_WEIGHT = 2**23
"""The cost of a voxel that is in a structure and not in the one that encloses it. It is never paid."""


def to_energy(log_odds: np.ndarray) -> np.ndarray:
    return np.rint(log_odds * UNITS_PER_LOG_ODDS).astype(np.int32)


def is_doubtful(probability: np.ndarray, settings: CrfSettings) -> np.ndarray:
    return (probability > settings.certainty) & (probability < 1 - settings.certainty)


def unary_gains(probability: np.ndarray, settings: CrfSettings) -> np.ndarray:
    """Return what each voxel gains by joining the structure: its tempered log-odds."""
    gains = np.where(probability > 0.5, CERTAIN_GAIN, -CERTAIN_GAIN).astype(np.int32)
    doubtful = is_doubtful(probability, settings)
    chance = probability[doubtful].astype(float)
    gains[doubtful] = to_energy(np.log(chance / (1 - chance)) / settings.temperature)
    return gains


def potts_weights(
    guides: Sequence[np.ndarray],
    voxels: np.ndarray,
    neighbors: np.ndarray,
    distance_mm: float,
    settings: CrfSettings,
) -> np.ndarray:
    """Return the cost of separating `voxels` from their `neighbors`, both flat indices.

    A face's area per voxel volume is one over the distance between the two centres, so the MAP
    segmentation of a shape does not depend on the spacing.
    """
    squared_step = np.zeros(len(voxels), np.float32)
    for guide in guides:
        squared_step += np.square(np.subtract(guide.take(voxels), guide.take(neighbors), dtype=np.float32))
    contrast = squared_step / (max(len(guides), 1) * (settings.contrast_per_mm * distance_mm) ** 2)
    return to_energy(settings.edge_weight_mm / distance_mm / (1 + contrast))
