"""Exact minimum cuts of one graph under many sets of gains, at a fraction of the cost of cutting it whole.

A node that gains even if all its undecided neighbours go against it is in the best labelling; one that
does not gain even if they all side with it is out. Each decision tightens these bounds for the neighbours.
Only the nodes left over go to the max-flow solver.
"""

from collections.abc import Sequence
from typing import NamedTuple

import maxflow
import numpy as np
from scipy import sparse

from SegmentationUncertaintyLib.methods.crf.potentials import NESTING_WEIGHT

# Deciding by bounds stops paying once a round leaves more than this share of its nodes undecided.
STALLED_SHARE = 0.7


class Nesting(NamedTuple):
    """Pairs of nodes in two layers: an `inner` node can be in only if its `outer` one is."""

    inner: np.ndarray
    outer: np.ndarray

    def where(self, wanted: np.ndarray) -> "Nesting":
        kept = np.flatnonzero(wanted)
        return Nesting(self.inner.take(kept), self.outer.take(kept))


class Cutter:
    """Maximises the gains of the nodes taken in, less the weights of the edges cut.

    Parameters
    ----------
    weights
        The edges, as a symmetric matrix of integers.
    nestings
        One for each enclosed layer, outermost first.
    """

    def __init__(self, weights: sparse.csr_array, nestings: Sequence[Nesting]) -> None:
        self._weights = weights
        self._nestings = nestings
        self._total_weights = weights @ np.ones(weights.shape[0], np.int32)

    def best_labelling(self, gains: np.ndarray) -> np.ndarray:
        """Return which nodes are in (bool), given integer gains. Of equally good labellings, the smallest."""
        # What a node gains by joining, if none of its neighbours is in, and if all are.
        alone, surrounded = gains - self._total_weights, gains + self._total_weights
        worst, best = alone.copy(), surrounded.copy()
        inside, outside = np.zeros((2, len(gains)), bool)
        nestings = _decide(worst, best, self._nestings, inside, outside)
        free = np.flatnonzero(~(inside | outside))
        weights = self._weights[free]
        stalled = False
        while free.size:
            worst[free] = alone.take(free) + 2 * (weights @ inside)
            if stalled:
                inside[free] = _cut(free, worst.take(free), weights[:, free], nestings)
                break
            best[free] = surrounded.take(free) - 2 * (weights @ outside)
            nestings = _decide(worst, best, nestings, inside, outside)
            kept = np.flatnonzero(~(inside.take(free) | outside.take(free)))
            stalled = kept.size > STALLED_SHARE * free.size
            free, weights = free.take(kept), weights[kept]
        return inside


def _decide(
    worst: np.ndarray, best: np.ndarray, nestings: Sequence[Nesting], inside: np.ndarray, outside: np.ndarray
) -> list[Nesting]:
    """Add to `inside` and `outside` the nodes that the bounds on their gains decide, altering the bounds.

    A node leaves together with those that it encloses, and joins together with those that enclose it.
    Returns the pairs of which neither node is decided yet.
    """
    binding: list[Nesting] = []
    for nesting in reversed(nestings):
        inner, outer = pairs = nesting.where(best.take(nesting.inner) > 0)
        best[outer] += best.take(inner)
        binding.insert(0, pairs)
    outside |= best <= 0
    for inner, outer in binding:
        outside[inner] |= outside.take(outer)
        worst[inner] += np.minimum(worst.take(outer), 0)
    inside |= worst > 0
    for inner, outer in reversed(binding):
        inside[outer] |= inside.take(inner)
    return [pairs.where(~(outside.take(pairs.inner) | inside.take(pairs.outer))) for pairs in binding]


def _cut(
    free: np.ndarray, alone: np.ndarray, weights: sparse.csr_array, nestings: Sequence[Nesting]
) -> np.ndarray:
    """Label the `free` nodes, given the `weights` among them and what each gains if the others are out."""
    gains = alone + weights @ np.ones(len(free), np.int32)
    edges = sparse.triu(weights, format="coo")
    graph = maxflow.GraphFloat(len(free), weights.nnz)
    nodes = graph.add_nodes(len(free))
    # In is the sink's side, because the solver leaves ties with the source.
    graph.add_edges(edges.row, edges.col, edges.data, edges.data)
    for inner, outer in nestings:
        ends = np.searchsorted(free, [outer, inner])
        graph.add_edges(*ends, np.full(len(inner), NESTING_WEIGHT), np.zeros(len(inner)))
    graph.add_grid_tedges(nodes, np.maximum(-gains, 0), np.maximum(gains, 0))
    graph.maxflow()
    return graph.get_grid_segments(nodes)
