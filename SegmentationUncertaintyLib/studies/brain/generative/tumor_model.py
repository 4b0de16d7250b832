"""Tumour probabilities from one patient's scans alone."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage
from scipy.special import expit

from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.studies.brain.generative.coarse_brain import CoarseBrain, coarse_brain
from SegmentationUncertaintyLib.studies.brain.generative.compartments import (
    core_probability,
    enclosure,
    enhancing_probability,
)
from SegmentationUncertaintyLib.studies.brain.generative.latent_atlas import fit_tumor
from SegmentationUncertaintyLib.studies.brain.generative.seeds import tumor_seeds
from SegmentationUncertaintyLib.studies.brain.generative.settings import ModelSettings


def tumor_probabilities(
    sequences: Mapping[str, np.ndarray], brain: np.ndarray, grid: Grid
) -> dict[str, np.ndarray]:
    """Return the probability of each structure that the sequences show, as float32 on `grid`.

    Parameters
    ----------
    sequences
        Co-registered scans, standardised inside `brain` and 0 outside. "flair" or "t2" shows "whole_tumor";
        "t1c" shows "tumor_core" and "enhancing_tumor"; "t1" helps.
    grid
        Its axes run roughly to superior, posterior and left.
    """
    return fitted_probabilities(coarse_brain(sequences, brain, grid), sequences, brain, grid, ModelSettings())


def fitted_probabilities(
    coarse: CoarseBrain,
    sequences: Mapping[str, np.ndarray],
    brain: np.ndarray,
    grid: Grid,
    settings: ModelSettings,
) -> dict[str, np.ndarray]:
    """Do all that follows the atlas registration, which tuning need not repeat."""
    lead = next(name for name in ("flair", "t2", "t1c") if name in sequences)
    seeds = tumor_seeds(coarse, lead, settings)
    fit = fit_tumor(coarse, seeds.tumor, lead, settings)
    # On T1c alone there is no oedema around a thin rim, and the latent atlas would wear it away.
    posterior = np.maximum(fit.tumor, seeds.tumor) if lead == "t1c" else fit.tumor
    tumor = ndimage.gaussian_filter(coarse.volume(posterior), 1.0 / coarse.grid.spacing_mm)
    enclosed = expit((enclosure(tumor) - settings.tumor_enclosure) / 0.04)
    tumor = Image(np.maximum(tumor, enclosed), coarse.grid)

    box = grid.box_covering(coarse.grid.cropped(bounding_box(tumor.voxels > 1e-3, 1)))
    whole = tumor.resampled(grid.cropped(box)).voxels * brain[box]
    found = {} if lead == "t1c" else {"whole_tumor": whole}
    if "t1c" in sequences:
        enhancement = np.zeros_like(whole)
        for name, weight in (("t1c", 1), ("t1", -settings.t1_weight)):
            if name in sequences:
                median, deviation = coarse.brightness_scale(name, fit.healthy)
                enhancement += weight * (sequences[name][box] - median) / deviation
        enhancing = enhancing_probability(enhancement, whole, grid.spacing_mm, settings) * brain[box]
        found |= {
            "tumor_core": core_probability(enhancing, whole, grid.spacing_mm),
            "enhancing_tumor": enhancing,
        }

    probabilities = {name: np.zeros(grid.shape, np.float32) for name in found}
    for name, probability in found.items():
        probabilities[name][box] = seeds.presence * probability * brain[box]
    return probabilities
