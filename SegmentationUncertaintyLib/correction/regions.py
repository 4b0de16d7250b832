"""The places where a look is worth most. Light enough for Slicer's own process."""

import heapq
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.catalogue import Phase
from SegmentationUncertaintyLib.correction.views import DOUBTFUL_CHANCE, read_phases
from SegmentationUncertaintyLib.images.boxes import bounding_box, grid_indices, nested_box
from SegmentationUncertaintyLib.images.grid import Box
from SegmentationUncertaintyLib.samples import Samples

MOST_REGIONS = 30
RADIUS_MM = 15.0
CELLS_PER_RADIUS = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class Region:
    """The doubtful voxels of one structure within `RADIUS_MM` of `position_lps_mm`: `mask`, within `box`.

    Attributes
    ----------
    at_stake_ml
        The volume that the segmentation is expected to have wrong here.
    inside_ml, outside_ml
        How much of the region the segmentation holds, and leaves out.
    """

    structure: str
    phase: Phase
    at_stake_ml: float
    inside_ml: float
    outside_ml: float
    position_lps_mm: tuple[float, ...]
    box: Box
    mask: np.ndarray


def uncertain_regions(result: Path | str) -> list[Region]:
    """Return the regions of a result folder, with the most millilitres at stake first."""
    return rank_regions(read_phases(result))


def rank_regions(phases: Mapping[Phase, Samples]) -> list[Region]:
    """Return up to `MOST_REGIONS`, best first. Those of one structure and phase share no voxel."""
    each = [
        _regions(samples, name, phase) for phase, samples in phases.items() for name in samples.structures
    ]
    best = islice(heapq.merge(*each, key=lambda region: -region.at_stake_ml), MOST_REGIONS)
    return sorted(best, key=lambda region: -region.at_stake_ml)


def _regions(samples: Samples, name: str, phase: Phase) -> Iterator[Region]:
    """Take, again and again, the ball that holds the most expected error."""
    part, grid = samples.structures[name], samples.grid
    chance = np.abs(part.probability - part.estimate)
    voxels = np.flatnonzero(chance >= DOUBTFUL_CHANCE)
    stakes_ml = chance.take(voxels).astype(float) * grid.voxel_ml
    indices = grid_indices(voxels, part.box)
    # Sums over balls are first taken on coarse cells, which is enough to find the best place.
    strides = np.maximum(np.rint(RADIUS_MM / CELLS_PER_RADIUS / grid.spacing_mm), 1).astype(int)
    ball = _ball(strides * grid.spacing_mm)
    cells = (indices - [side.start for side in part.box]) // strides
    shape = tuple(-(-np.array(chance.shape) // strides))
    cells = np.ravel_multi_index(tuple(cells.T), shape)

    while voxels.size:
        sums_ml = np.bincount(cells, stakes_ml, np.prod(shape)).reshape(shape)
        best_cell = cells[ndimage.correlate(sums_ml, ball, mode="constant").take(cells).argmax()]
        points_mm = indices * grid.spacing_mm
        candidates = np.flatnonzero(cells == best_cell)
        offsets_mm = points_mm[candidates] - points_mm[candidates].mean(axis=0)
        centre = candidates[np.square(offsets_mm).sum(axis=1).argmin()]
        near = np.square(points_mm - points_mm[centre]).sum(axis=1) <= RADIUS_MM**2

        mask = np.zeros(chance.shape, bool)
        np.put(mask, voxels[near], True)
        box = bounding_box(mask)
        inside = np.count_nonzero(part.estimate.take(voxels[near]))
        yield Region(
            structure=name,
            phase=phase,
            at_stake_ml=float(stakes_ml[near].sum()),
            inside_ml=float(inside * grid.voxel_ml),
            outside_ml=float((np.count_nonzero(near) - inside) * grid.voxel_ml),
            position_lps_mm=tuple(grid.to_lps_mm(indices[centre]).tolist()),
            box=nested_box(part.box, box),
            mask=mask[box].copy(),
        )
        voxels, stakes_ml, indices, cells = (kept[~near] for kept in (voxels, stakes_ml, indices, cells))


def _ball(cell_mm: np.ndarray) -> np.ndarray:
    offsets_mm = [np.arange(-(RADIUS_MM // side), RADIUS_MM // side + 1) * side for side in cell_mm]
    return np.linalg.norm(np.meshgrid(*offsets_mm, indexing="ij"), axis=0) <= RADIUS_MM
