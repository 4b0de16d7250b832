"""The places where a look is worth most. Light enough for Slicer's own process."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, starmap
from pathlib import Path

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.core.boxes import bounding_box, grid_indices, nested_box
from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.grid import Box, Grid
from SegmentationUncertaintyLib.core.samples import Samples, StructureSamples
from SegmentationUncertaintyLib.workflows.correction.views import DOUBTFUL_CHANCE, read_phases

MOST_REGIONS = 30
RADIUS_MM = 15.0
CELLS_PER_RADIUS = 3
# Doubt that is this deep is no band along the outline, and a ball would cut an outline of its own into it.
DEEP_MM = 7.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Region:
    """Doubtful voxels of one structure, which some sample has otherwise: `mask`, within `box`.

    They are a whole piece as the samples draw it, or the band along the outline within `RADIUS_MM` of
    `position_lps_mm`.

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
        regions
        for phase, samples in phases.items()
        for name in samples.structures
        for regions in _regions(samples.calibrated, name, phase)
    ]
    best = islice(heapq.merge(*each, key=lambda region: -region.at_stake_ml), MOST_REGIONS)
    return sorted(best, key=lambda region: -region.at_stake_ml)


def _regions(samples: Samples, name: str, phase: Phase) -> tuple[Iterable[Region], Iterable[Region]]:
    """Return the deep pieces, and the stretches of the band that is left, each with the best first."""
    part, grid = samples.structures[name], samples.grid
    chance = np.abs(part.probability - part.estimate)
    doubtful = (chance >= DOUBTFUL_CHANCE) & (part.varying_mask() | (part.certain != part.estimate))

    def region(voxels: np.ndarray, centre: int) -> Region:
        mask = np.zeros(chance.shape, bool)
        np.put(mask, voxels, True)
        box, inside = bounding_box(mask), np.count_nonzero(part.estimate.take(voxels))
        return Region(
            structure=name,
            phase=phase,
            at_stake_ml=float(chance.take(voxels).sum(dtype=float) * grid.voxel_ml),
            inside_ml=float(inside * grid.voxel_ml),
            outside_ml=float((len(voxels) - inside) * grid.voxel_ml),
            position_lps_mm=tuple(grid.to_lps_mm(grid_indices(voxels[[centre]], part.box)[0]).tolist()),
            box=nested_box(part.box, box),
            mask=mask[box].copy(),
        )

    pieces = []
    for side in (part.estimate, ~part.estimate):
        for voxels in _deep_pieces(doubtful & side, grid):
            np.put(doubtful, voxels, False)
            # That a piece belongs says little of its edge, which stays in doubt.
            surer = voxels[chance.take(voxels) >= np.quantile(chance.take(voxels), 0.9) / 2]
            pieces.append(region(surer, _middle(grid_indices(surer, part.box) * grid.spacing_mm)))
    stretches = starmap(region, _stretches(np.flatnonzero(doubtful), chance, part, grid))
    return sorted(pieces, key=lambda piece: -piece.at_stake_ml), stretches


def _deep_pieces(doubtful: np.ndarray, grid: Grid) -> Iterator[np.ndarray]:
    """Yield the flat indices of each piece that has room for a cube of `DEEP_MM`, with its fringe."""
    size = 2 * np.rint((DEEP_MM / grid.spacing_mm - 1) / 2).astype(int) + 1
    deep = ndimage.minimum_filter(doubtful, size, mode="constant")
    if deep.any():
        pieces = ndimage.label(ndimage.maximum_filter(deep, 2 * size - 1) & doubtful)[0]
        yield from (np.flatnonzero(pieces == number) for number in np.unique(pieces[deep]))


def _middle(points_mm: np.ndarray) -> int:
    return int(np.square(points_mm - points_mm.mean(axis=0)).sum(axis=1).argmin())


def _stretches(
    voxels: np.ndarray, chance: np.ndarray, part: StructureSamples, grid: Grid
) -> Iterator[tuple[np.ndarray, int]]:
    """Take, again and again, the voxels of the ball that holds the most expected error, and its centre."""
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
        centre = candidates[_middle(points_mm[candidates])]
        near = np.square(points_mm - points_mm[centre]).sum(axis=1) <= RADIUS_MM**2
        yield voxels[near], int(np.count_nonzero(near[:centre]))
        voxels, stakes_ml, indices, cells = (kept[~near] for kept in (voxels, stakes_ml, indices, cells))


def _ball(cell_mm: np.ndarray) -> np.ndarray:
    offsets_mm = [np.arange(-(RADIUS_MM // side), RADIUS_MM // side + 1) * side for side in cell_mm]
    return np.linalg.norm(np.meshgrid(*offsets_mm, indexing="ij"), axis=0) <= RADIUS_MM
