"""A network's input: a stack of slices, in the planes that are segmented."""

from dataclasses import dataclass

import numpy as np

from SegmentationUncertaintyLib.core.boxes import cut
from SegmentationUncertaintyLib.core.grid import Box, Grid
from SegmentationUncertaintyLib.core.network_input import NetworkInput
from SegmentationUncertaintyLib.methods.unet.settings import Architecture


def inputs_at(stack: NetworkInput, slices: np.ndarray, architecture: Architecture, box: Box) -> np.ndarray:
    """Return `box` of `slices` and their neighbours, as float32 (slices, inputs, neighbours, j, i)."""
    neighbours = with_neighbours(slices, stack.grid, architecture)
    inputs = np.arange(len(stack.channels))[:, None]
    return cut(stack.channels, box)[inputs, neighbours[:, None]].astype(np.float32, copy=False)


@dataclass(frozen=True, eq=False)
class LabelledInput:
    """A training example. `classes` has shape (k, j, i).

    Of the `undrawn` structures it says nothing: a voxel's class stands for every class that lies in the same
    drawn structures. Examples are met as often as their `weight` says.
    """

    patient: str
    stack: NetworkInput
    classes: np.ndarray
    undrawn: frozenset[str] = frozenset()
    weight: float = 1.0


def with_neighbours(slices: np.ndarray, grid: Grid, architecture: Architecture) -> np.ndarray:
    """Return a row for each slice: the slices that a network reads for it. The stack's ends are repeated."""
    offsets_mm = np.array(architecture.slice_offsets_mm)
    steps = np.sign(offsets_mm) * np.rint(np.abs(offsets_mm) / grid.spacing_mm[0]).clip(min=1)
    return np.clip(slices[:, None] + steps.astype(int), 0, grid.shape[0] - 1)
