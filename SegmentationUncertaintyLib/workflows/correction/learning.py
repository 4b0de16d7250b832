"""Learning from a few checked slices how a reader draws a structure in this image.

A logistic regression tells the reader's voxels from the others by our own probability, the distance from our
outline, and the brightness of each image. What it still gets wrong in a checked slice is carried over to the
same place in the slices nearby.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.special import expit, logit

from SegmentationUncertaintyLib.core.boxes import Box, bounding_box, nested_box, placed, widened
from SegmentationUncertaintyLib.core.checked import Lesson
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.samples import StructureSamples

# Distances are in the finest voxels of a slice.
REACH_VOXELS, DEEPEST_VOXELS, EDGE_VOXELS, CARRIED_VOXELS = 10, 6, 4, 6
IN_PLANE_BLUR = (0, 0.7, 0.7)
POSSIBLE, LEAST_PROBABILITY = 0.02, 1e-3
# Before any check only the first two features count. The priors weigh as much as this many doubtful voxels.
PRIOR_WEIGHTS, PRIOR_VOXELS = (2, 2), 5
NEWTON_STEPS, LONGEST_STEP = 8, 2
OUT_OF_REACH = -50.0


class Ranks(NamedTuple):
    """The log-odds that the reader would draw each voxel of `box`."""

    box: Box
    log_odds: np.ndarray


class Learner:
    """`part` is the structure before any check."""

    def __init__(self, part: StructureSamples, grid: Grid, images: Iterable[Image]) -> None:
        self._grid, self._images, self._unit_mm = grid, list(images), grid.spacing_mm[1:].min()
        possible = nested_box(part.box, bounding_box(part.estimate | (part.probability > POSSIBLE)))
        self.box = widened(possible, REACH_VOXELS * self._unit_mm, grid)
        self._shown = placed(part.estimate, part.box, self.box)
        self._chance = placed(part.probability, part.box, self.box)

    def learn(self, drawn: np.ndarray, checked: Sequence[int]) -> tuple[Lesson, Ranks] | None:
        """`drawn` covers `box`, and counts in the `checked` slices, from 0. Unchanged ones teach nothing."""
        is_read = np.isin(np.r_[self.box[0]], checked)
        if not self._shown.any() or np.array_equal(drawn[is_read], self._shown[is_read]):
            return None
        near, features = self._features
        read = np.repeat(is_read, near.sum(axis=(1, 2)))
        log_odds = np.full(near.shape, OUT_OF_REACH, np.float32)
        log_odds[near] = _fitted(features[:, read], drawn[near][read]) @ features
        log_odds += self._carried(drawn, log_odds, np.flatnonzero(is_read))

        # Checks move outlines. They find no new piece, and would only scatter specks if they tried.
        likely = log_odds > 0
        pieces, count = ndimage.label(likely)
        is_known = np.zeros(count + 1, bool)
        is_known[pieces[self._shown]] = is_known[pieces[is_read][drawn[is_read]]] = True
        log_odds[likely & ~is_known[pieces]] *= -1

        volume_ml, chance = np.zeros(self._grid.shape[0]), expit(log_odds[~is_read][near[~is_read]])
        volume_ml[self.box[0]] = np.count_nonzero(log_odds > 0, axis=(1, 2)) * self._grid.voxel_ml
        doubt_ml = float(chance @ (1 - chance)) * self._grid.voxel_ml
        return Lesson(volume_ml.round(5).tolist(), round(doubt_ml, 5)), Ranks(self.box, log_odds)

    @cached_property
    def _features(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the voxels within reach, and a row of their values for each feature, all of like spread."""
        grid = self._grid.cropped(self.box)
        depth = (_distance_mm(~self._shown, grid) - _distance_mm(self._shown, grid)) / self._unit_mm
        near = (depth > -REACH_VOXELS) | (self._chance > POSSIBLE)
        depth = depth[near].clip(-REACH_VOXELS, DEEPEST_VOXELS)
        rows = [logit(self._chance[near].clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)) / 4, depth / 4]
        is_edge = np.abs(depth) <= max(EDGE_VOXELS, np.abs(depth).min())
        for image in self._images:
            grey = ndimage.gaussian_filter(image.resampled(grid).voxels, IN_PLANE_BLUR, output=np.float32)[
                near
            ]
            grey = (grey - grey[is_edge].mean()) / (grey[is_edge].std() + 1)
            rows += [grey, np.minimum(grey**2, 9) / 2]
        return near, np.array([*rows, np.ones_like(depth)], np.float32)

    def _carried(self, drawn: np.ndarray, log_odds: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Take one step of Newton's method for an offset that varies smoothly in space."""
        chance = expit(log_odds[rows])
        misses = (drawn[rows] - chance) * (log_odds[rows] > OUT_OF_REACH)
        # A voxel that was missed with certainty has no curvature, and would ask for an endless step.
        curvature = chance * (1 - chance) + 0.05 * np.abs(misses)
        apart = (np.arange(len(drawn))[:, None] - rows) * self._grid.spacing_mm[0] / self._unit_mm
        nearness = np.exp(-0.5 * (apart / CARRIED_VOXELS) ** 2, dtype=np.float32)
        slope, curve = (
            np.tensordot(
                nearness, ndimage.gaussian_filter(own, CARRIED_VOXELS, mode="constant", axes=(1, 2)), 1
            )
            for own in (misses, curvature)
        )
        return np.asarray(slope / (curve + PRIOR_VOXELS / (2 * np.pi * CARRIED_VOXELS**2)))


def _distance_mm(mask: np.ndarray, grid: Grid) -> np.ndarray:
    """Return how far each voxel lies from `mask`."""
    image = sitk.GetImageFromArray(mask.view(np.uint8))
    image.SetSpacing(grid.spacing_mm[::-1].tolist())
    signed = sitk.SignedMaurerDistanceMap(image, squaredDistance=False, useImageSpacing=True)
    return np.where(mask, 0, np.abs(sitk.GetArrayViewFromImage(signed)))


def _fitted(features: np.ndarray, is_drawn: np.ndarray) -> np.ndarray:
    prior = np.r_[PRIOR_WEIGHTS, np.zeros(len(features) - len(PRIOR_WEIGHTS))]
    weights, features = prior.copy(), features.astype(float)
    for _ in range(NEWTON_STEPS):
        chance = expit(weights @ features)
        curvature = (features * chance * (1 - chance)) @ features.T + PRIOR_VOXELS * np.eye(len(prior))
        step = np.linalg.solve(curvature, features @ (is_drawn - chance) - PRIOR_VOXELS * (weights - prior))
        weights += step / max(1, np.abs(step).max() / LONGEST_STEP)
    return weights.astype(np.float32)
