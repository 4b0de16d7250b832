"""Which voxels belong to which lesion. Light enough for Slicer's own process."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from SegmentationUncertaintyLib.assess.lesions.diameters import Diameters, diameters
from SegmentationUncertaintyLib.core.boxes import grid_indices, moved, placed
from SegmentationUncertaintyLib.core.declarations import Lesions
from SegmentationUncertaintyLib.core.grid import Grid, box_shape
from SegmentationUncertaintyLib.core.samples import Samples, StructureSamples

TOUCHING = np.ones((3, 3, 3), bool)
# A sample holds a lesion if it has this share of its usual volume.
HELD_SHARE = 0.25
# What this share of the samples hold is a candidate of its own, though a few join it to a neighbour.
CANDIDATE_SHARE = 0.3
LEAST_CANDIDATE_ML, LEAST_CANDIDATE_SHARE = 0.02, 0.05


@dataclass(frozen=True, eq=False)
class Piece:
    """One lesion's share of a structure's samples, `within` any mass. A candidate's estimate is empty."""

    structure: str
    part: StructureSamples
    grid: Grid
    members: np.ndarray | None = None
    within: "Piece | None" = None

    @cached_property
    def volumes_ml(self) -> np.ndarray:
        """Of the estimate, and then of each sample."""
        return np.r_[self.part.estimate.sum(), self.part.voxel_counts()] * self.grid.voxel_ml

    @property
    def is_segmented(self) -> bool:
        return bool(self.volumes_ml[0])

    @cached_property
    def holders(self) -> np.ndarray:
        """Which samples have the lesion."""
        drawn_ml = self.volumes_ml[1:]
        usual_ml = self.volumes_ml[0] or np.median(drawn_ml[drawn_ml >= HELD_SHARE * drawn_ml.max()])
        return np.asarray(drawn_ml >= HELD_SHARE * usual_ml)

    @cached_property
    def probability(self) -> float:
        """That it is real: no likelier than its surest voxel, by which a method can state that chance."""
        return round(float(min(self.holders.mean(), self.part.probability[self.shape].max())), 7)

    @cached_property
    def shape(self) -> np.ndarray:
        """The lesion if it is real: the estimate, or else the middle one of the samples that have it."""
        if self.is_segmented:
            return self.part.estimate
        holders = np.flatnonzero(self.holders)
        return self.part.mask(holders[np.argsort(self.volumes_ml[1:][holders])[len(holders) // 2]])

    @cached_property
    def points_lps_mm(self) -> np.ndarray:
        return self.grid.to_lps_mm(grid_indices(np.flatnonzero(self.shape), self.part.box))

    @cached_property
    def centre_lps_mm(self) -> np.ndarray:
        return np.asarray(self.points_lps_mm.mean(axis=0))

    @cached_property
    def position_lps_mm(self) -> np.ndarray:
        """The deepest point of the axial slice in which it is largest. A ring's centre lies outside it."""
        axis = self.grid.axial_axis
        slices = np.moveaxis(self.shape, axis, 0)
        row = int(slices.sum(axis=(1, 2)).argmax())
        depth = ndimage.distance_transform_edt(np.pad(slices[row], 1), np.delete(self.grid.spacing_mm, axis))
        index = np.insert(np.subtract(np.unravel_index(depth.argmax(), depth.shape), 1), axis, row)
        return self.grid.cropped(self.part.box).to_lps_mm(index)

    @cached_property
    def diameters(self) -> Diameters:
        """Of `shape`, and then of each sample."""
        return diameters(replace(self.part, estimate=self.shape), self.grid)

    @property
    def lengths_mm(self) -> np.ndarray:
        """The two axes of the estimate, and then of each sample."""
        lengths_mm = self.diameters.lengths_mm.copy()
        lengths_mm[0] *= self.is_segmented
        return lengths_mm

    @cached_property
    def shape_ml(self) -> float:
        return float(self.shape.sum() * self.grid.voxel_ml)

    @cached_property
    def territory(self) -> np.ndarray:
        return territory(self.part)


def territory(part: StructureSamples) -> np.ndarray:
    """Return all that the estimate or any sample holds."""
    return np.asarray(part.estimate | part.certain | part.varying_mask())


def pieces_of(samples: Samples, name: str, rules: Lesions) -> Iterator[Piece]:
    """Deal every voxel that a sample holds to the nearest piece that it is connected with."""
    part = samples.structures[name]
    joined = part.estimate
    if outer := samples.structures.get(rules.joined_by.get(name, "")):
        joined = joined | placed(outer.estimate, outer.box, part.box)
    held = territory(part)
    islands = ndimage.label(held | joined, TOUCHING)[0]
    likely = joined | part.certain
    likely.reshape(-1)[part.varying] |= part.draws.mean(axis=0) >= CANDIDATE_SHARE
    for number, box in enumerate(ndimage.find_objects(islands), 1):
        island = islands[box] == number
        voxels = np.argwhere(island & held[box])
        is_segmented = part.estimate[box][island].any()
        if not is_segmented and len(voxels) * samples.grid.voxel_ml < LEAST_CANDIDATE_ML:
            continue
        seeds = _seeds(part.estimate[box] & island, joined[box] & island, likely[box] & island, samples.grid)
        owners = _nearest(seeds[tuple(voxels.T)], voxels * samples.grid.spacing_mm)
        corner = [inner.start + side.start for inner, side in zip(box, part.box, strict=True)]
        for owner in np.unique(owners):
            own = _restricted(part, voxels[owners == owner] + corner)
            piece = Piece(name, own, samples.grid, samples.members)
            if piece.is_segmented or (
                piece.holders.mean() >= LEAST_CANDIDATE_SHARE and piece.shape_ml >= LEAST_CANDIDATE_ML
            ):
                yield piece


def _seeds(estimate: np.ndarray, joined: np.ndarray, likely: np.ndarray, grid: Grid) -> np.ndarray:
    """Number the pieces of the estimate, and then the likely pieces that touch none of them."""
    seeds, count = ndimage.label(joined, TOUCHING)
    others = ndimage.label(likely, TOUCHING)[0]
    is_candidate = np.bincount(others.ravel()) * grid.voxel_ml >= LEAST_CANDIDATE_ML
    is_candidate[0] = is_candidate[others[estimate]] = False
    return np.where(is_candidate[others], others + count, seeds * estimate)


def _nearest(seeds: np.ndarray, points_mm: np.ndarray) -> np.ndarray:
    """Give each point without a seed that of the nearest with one."""
    seeded = seeds > 0
    if not seeded.any() or seeds[seeded].min() == seeds.max():
        return np.zeros_like(seeds)
    tree = KDTree(points_mm[seeded], balanced_tree=False, compact_nodes=False)
    owners = seeds.copy()
    owners[~seeded] = seeds[seeded][tree.query(points_mm[~seeded], eps=0.5)[1]]
    return owners


def _restricted(part: StructureSamples, indices: np.ndarray) -> StructureSamples:
    """Keep the voxels at these (k, j, i) of the grid, in a box of their own."""
    box = tuple(map(slice, indices.min(axis=0).tolist(), (indices.max(axis=0) + 1).tolist()))
    kept = np.zeros(box_shape(box), bool)
    kept[tuple((indices - indices.min(axis=0)).T)] = True
    flat = np.ravel_multi_index(tuple((indices - [side.start for side in part.box]).T), part.estimate.shape)
    columns = np.searchsorted(part.varying, flat)
    columns = columns[np.r_[part.varying, -1][columns] == flat]
    maps = (
        placed(voxels, part.box, box) * kept for voxels in (part.estimate, part.probability, part.certain)
    )
    estimate, probability, certain = maps
    return replace(
        part,
        box=box,
        estimate=estimate,
        probability=probability,
        certain=certain,
        varying=moved(part.varying[columns], part.box, box),
        draws=part.draws.take(columns, axis=1),
    )
