"""EM with a healthy-tissue atlas and a latent tumour atlas, after Menze 2010.

Each voxel is fluid, grey matter or white matter, with the atlas as prior, or else tumour. The tumour's prior
is latent: the smoothed posterior of the step before. Every class has Gaussian intensities.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from SegmentationUncertaintyLib.studies.brain.generative.atlas import FLUID, GRAY
from SegmentationUncertaintyLib.studies.brain.generative.coarse_brain import SPARSE, CoarseBrain
from SegmentationUncertaintyLib.studies.brain.generative.gaussians import Gaussians
from SegmentationUncertaintyLib.studies.brain.generative.settings import ModelSettings

STEPS = 6
# Gaussians are too sure of themselves in their tails.
MOST_LOG_LIKELIHOOD_RATIO = 8.0


@dataclass(frozen=True, eq=False)
class TumorFit:
    """The tumour's posterior at each voxel, and the weight of healthy tissue at the `SPARSE` ones."""

    tumor: np.ndarray
    healthy: np.ndarray


def fit_tumor(brain: CoarseBrain, seeds: np.ndarray, lead: str, settings: ModelSettings) -> TumorFit:
    intensities = np.array(list(brain.intensities.values()))
    tumor, tissues = seeds, brain.priors[:, SPARSE] ** 2
    for step in range(STEPS):
        latent = brain.blurred(tumor, settings.atlas_blur_mm)
        clear = np.maximum(1 - 4 * latent[SPARSE], 0)
        for _ in range(1 if step else 4):
            healthy_classes, tissues = _healthy_step(brain, intensities[:, SPARSE], tissues, clear)
        healthy = tissues[GRAY:].sum(axis=0) * (1 - tumor[SPARSE])

        near = np.flatnonzero(latent > 1e-3)
        if not near.size:
            break
        latent, values = np.minimum(latent[near], 0.98), intensities[:, near]
        brightness = brain.brightness(lead, healthy)[near]
        enhancement = brain.brightness("t1c", healthy)[near] if "t1c" in brain.intensities else 0 * brightness
        enhancing = expit(3 * (enhancement - 2))
        weights = np.array([1 - enhancing, enhancing]) * tumor[near]
        tumor_classes = Gaussians.fit(values, weights, least_variance=0.05)
        tumor_density = weights.sum(axis=1) / weights.sum() @ tumor_classes.densities(values)
        healthy_density = (healthy_classes.densities(values) * brain.priors[:, near]).sum(axis=0)
        evidence = np.log(tumor_density) - np.log(healthy_density)
        evidence = np.clip(evidence, -MOST_LOG_LIKELIHOOD_RATIO, MOST_LOG_LIKELIHOOD_RATIO)

        # Tumour is bright, or it enhances where vessels are unlikely: in tissue, and well within the tumour.
        bright = brightness - settings.tumor_brightness - 0.2 * np.average(brightness, weights=tumor[near])
        vessel = 2.4 * brain.priors[FLUID, near] + 3.2 * (1 - latent)
        plausibility = np.maximum(bright, enhancement - settings.tumor_enhancement - vessel) / 0.4
        tumor = np.zeros_like(tumor)
        tumor[near] = expit(np.minimum(evidence, plausibility) + logit(latent) + settings.tumor_log_odds)
    return TumorFit(tumor, healthy)


def _healthy_step(
    brain: CoarseBrain, intensities: np.ndarray, tissues: np.ndarray, clear: np.ndarray
) -> tuple[Gaussians, np.ndarray]:
    """Refit the three tissues where the brain is `clear` of tumour, and return them with their posteriors."""
    weights = tissues * clear
    weights[GRAY:] *= brain.depth[SPARSE] == 1
    classes = Gaussians.fit(intensities, weights, least_variance=0.02)
    joint = classes.densities(intensities) * brain.priors[:, SPARSE]
    outlier_density = 0.02 * 0.3 ** len(intensities)
    return classes, joint / (joint.sum(axis=0) + outlier_density)
