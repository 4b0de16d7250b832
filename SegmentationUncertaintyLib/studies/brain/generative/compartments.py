"""The parts of a tumour: what enhances, and what a rim encloses."""

import numpy as np
from scipy import ndimage
from scipy.special import expit

from SegmentationUncertaintyLib.studies.brain.generative.settings import ModelSettings


def enhancing_probability(
    enhancement: np.ndarray, tumor: np.ndarray, spacing_mm: np.ndarray, settings: ModelSettings
) -> np.ndarray:
    """Split the `tumor` into two classes by its `enhancement`, and return the posterior of the brighter.

    The classes share one variance, so the log-odds are linear in the enhancement.
    """
    values = enhancement[tumor > 0.5]
    cut = least = settings.enhancing_brightness
    for _ in range(10):
        # One imagined voxel in each class keeps it defined when the tumour has none.
        low = np.append(values[values <= cut], 0).mean()
        high = np.append(values[values > cut], least + 1).mean()
        cut = max(low + settings.enhancing_cut * (high - low), least)
    log_odds = np.clip(10 * (enhancement - float(cut)) / float(high - low), -12, 6)
    latent = ndimage.gaussian_filter(expit(log_odds) * tumor, 2.0 / spacing_mm)
    # Enhancement comes in patches, and a patch may reach a little beyond what FLAIR shows.
    log_odds += np.log(np.minimum(latent / 0.3, 1) + 1e-6) + 5 * latent
    return expit(0.65 * log_odds) * np.clip(3 * latent, tumor, 1)


def core_probability(enhancing: np.ndarray, tumor: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """Return the chance of being enhancing tumour, or the necrosis that it encloses.

    A tumour that hardly enhances has a core all the same. No sequence outlines it, so its middle stands in.
    """
    middle = ndimage.gaussian_filter(tumor, 6.0 / spacing_mm, truncate=2.5)
    rimless = float(np.exp(-enhancing.sum() / (0.05 * tumor.sum() + 1e-6)))
    log_odds = 8 * enclosure(enhancing) + (1.5 + 5.5 * rimless) * middle - 5.5
    return np.maximum(enhancing, expit(log_odds) * np.clip(2 * middle - 0.5, tumor, 1))


def enclosure(probability: np.ndarray) -> np.ndarray:
    """Return the share of the six directions in which each voxel meets a structure, even a broken rim."""
    met = np.zeros_like(probability)
    for axis in range(3):
        met += np.maximum.accumulate(probability, axis)
        met += np.flip(np.maximum.accumulate(np.flip(probability, axis), axis), axis)
    return met / 6
