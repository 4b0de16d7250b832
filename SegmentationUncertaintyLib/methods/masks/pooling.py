"""Several opinions as samples. Each is a member of an ensemble, and their mean gives the estimate."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, cycle

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.core.boxes import enclosing_box, grid_indices, moved, placed
from SegmentationUncertaintyLib.core.grid import Grid, box_shape
from SegmentationUncertaintyLib.core.samples import Samples, StructureSamples
from SegmentationUncertaintyLib.io.outlines import Outline, shared_voxels
from SegmentationUncertaintyLib.methods.masks.matching import Votes, is_present

# Far less than a vote, so that the surroundings decide only ties.
SURROUNDINGS_WEIGHT = 1e-3


def pooled(votes: Sequence[Votes], grid: Grid) -> Samples:
    structures = {vote.structure.name: structure_samples(vote.outlines) for vote in votes}
    doubts = [_doubtful(part) for part in structures.values()]
    if _lie_apart(votes):
        doubts = _with_winners(doubts, list(structures.values()), grid)
    for (name, part), (voxels, scores) in zip(structures.items(), doubts, strict=True):
        estimate = part.estimate.copy()
        np.put(estimate, voxels, scores > 0.5)
        structures[name] = replace(part, estimate=estimate)
    return Samples(grid, structures, members=np.arange(len(votes[0].outlines)))


def structure_samples(outlines: Sequence[Outline | None]) -> StructureSamples:
    """An opinion that does not know the structure borrows another's. The estimate is the first's."""
    known = [outline for outline in outlines if outline]
    box = enclosing_box([outline.box for outline in [*filter(is_present, known)] or known])
    total = np.zeros(box_shape(box), np.float32)
    for outline in known:
        total += placed(
            outline.mask if outline.probability is None else outline.probability, outline.box, box
        )
    lenders = cycle(known)
    masks = np.stack([placed(own.mask, own.box, box) for own in (own or next(lenders) for own in outlines)])
    return StructureSamples.from_masks(masks, masks[0], total / len(known), box)


def _doubtful(part: StructureSamples) -> tuple[np.ndarray, np.ndarray]:
    """Return the voxels in doubt and their mean vote. Ties go by the surroundings, then to the first."""
    voxels = np.flatnonzero((part.probability > 0) & (part.probability < 1))
    around = ndimage.uniform_filter(part.probability, 3).take(voxels)
    leaning = around - 0.5 + 0.01 * (part.estimate.take(voxels) - 0.5)
    return voxels, part.probability.take(voxels) + SURROUNDINGS_WEIGHT * leaning


def _lie_apart(votes: Sequence[Votes]) -> bool:
    return not any(
        shared_voxels(first, second)
        for opinion in zip(*(vote.outlines for vote in votes), strict=True)
        for first, second in combinations(filter(None, opinion), 2)
    )


def _with_winners(
    doubts: Sequence[tuple[np.ndarray, np.ndarray]], parts: Sequence[StructureSamples], grid: Grid
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Give each voxel to its likeliest class, as nnU-Net does, so that no gap opens where structures meet."""
    places = [
        np.ravel_multi_index(tuple(grid_indices(voxels, part.box).T), grid.shape)
        for (voxels, _), part in zip(doubts, parts, strict=True)
    ]
    _, rows = np.unique(np.concatenate(places), return_inverse=True)
    scores = np.concatenate([own for _, own in doubts])
    ranked = np.lexsort((-scores, rows))
    best = ranked[np.diff(rows[ranked], prepend=-1) > 0]
    wins = np.zeros(len(scores))
    wins[best] = scores[best] > 1 - np.bincount(rows, scores)
    ends = np.cumsum([len(own) for own in places])[:-1]
    return [(voxels, won) for (voxels, _), won in zip(doubts, np.split(wins, ends), strict=True)]


def with_estimate(part: StructureSamples, outline: Outline) -> StructureSamples:
    box = enclosing_box([part.box, *[outline.box] * bool(outline.mask.any())])
    probability, certain = (placed(voxels, part.box, box) for voxels in (part.probability, part.certain))
    estimate: np.ndarray = placed(outline.mask, outline.box, box)
    return StructureSamples(
        box, estimate, probability, certain, moved(part.varying, part.box, box), part.draws
    )
