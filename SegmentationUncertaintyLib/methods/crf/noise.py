"""The three perturbations of the gains (Alberts 2016, section 2.1, and our correlated one).

The paper adds a Gumbel draw to each of a node's two labels. Only their difference matters, and that is
logistic, so one draw is enough.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from SegmentationUncertaintyLib.core.options import Perturbation
from SegmentationUncertaintyLib.methods.crf.graph import DoubtGraph, LayerNodes
from SegmentationUncertaintyLib.methods.crf.potentials import to_energy
from SegmentationUncertaintyLib.methods.crf.settings import CrfSettings
from SegmentationUncertaintyLib.methods.crf.supervoxels import supervoxels

Draw = Callable[[np.random.Generator], np.ndarray]
"""Draws one sample's noise for the nodes of one layer, in log-odds."""

# A smooth field is white noise on knots, blurred. Knots this many kernel widths apart leave no pattern.
KNOT_SPACING = 1.5


def noise_by_sample(
    graph: DoubtGraph, settings: CrfSettings, perturbation: Perturbation, seed: int
) -> Callable[[int], np.ndarray]:
    """Return the function from a sample's number to its addition to `graph.gains`."""
    draws = [_layer_noise(layer, settings, perturbation) for layer in graph.layers.values()]

    def noise(sample: int) -> np.ndarray:
        layers = [draw(np.random.default_rng([seed, sample, layer])) for layer, draw in enumerate(draws)]
        return to_energy(np.concatenate(layers))

    return noise


def logistic(count: int, random: np.random.Generator) -> np.ndarray:
    """Draw standard logistic noise in single precision, several times faster than `random.logistic`."""
    uniform = random.random(count, np.float32)
    # The smallest step of `uniform` keeps the lowest draw finite, and the mirror image of the highest.
    return np.log((uniform + 2**-24) / (1 - uniform))


def _layer_noise(layer: LayerNodes, settings: CrfSettings, perturbation: Perturbation) -> Draw:
    match Perturbation(perturbation):
        case Perturbation.VOXEL:
            return partial(logistic, len(layer.voxels))
        case Perturbation.SUPERVOXEL:
            labels = supervoxels(layer.guides, layer.grid)
            count, members = int(labels.max()) + 1, labels.take(layer.voxels)
            return lambda random: logistic(count, random).take(members)
        case Perturbation.CORRELATED:
            return _correlated_noise(layer, settings)


def _correlated_noise(layer: LayerNodes, settings: CrfSettings) -> Draw:
    sides = list(zip(layer.grid.shape, layer.grid.spacing_mm, strict=True))
    fields = [
        (amplitude, [_blur(*side, width_mm) for side in sides])
        for width_mm, amplitude in settings.field_noise
    ]
    through_planes = np.hstack([np.ones((sides[0][0], 1), np.float32), *(blurs[0] for _, blurs in fields)])

    def draw(random: np.random.Generator) -> np.ndarray:
        # The widest noise comes first, so that it does not change with the number of nodes.
        planes = [np.full((1, *layer.grid.shape[1:]), settings.structure_noise * random.normal(), np.float32)]
        for amplitude, (along_k, along_j, along_i) in fields:
            knots = random.standard_normal((along_k.shape[1], along_j.shape[1], along_i.shape[1]), np.float32)
            planes.append(along_j @ (amplitude * knots @ along_i.T))
        smooth = np.tensordot(through_planes, np.concatenate(planes), 1)
        return smooth.take(layer.voxels) + logistic(len(layer.voxels), random)

    return draw


def _blur(size: int, spacing_mm: float, width_mm: float) -> np.ndarray:
    """Return the (voxels, knots) matrix of Gaussian weights along one axis that keeps the variance at 1."""
    voxels = np.arange(size) * spacing_mm / width_mm
    knots = np.arange(-KNOT_SPACING, voxels[-1] + 2 * KNOT_SPACING, KNOT_SPACING)
    distances = np.abs(voxels[:, None] - knots)
    # Far tails would be subnormal numbers, on which processors are slow.
    weights = np.exp(-0.5 * distances**2) * (distances < 5)
    return (weights / np.linalg.norm(weights, axis=1, keepdims=True)).astype(np.float32)
