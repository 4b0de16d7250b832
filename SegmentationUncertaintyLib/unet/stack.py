"""A network's input: a stack of slices, in the planes that are segmented."""

from dataclasses import dataclass

import numpy as np

from SegmentationUncertaintyLib.images.grid import Grid
from SegmentationUncertaintyLib.unet.settings import Architecture


@dataclass(frozen=True, eq=False)
class Stack:
    """`channels` has shape (inputs, k, j, i). Tissue is near 1; air and a missing input are 0."""

    channels: np.ndarray
    grid: Grid

    def inputs_at(self, slices: np.ndarray, architecture: Architecture) -> np.ndarray:
        """Return `slices` with their neighbours, as float32 of shape (slices, inputs, neighbours, j, i)."""
        step = max(round(architecture.neighbour_mm / self.grid.spacing_mm[0]), 1)
        offsets = step * (np.arange(architecture.slices_per_input) - architecture.slices_per_input // 2)
        neighbours = np.clip(slices[:, None] + offsets, 0, self.grid.shape[0] - 1)
        return self.channels[:, neighbours].swapaxes(0, 1).astype(np.float32, copy=False)


@dataclass(frozen=True, eq=False)
class LabelledStack:
    """A training example. `classes` has shape (k, j, i)."""

    patient: str
    stack: Stack
    classes: np.ndarray
