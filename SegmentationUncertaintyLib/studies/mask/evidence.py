"""The CRF's evidence for a given mask: where its outline lies, and whether the image bears that out.

A voxel's log-odds have two parts. The first grows with its depth inside or outside the mask. The second says
whether it looks like the tissue just inside or just outside this stretch of the outline, and counts only as
far as the two can be told apart. So a crisp edge leaves little doubt, a faint one leaves a band, and a mask
that misses a crisp edge is drawn towards it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import expit

from SegmentationUncertaintyLib.core.intensity import standardised

# Depths are in units of the slack, the distance by which an outline may well be off.
REACH = 6.0
CELL_SIDE = 4.0
FULL_WEIGHT_DEPTH = 3.0
DEPTH_LEVELS = 2**14


@dataclass(frozen=True)
class OutlineWeights:
    """The log-odds of a unit of `depth`, and of `likeness`, which counts half at `half_contrast`.

    Voxels beyond `certain_log_odds` are not sampled.
    """

    depth: float
    likeness: float
    half_contrast: float
    certain_log_odds: float = 3.5

    def log_odds(self, depths: np.ndarray, likeness: np.ndarray, contrast: np.ndarray) -> np.ndarray:
        appearance = self.likeness * contrast**2 / (contrast**2 + self.half_contrast**2) * likeness
        # The cube lets the mask prevail towards the end of the reach, whatever the tissue there looks like.
        return np.asarray(self.depth * (depths + depths**3 / REACH**2) + appearance)


def signed_depth(mask: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Return each voxel's distance to the mask's surface, negative outside, up to `REACH`.

    `steps` are the sides of a voxel. Stopping at the reach makes this several times faster than a full
    distance transform.
    """
    levels_per_square = DEPTH_LEVELS / REACH**2
    squares = np.stack([mask, ~mask]) * np.uint16(DEPTH_LEVELS)
    for axis, step in enumerate(steps.tolist(), 1):
        lines = np.moveaxis(squares, axis, 0)
        before = lines.copy(order="K")
        for shift in range(1, min(int(REACH / step + 0.5) + 1, len(lines))):
            further = before + np.uint16(((shift - 0.5) * step) ** 2 * levels_per_square)
            np.minimum(lines[shift:], further[:-shift], out=lines[shift:])
            np.minimum(lines[:-shift], further[shift:], out=lines[:-shift])
    depth = np.sqrt((squares[0] + squares[1]) / np.float32(DEPTH_LEVELS)) * np.float32(REACH)
    return np.negative(depth, out=depth, where=~mask)


def outline_terms(
    mask: np.ndarray, voxels: np.ndarray, steps: np.ndarray
) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Return the band around the outline, the standardised image, and the band's terms for `log_odds`.

    `steps` are the sides of a voxel in units of the slack.
    """
    depth = signed_depth(mask, steps)
    band = np.abs(depth) < REACH
    guide, depths = standardised(voxels, band), depth[band]
    if not band.any():
        return band, guide, (depths, depths, depths)
    cells_per_voxel = np.minimum(steps / CELL_SIDE, 1)
    return band, guide, (depths, *_likeness(guide[band], depths, np.nonzero(band), cells_per_voxel))


def outline_evidence(
    mask: np.ndarray, voxels: np.ndarray, steps: np.ndarray, weights: OutlineWeights
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the probability, the standardised image, and the outline's median contrast-to-noise ratio."""
    band, guide, terms = outline_terms(mask, voxels, steps)
    probability, log_odds = mask.astype(np.float32), weights.log_odds(*terms)
    probability[band] = np.where(np.abs(log_odds) < weights.certain_log_odds, expit(log_odds), log_odds > 0)
    return probability, guide, float(np.median(terms[2])) if band.any() else 0.0


def _likeness(
    values: np.ndarray, depths: np.ndarray, indices: tuple[np.ndarray, ...], cells_per_voxel: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return how like the inside (1) or the outside (-1) nearby each voxel is, and the contrast there."""
    coordinates = [(index * share).astype(int) for index, share in zip(indices, cells_per_voxel, strict=True)]
    shape = tuple(int(coordinate.max()) + 1 for coordinate in coordinates)
    cells = np.ravel_multi_index(coordinates, shape)

    def local_sum(terms: np.ndarray) -> np.ndarray:
        sums = np.bincount(cells, terms, np.prod(shape)).reshape(shape)
        return ndimage.gaussian_filter(sums, 1, mode="constant", radius=2).take(cells)

    means, variances = [], []
    # Voxels right at the outline are mixed or mislabelled, and say least about either side.
    for weights in (np.clip(side * depths, 0, FULL_WEIGHT_DEPTH) for side in (1, -1)):
        total = local_sum(weights) + 1e-9
        means.append(local_sum(weights * values) / total)
        variances.append(np.maximum(local_sum(weights * values**2) / total - means[-1] ** 2, 0))
    step = means[0] - means[1]
    likeness = np.clip((2 * values - means[0] - means[1]) * step / (step**2 + 1e-9), -1, 1)
    return likeness, np.abs(step) / np.sqrt((variances[0] + variances[1]) / 2 + 1e-6)
