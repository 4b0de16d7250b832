"""Perturb-and-MAP: each sample is the best segmentation under randomly perturbed evidence."""

import numpy as np

from SegmentationUncertaintyLib.core.evidence import Evidence
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.options import Perturbation
from SegmentationUncertaintyLib.core.progress import Progress, silent
from SegmentationUncertaintyLib.core.samples import Preview, Samples, StructureSamples
from SegmentationUncertaintyLib.core.threads import in_threads
from SegmentationUncertaintyLib.methods.crf.cut import Cutter
from SegmentationUncertaintyLib.methods.crf.graph import DoubtGraph, LayerNodes, doubt_graph
from SegmentationUncertaintyLib.methods.crf.noise import noise_by_sample
from SegmentationUncertaintyLib.methods.crf.settings import CrfSettings


def sample_crf(
    evidence: Evidence,
    *,
    settings: CrfSettings,
    perturbation: Perturbation,
    count: int,
    seed: int,
    progress: Progress = silent,
    preview: Preview | None = None,
) -> Samples:
    """Draw `count` segmentations of all layers at once (Alberts 2016, equation 4).

    The estimate is the MAP segmentation without noise, and a voxel's probability is the share of the
    samples that hold it. With the same seed, a longer run begins with the samples of a shorter one.
    """
    graph = doubt_graph(evidence, settings)
    cutter = Cutter(graph.weights, graph.nestings)
    estimate = cutter.best_labelling(graph.gains)
    if preview:
        preview(_samples(evidence.grid, graph, estimate, estimate[None]))
    noise = noise_by_sample(graph, settings, perturbation, seed)
    labellings = np.empty((count, len(graph.gains)), bool)
    drawn = in_threads(lambda sample: cutter.best_labelling(graph.gains + noise(sample)), range(count))
    for sample, labelling in enumerate(drawn):
        labellings[sample] = labelling
        progress((sample + 1) / count, "Sampling segmentations")
    return _samples(evidence.grid, graph, estimate, labellings)


def _samples(grid: Grid, graph: DoubtGraph, estimate: np.ndarray, labellings: np.ndarray) -> Samples:
    structures = {
        name: _structure_samples(layer, estimate[layer.nodes], labellings[:, layer.nodes])
        for name, layer in graph.layers.items()
    }
    return Samples(grid, structures)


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
