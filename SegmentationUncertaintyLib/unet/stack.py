"""A network's input: a stack of slices, in the planes that are segmented."""

from dataclasses import dataclass

import numpy as np

from SegmentationUncertaintyLib.images.boxes import cut
from SegmentationUncertaintyLib.images.grid import Box, Grid
from SegmentationUncertaintyLib.unet.settings import Architecture


@dataclass(frozen=True, eq=False)
class Stack:
    """`channels` has shape (inputs, k, j, i). Tissue is near 1; air and a missing input are 0."""

    channels: np.ndarray
    grid: Grid

    def inputs_at(self, slices: np.ndarray, architecture: Architecture, box: Box) -> np.ndarray:
        """Return `box` of `slices` and their neighbours, as float32 (slices, inputs, neighbours, j, i)."""
        neighbours = with_neighbours(slices, self.grid, architecture)
        inputs = np.arange(len(self.channels))[:, None]
        return cut(self.channels, box)[inputs, neighbours[:, None]].astype(np.float32, copy=False)


@dataclass(frozen=True, eq=False)
class LabelledStack:
    """A training example. `classes` has shape (k, j, i).

    Of the `undrawn` structures it says nothing: a voxel's class stands for every class that lies in the same
    drawn structures. Examples are met as often as their `weight` says.
    """

    patient: str
    stack: Stack
    classes: np.ndarray
    undrawn: frozenset[str] = frozenset()
    weight: float = 1.0


def with_neighbours(slices: np.ndarray, grid: Grid, architecture: Architecture) -> np.ndarray:
    """Return a row for each slice: the slices that a network reads for it. The stack's ends are repeated."""
    offsets_mm = np.array(architecture.slice_offsets_mm)
    steps = np.sign(offsets_mm) * np.rint(np.abs(offsets_mm) / grid.spacing_mm[0]).clip(min=1)
    return np.clip(slices[:, None] + steps.astype(int), 0, grid.shape[0] - 1)
