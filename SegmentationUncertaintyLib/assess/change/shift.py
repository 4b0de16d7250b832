"""How far the tissue around the lesions has moved, beyond the rigid match, as after surgery or growth."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

from SegmentationUncertaintyLib.assess.change.matching import Anatomy, Match, matched_patches

AROUND_MM = 16.0
PATCH_RADIUS_MM = 10.0
VOXELS_PER_PATCH, MOST_PATCHES = 30, 400
# Below this, a patch's best match is as likely to be chance.
LEAST_LIKENESS = 0.35
SMOOTHING_MM = 8.0
AGREEMENT_MM = 2.5
# The weight of the belief that nothing has moved. It prevails where no patch was found again.
STILLNESS = 0.02
POINTS_AT_ONCE = 5000


@dataclass(frozen=True, eq=False)
class Alignment:
    """A rigid match, and the `shifts_mm` from patches of the later scan to where that puts them earlier."""

    rigid: Match
    centres_lps_mm: np.ndarray
    shifts_mm: np.ndarray
    weights: np.ndarray

    def to_earlier_mm(self, points_lps_mm: np.ndarray) -> np.ndarray:
        return self.rigid.to_earlier_mm(points_lps_mm + self._shifts_at(points_lps_mm, self.centres_lps_mm))

    def to_later_mm(self, points_lps_mm: np.ndarray) -> np.ndarray:
        laid_mm = self.rigid.to_later_mm(points_lps_mm)
        return np.asarray(laid_mm - self._shifts_at(laid_mm, self.centres_lps_mm + self.shifts_mm))

    def _shifts_at(self, points_mm: np.ndarray, centres_mm: np.ndarray) -> np.ndarray:
        shifts_mm = []
        for some_mm in np.array_split(points_mm, len(points_mm) // POINTS_AT_ONCE + 1):
            weights = _nearness(some_mm, centres_mm) * self.weights
            shifts_mm.append(weights @ self.shifts_mm / (weights.sum(axis=1, keepdims=True) + STILLNESS))
        return np.concatenate(shifts_mm)


def unshifted(rigid: Match) -> Alignment:
    return Alignment(rigid, np.zeros((0, 3)), np.zeros((0, 3)), np.zeros(0))


def aligned(rigid: Match, earlier: Anatomy, later: Anatomy, lesions_lps_mm: np.ndarray) -> Alignment:
    """Let patches around these points of the later scan seek their counterparts, and smooth their shifts."""
    grid = later.detail.grid
    near = np.zeros(grid.shape, bool)
    near[tuple(np.rint(grid.to_index(lesions_lps_mm)).astype(int).clip(0, np.subtract(grid.shape, 1)).T)] = (
        True
    )
    near = ndimage.maximum_filter(near, 2 * np.rint(AROUND_MM / grid.spacing_mm).astype(int) + 1)
    count = min(int(near.sum()) // VOXELS_PER_PATCH, MOST_PATCHES)
    patches = matched_patches(
        rigid.laid_over(earlier.detail, grid), later.detail, count, near, PATCH_RADIUS_MM
    )
    if not (found := [patch for patch in patches if patch[0] > LEAST_LIKENESS]):
        return unshifted(rigid)
    likeness, later_indices, earlier_indices = map(np.array, zip(*found, strict=True))
    centres_mm = grid.to_lps_mm(later_indices)
    shifts_mm = grid.to_lps_mm(earlier_indices) - centres_mm
    # A patch counts as far as its neighbours have moved alike.
    neighbours = _nearness(centres_mm, centres_mm) * (likeness - LEAST_LIKENESS) * (1 - np.eye(len(found)))
    alike = np.exp(-cdist(shifts_mm, shifts_mm, "sqeuclidean") / (2 * AGREEMENT_MM**2))
    support = (neighbours * alike).sum(axis=1) / (neighbours.sum(axis=1) + STILLNESS)
    return Alignment(rigid, centres_mm, shifts_mm, (likeness - LEAST_LIKENESS) * support**2)


def _nearness(points_mm: np.ndarray, centres_mm: np.ndarray) -> np.ndarray:
    return np.exp(-cdist(points_mm, centres_mm, "sqeuclidean").astype(np.float32) / (2 * SMOOTHING_MM**2))
