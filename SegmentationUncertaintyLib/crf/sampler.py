"""Perturb-and-MAP: each sample is the best segmentation under randomly perturbed evidence."""

import numpy as np

from SegmentationUncertaintyLib.crf.cut import Cutter
from SegmentationUncertaintyLib.crf.evidence import Evidence
from SegmentationUncertaintyLib.crf.graph import LayerNodes, doubt_graph
from SegmentationUncertaintyLib.crf.noise import perturbations
from SegmentationUncertaintyLib.crf.settings import CrfSettings, Perturbation
from SegmentationUncertaintyLib.progress import Progress, silent
from SegmentationUncertaintyLib.samples import Samples, StructureSamples


def sample_crf(
    evidence: Evidence,
    *,
    settings: CrfSettings,
    perturbation: Perturbation,
    count: int,
    seed: int,
    progress: Progress = silent,
) -> Samples:
    """Draw `count` segmentations of all layers at once (Alberts 2016, equation 4).

    The estimate is the MAP segmentation without noise, and a voxel's probability is the share of the
    samples that hold it. With the same seed, a longer run begins with the samples of a shorter one.
    """
    graph = doubt_graph(evidence, settings)
    cutter = Cutter(graph.weights, graph.nestings)
    estimate = cutter.best_labelling(graph.gains)
    noise = perturbations(graph, settings, perturbation, seed)
    labellings = np.empty((count, len(graph.gains)), bool)
    for sample in range(count):
        labellings[sample] = cutter.best_labelling(graph.gains + next(noise))
        progress((sample + 1) / count, "Sampling segmentations")
    structures = {
        name: _structure_samples(layer, estimate[layer.nodes], labellings[:, layer.nodes])
        for name, layer in graph.layers.items()
    }
    return Samples(evidence.grid, structures)


def _structure_samples(layer: LayerNodes, estimate: np.ndarray, labellings: np.ndarray) -> StructureSamples:
    votes = labellings.sum(axis=0, dtype=np.int32)
    unanimous = votes == len(labellings)
    varying = np.flatnonzero((votes > 0) & ~unanimous)
    return StructureSamples(
        layer.box,
        layer.painted(estimate),
        layer.painted((votes / len(labellings)).astype(np.float32)),
        layer.painted(unanimous),
        layer.voxels[varying],
        labellings.take(varying, axis=1),
    )
