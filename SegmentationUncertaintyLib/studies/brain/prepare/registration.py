"""Rigid registration of one sequence to another by mutual information, and the test that it is needed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import SimpleITK as sitk

from SegmentationUncertaintyLib.core.filters import values_at
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.registration import BINS, HEAD_RADIUS_MM, Level, mapped, registered
from SegmentationUncertaintyLib.core.samples import dice_of
from SegmentationUncertaintyLib.studies.brain.prepare.head_atlas import Placement, probes
from SegmentationUncertaintyLib.studies.brain.prepare.scan import Scan
from SegmentationUncertaintyLib.studies.brain.prepare.working_grid import lattice_union

SAME_MASK_DICE = 0.99
# Scans on one grid that are off by less are left alone.
TOLERANCE_MM = 0.5
# A step that makes the match worse in every direction shows the best match to lie within about half of it.
PROBE_STEP_MM = 1.0
PREPARED_PROBE_STEP_MM = 4.0
LOST_MM = 8.0
LEAST_PEAK = 1.45
PATCHES = 1500
PATCH_STEP_MM = 5.0
# Between the two, scans may be of one brain or of two.
STRANGE_LIKENESS, SURE_LIKENESS = 0.1, 0.12


# The outline of the head leads from afar. The fine level stops at the skull: jaw and neck move on their own.
LEVELS = (Level(6.0, 28, 3000, 4.0, 0.5), Level(2.0, 15, 25000, 1.0, 0.04))
# The skull's edges are so sharp that fewer samples pin it down.
HEAD_LEVELS = (Level(6.0, 28, 2000, 4.0, 0.5), Level(2.0, 15, 8000, 1.0, 0.08))
INTERIOR_DEPTH_MM = 4.0


@dataclass(frozen=True)
class Alignment:
    """How a scan lies relative to the reference.

    Attributes
    ----------
    transform
        Maps points of the reference to the scan; None if they are aligned as they are.
    offset_mm
        The mean displacement that was found but left in place.
    peak
        The mutual information inside the brain, over that 8 mm away. Near 1 if nothing matches.
    likeness
        The share of small patches' detail that the scans have in common where they match best. Any two
        brains match in their ventricles, but only one has these folds.
    """

    transform: sitk.Transform | None
    offset_mm: float
    peak: float
    likeness: float = 1.0

    @property
    def found(self) -> bool:
        return self.peak >= LEAST_PEAK


def alignment(reference: Scan, scan: Scan, placement: Placement) -> Alignment:
    """Find how `scan` lies relative to `reference`, whose brain is at `placement`."""
    atlas = probes("fine")
    same_grid = reference.image.grid.block_at(scan.image.grid) is not None
    prepared = same_grid and _stripped_together(reference, scan)
    # The brain's outline helps, unless it was stamped on both scans or only one has lost its skull.
    with_outline = reference.stripped == scan.stripped and not prepared
    all_mm = placement.to_lps_mm(atlas.points_mm)
    points_mm = all_mm if with_outline else all_mm[atlas.inner]
    step_mm = PREPARED_PROBE_STEP_MM if prepared else PROBE_STEP_MM

    fixed, moving = reference.flattened, scan.flattened
    inner_mm = all_mm[atlas.inner]
    in_place = Alignment(
        None, 0.0, _peak(fixed, inner_mm, moving, inner_mm), _likeness(fixed, inner_mm, moving, None)
    )
    if same_grid and in_place.likeness >= SURE_LIKENESS and _at_peak(fixed, moving, points_mm, step_mm):
        return in_place

    levels = LEVELS if reference.stripped or scan.stripped else HEAD_LEVELS
    transform = _registered(fixed, moving, placement, levels, with_outline=with_outline)
    distance_mm = float(np.linalg.norm(mapped(transform, all_mm) - all_mm, axis=1).mean())
    likeness = _likeness(fixed, inner_mm, moving, transform)
    # Scans stripped with one mask have been registered before, and labels may have been drawn on them.
    if (prepared and in_place.found) or (same_grid and distance_mm < TOLERANCE_MM):
        return replace(in_place, offset_mm=distance_mm, likeness=max(likeness, in_place.likeness))
    return Alignment(transform, 0.0, _peak(fixed, inner_mm, moving, mapped(transform, inner_mm)), likeness)


def _stripped_together(reference: Scan, scan: Scan) -> bool:
    if not (reference.stripped and scan.stripped):
        return False
    masks = [reference.covered, scan.covered]
    total = sum(np.count_nonzero(mask.voxels) for mask in masks)
    return bool(dice_of(total - np.count_nonzero(lattice_union(masks).voxels), total) > SAME_MASK_DICE)


def _peak(fixed: Image, points_mm: np.ndarray, moving: Image, matches_mm: np.ndarray) -> float:
    shifts_mm = LOST_MM * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
    here, *away = _informations(fixed, points_mm, moving, matches_mm + shifts_mm[:, None])
    return here / max(float(np.mean(away)), 1e-6)


def _likeness(fixed: Image, points_mm: np.ndarray, moving: Image, transform: sitk.Transform | None) -> float:
    """Return the mean squared correlation of 3×3×3 patches, above that of patches from different places."""
    offsets = np.array(list(product((-1, 0, 1), repeat=3)))
    centres_mm = points_mm[:: max(len(points_mm) // PATCHES, 1)]
    here_mm = (centres_mm[:, None] + PATCH_STEP_MM * offsets).reshape(-1, 3)
    there_mm = mapped(transform, here_mm) if transform else here_mm
    patches = np.reshape([values_at(fixed, here_mm), values_at(moving, there_mm)], (2, -1, len(offsets)))
    # Two brains share their slopes of brightness too.
    slopes = np.c_[np.ones(len(offsets)), offsets]
    patches -= patches @ slopes @ np.linalg.pinv(slopes)
    sizes = np.linalg.norm(patches, axis=2, keepdims=True)
    seen = (sizes > 1e-6).all(axis=(0, 2))
    if not seen.any():
        return 0.0
    first, second = patches[:, seen] / sizes[:, seen]
    shared, by_chance = (
        np.mean((first * np.roll(second, shift, axis=0)).sum(axis=1) ** 2) for shift in (0, len(second) // 3)
    )
    return float((shared - by_chance) / (1 - by_chance))


def _at_peak(fixed: Image, moving: Image, points_mm: np.ndarray, step_mm: float) -> bool:
    """Say whether every small shift and turn makes the match worse."""
    arms = (points_mm - points_mm.mean(axis=0)) / HEAD_RADIUS_MM
    moves = [move for axis in np.eye(3) for move in (np.broadcast_to(axis, arms.shape), np.cross(axis, arms))]
    candidates = points_mm + step_mm * np.array([0 * arms, *moves, *np.negative(moves)])
    return bool(np.argmax(_informations(fixed, points_mm, moving, candidates)) == 0)


def _informations(fixed: Image, points_mm: np.ndarray, moving: Image, candidates: np.ndarray) -> list[float]:
    """Return the mutual information for each candidate set of matching points, on the points all can see."""
    values = np.array([values_at(fixed, points_mm), *(values_at(moving, points) for points in candidates)])
    values = values[:, np.isfinite(values).all(axis=0)]
    if not values.size:
        return [0.0] * len(candidates)
    edges = np.linspace(0, 1, BINS // 2 + 1)[1:-1]
    rows = np.searchsorted(np.quantile(values[0], edges), values[0])
    informations = []
    for columns in np.searchsorted(np.quantile(values[1], edges), values[1:]):
        joint = np.bincount(rows * BINS + columns, minlength=BINS**2).reshape(BINS, BINS) / len(rows)
        independent = np.outer(joint.sum(axis=1), joint.sum(axis=0))
        informations.append(float(joint[joint > 0] @ np.log(joint[joint > 0] / independent[joint > 0])))
    return informations


def _registered(
    fixed: Image, moving: Image, placement: Placement, levels: Sequence[Level], *, with_outline: bool
) -> sitk.Transform:
    def region(grid: Grid, level: Level) -> np.ndarray:
        return np.asarray(placement.depth_mm(grid) > (-level.reach_mm if with_outline else INTERIOR_DEPTH_MM))

    return registered(fixed, moving, placement.atlas_to_lps[:, 3], levels, region)
