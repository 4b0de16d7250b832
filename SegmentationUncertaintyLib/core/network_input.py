"""A network's input: a stack of slices, in the planes that are segmented."""

from dataclasses import dataclass

import numpy as np

from SegmentationUncertaintyLib.core.grid import Grid


@dataclass(frozen=True, eq=False)
class NetworkInput:
    """`channels` has shape (inputs, k, j, i). Tissue is near 1; air and a missing input are 0."""

    channels: np.ndarray
    grid: Grid
