"""The careful baseline: the whole CRF as one graph, listed once, then filled and cut for every sample.

Its graph shares only the potentials with the sampler's, so it is also the reference for the sampler's tests.
"""

from itertools import count

import maxflow
import numpy as np

from SegmentationUncertaintyLib.methods.crf.graph import doubt_graph
from SegmentationUncertaintyLib.methods.crf.noise import logistic, noise_by_sample
from SegmentationUncertaintyLib.methods.crf.potentials import (
    NESTING_WEIGHT,
    potts_weights,
    to_energy,
    unary_gains,
)


class PlainCrf:
    """One node for each layer and each voxel of the domain."""

    def __init__(self, evidence, settings):
        self.evidence, self.settings = evidence, settings
        domain = evidence.domain
        voxels = np.flatnonzero(domain)
        self.numbers = np.cumsum(domain, dtype=np.int32).reshape(domain.shape) - 1
        self.first_nodes = {name: order * len(voxels) for order, name in enumerate(evidence.layers)}
        probabilities = evidence.nested_probabilities().values()
        self.gains = np.concatenate([unary_gains(one[domain], settings) for one in probabilities])

        self.edges = []
        for axis, distance_mm in enumerate(evidence.grid.spacing_mm.tolist()):
            has_next = np.roll(domain, -1, axis) & domain
            np.moveaxis(has_next, axis, 0)[-1] = False
            here = np.flatnonzero(has_next)
            there = here + int(np.prod(domain.shape[axis + 1 :]))
            for name, layer in evidence.layers.items():
                weights = potts_weights(layer.guides, here, there, distance_mm, settings).astype(float)
                ends = (self.numbers.take(end) + self.first_nodes[name] for end in (here, there))
                self.edges.append((*ends, weights, weights))
        for name, layer in evidence.layers.items():
            if layer.within:
                ends = (self.numbers.take(voxels) + self.first_nodes[one] for one in (layer.within, name))
                self.edges.append((*ends, np.full(len(voxels), float(NESTING_WEIGHT)), np.zeros(len(voxels))))

    def cut(self, noise=0):
        """Return the best labelling of the nodes. The sink's side is in."""
        gains = self.gains + noise
        graph = maxflow.GraphFloat(len(gains), sum(len(edges[0]) for edges in self.edges))
        nodes = graph.add_nodes(len(gains))
        for edges in self.edges:
            graph.add_edges(*edges)
        graph.add_grid_tedges(nodes, np.maximum(-gains, 0), np.maximum(gains, 0))
        graph.maxflow()
        return graph.get_grid_segments(nodes)

    def voxel_noise(self, random):
        return to_energy(logistic(len(self.gains), random))

    def same_noise(self, perturbation, seed):
        """Yield the sampler's noise at the nodes where it draws any, and voxel noise at all the others."""
        graph = doubt_graph(self.evidence, self.settings)
        drawn = [
            self.numbers[layer.box].take(layer.voxels) + self.first_nodes[name]
            for name, layer in graph.layers.items()
        ]
        random = np.random.default_rng([seed, 1])
        for partial_noise in map(noise_by_sample(graph, self.settings, perturbation, seed), count()):
            noise = self.voxel_noise(random)
            noise[np.concatenate(drawn)] = partial_noise
            yield noise

    def labelling_of(self, samples, sample=None):
        """Return one of the sampler's samples, or else its estimate, in this graph's order of nodes."""
        return np.concatenate(
            [
                part.on_grid(part.estimate if sample is None else part.mask(sample), samples.grid)[
                    self.evidence.domain
                ]
                for part in samples.structures.values()
            ]
        )
