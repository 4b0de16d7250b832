"""Exact minimum cuts of one graph under many sets of gains, at a fraction of the cost of cutting it whole.

A node that gains even if all its undecided neighbours go against it is in the best labelling; one that
does not gain even if they all side with it is out. Each decision tightens these bounds for the neighbours.
Only the nodes left over go to the max-flow solver.
"""

import maxflow
import numpy as np
from scipy import sparse

# Deciding by bounds stops paying once a round leaves more than this share of its nodes undecided.
STALLED_SHARE = 0.85


class Cutter:
    """Maximises the gains of the nodes taken in, less `penalties[i, j]` wherever i is in and j is out."""

    def __init__(self, penalties: sparse.csr_array) -> None:
        self._penalties = penalties
        self._swings = sparse.csr_array(penalties + penalties.T)
        self._most_paid = penalties.sum(axis=1, dtype=np.int32)
        self._most_spared = penalties.sum(axis=0, dtype=np.int32)

    def best_labelling(self, gains: np.ndarray) -> np.ndarray:
        """Return which nodes are in (bool), given integer gains. Of equally good labellings, the smallest."""
        worst, best = gains - self._most_paid, gains + self._most_spared
        inside, outside = worst > 0, best <= 0
        free = np.flatnonzero(~(inside | outside))
        while free.size:
            swings = self._swings[free]
            joins = worst[free] + swings @ inside > 0
            leaves = best[free] - swings @ outside <= 0
            inside[free], outside[free] = joins, leaves
            before, free = free.size, free[~(joins | leaves)]
            if free.size > STALLED_SHARE * before:
                inside[free] = self._cut(free, worst[free] + self._swings[free] @ inside)
                break
        return inside

    def _cut(self, free: np.ndarray, worst: np.ndarray) -> np.ndarray:
        """Label the `free` nodes, given what each would gain if it were the only one of them taken in."""
        among = self._penalties[free][:, free]
        gains = worst + among.sum(axis=1)
        edges = among.tocoo()
        graph = maxflow.GraphFloat(free.size, edges.nnz)
        nodes = graph.add_nodes(free.size)
        # In is the sink's side, because the solver leaves ties with the source.
        graph.add_edges(edges.row, edges.col, np.zeros(edges.nnz), edges.data)
        graph.add_grid_tedges(nodes, np.maximum(-gains, 0), np.maximum(gains, 0))
        graph.maxflow()
        return graph.get_grid_segments(nodes)
