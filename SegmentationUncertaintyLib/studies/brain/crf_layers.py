"""The CRF's layers for a brain tumour: which sequences show each structure, and how they nest."""

from collections.abc import Mapping

import numpy as np

from SegmentationUncertaintyLib.core.evidence import Evidence, Layer
from SegmentationUncertaintyLib.core.grid import Grid

# Outermost first.
SEQUENCES_SHOWING = {
    "whole_tumor": ("flair", "t2"),
    "tumor_core": ("t1c", "t1"),
    "enhancing_tumor": ("t1c",),
}


def tumor_evidence(
    probabilities: Mapping[str, np.ndarray],
    sequences: Mapping[str, np.ndarray],
    brain: np.ndarray,
    grid: Grid,
) -> Evidence:
    """Make a layer of each structure in `probabilities`, guided by those of its sequences that are given."""
    layers = {}
    enclosing = None
    for structure, showing in SEQUENCES_SHOWING.items():
        if structure in probabilities:
            guides = tuple(sequences[name] for name in showing if name in sequences)
            layers[structure] = Layer(probabilities[structure], guides, enclosing)
            enclosing = structure
    return Evidence(grid, layers, brain)
