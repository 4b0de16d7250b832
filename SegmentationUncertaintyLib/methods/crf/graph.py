"""The part of the CRF that is in doubt, as a graph. Voxels beyond doubt act on it only through its gains."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import sparse

from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.evidence import Evidence, Layer
from SegmentationUncertaintyLib.core.grid import Box, Grid
from SegmentationUncertaintyLib.methods.crf.cut import Nesting
from SegmentationUncertaintyLib.methods.crf.potentials import is_doubtful, potts_weights, unary_gains
from SegmentationUncertaintyLib.methods.crf.settings import CrfSettings


@dataclass(frozen=True, eq=False)
class LayerNodes:
    """One layer's share of the graph, cropped to where its structure can be.

    Attributes
    ----------
    box, grid, guides
        The block of the evidence's grid, and the geometry and guides of that block.
    certain
        The voxels of the block that are in the structure beyond doubt (bool).
    voxels, nodes
        Ascending flat indices of its doubtful voxels, and their numbers in the graph.
    """

    box: Box
    grid: Grid
    guides: tuple[np.ndarray, ...]
    certain: np.ndarray
    voxels: np.ndarray
    nodes: slice

    def node_numbers(self) -> np.ndarray:
        """Return each voxel's node, or -1 where it has none."""
        numbers = np.full(self.grid.shape, -1, np.int32)
        np.put(numbers, self.voxels, np.arange(self.nodes.start, self.nodes.stop))
        return numbers

    def painted(self, values: np.ndarray) -> np.ndarray:
        """Return the block with one of `values` at each doubtful voxel, and 1 at the certain ones."""
        block = self.certain.astype(values.dtype)
        np.put(block, self.voxels, values)
        return block


@dataclass(frozen=True, eq=False)
class DoubtGraph:
    """The nodes' `gains`, the symmetric `weights` of the edges within layers, and the ties between layers."""

    layers: dict[str, LayerNodes]
    gains: np.ndarray
    weights: sparse.csr_array
    nestings: list[Nesting]


def doubt_graph(evidence: Evidence, settings: CrfSettings) -> DoubtGraph:
    layers: dict[str, LayerNodes] = {}
    gains, edges, nestings = [], [], []
    count = 0
    for name, probability in evidence.nested_probabilities().items():
        layer = evidence.layers[name]
        own = layers[name] = _layer_nodes(layer, probability, evidence.grid, settings, first_node=count)
        count = own.nodes.stop
        numbers = own.node_numbers()
        gain = unary_gains(probability[own.box].take(own.voxels), settings)
        for indices, neighbors, weights in _spatial_edges(own, evidence.domain[own.box].copy(), settings):
            others = numbers.take(neighbors)
            free = others >= 0
            edges.append((indices[free] + own.nodes.start, others[free], weights[free]))
            gain[indices[~free]] += np.where(own.certain.take(neighbors[~free]), 1, -1) * weights[~free]
        if layer.within is not None:
            nestings.append(_nesting(own, layers[layer.within]))
        gains.append(gain)
    rows, columns, weights = (np.concatenate(part, dtype=np.int32) for part in zip(*edges, strict=True))
    matrix = sparse.csr_array((weights, (rows, columns)), shape=(count, count))
    return DoubtGraph(layers, np.concatenate(gains), matrix, nestings)


def _layer_nodes(
    layer: Layer, probability: np.ndarray, grid: Grid, settings: CrfSettings, *, first_node: int
) -> LayerNodes:
    box = bounding_box(probability > settings.certainty, margin_voxels=1)
    doubtful = is_doubtful(probability[box], settings)
    voxels = np.flatnonzero(doubtful)
    return LayerNodes(
        box,
        grid.cropped(box),
        tuple(np.ascontiguousarray(guide[box]) for guide in layer.guides),
        (probability[box] > 0.5) & ~doubtful,
        voxels,
        slice(first_node, first_node + len(voxels)),
    )


def _spatial_edges(
    layer: LayerNodes, domain: np.ndarray, settings: CrfSettings
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each of the six directions, yield positions in `layer.voxels`, their neighbours, and weights."""
    shape = layer.grid.shape
    coordinates = np.unravel_index(layer.voxels, shape)
    for axis, step in product(range(3), (-1, 1)):
        indices = np.flatnonzero(coordinates[axis] != (0 if step < 0 else shape[axis] - 1))
        offset = step * int(np.prod(shape[axis + 1 :]))
        indices = indices[domain.take(layer.voxels[indices] + offset)]
        voxels = layer.voxels[indices]
        distance_mm = float(layer.grid.spacing_mm[axis])
        weights = potts_weights(layer.guides, voxels, voxels + offset, distance_mm, settings)
        yield indices, voxels + offset, weights


def _nesting(inner: LayerNodes, outer: LayerNodes) -> Nesting:
    """Tie each inner node to the outer one at its voxel. Where there is none, the outer voxel is certain."""
    coordinates = np.unravel_index(inner.voxels, inner.grid.shape)
    shifts = (own.start - other.start for own, other in zip(inner.box, outer.box, strict=True))
    enclosing = outer.node_numbers()[tuple(map(np.add, coordinates, shifts))]
    indices = np.flatnonzero(enclosing >= 0)
    return Nesting(indices + inner.nodes.start, enclosing[indices].astype(np.intp))
