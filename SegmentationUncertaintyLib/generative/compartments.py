"""The parts of a tumour: what enhances, and what a rim encloses."""

import numpy as np
from scipy import ndimage
from scipy.special import expit

from SegmentationUncertaintyLib.generative.settings import ModelSettings


def enhancing_probability(
    enhancement: np.ndarray, tumor: np.ndarray, spacing_mm: np.ndarray, settings: ModelSettings
) -> np.ndarray:
    """Split the `tumor` into two classes by its `enhancement`, and return the posterior of the brighter.

    The classes share one variance, so the log-odds are linear in the enhancement.
    """
    enhancement = ndimage.gaussian_filter(enhancement, 0.5 / spacing_mm)
    values = enhancement[tumor > min(0.5, tumor.max() / 2)]
    cut = least = settings.enhancing_brightness
    for _ in range(10):
        # One imagined voxel in each class keeps it defined when the tumour has none.
        low = np.append(values[values <= cut], 0).mean()
        high = np.append(values[values > cut], least + 1).mean()
        cut = max(low + settings.enhancing_cut * (high - low), least)
    log_odds = np.clip(10 * (enhancement - float(cut)) / float(high - low), -12, 6)
    latent = ndimage.gaussian_filter(expit(log_odds) * tumor, 2.0 / spacing_mm)
    return expit(log_odds + np.log(np.minimum(latent / 0.3, 1) + 1e-6) * 2) * tumor


def with_enclosed(probability: np.ndarray, settings: ModelSettings) -> np.ndarray:
    """Add what a structure encloses, even through a broken rim: voxels that meet it in most directions."""
    met = np.zeros_like(probability)
    for axis in range(3):
        met += np.maximum.accumulate(probability, axis)
        met += np.flip(np.maximum.accumulate(np.flip(probability, axis), axis), axis)
    return np.maximum(probability, expit((met / 6 - settings.enclosure) / 0.04))
