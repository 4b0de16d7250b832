"""The patient's brain at 2 mm, as a list of voxels with their atlas priors. EM runs on this."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.studies.brain.generative.atlas import FLUID, register_atlas

SPACING_MM = 2.0
# Any tissue can lie anywhere, since a tumour pushes the brain out of line with the atlas.
PRIOR_FLOOR = 0.05
# Healthy tissue is abundant: every so many voxels are enough to estimate it.
SPARSE = slice(None, None, 9)


@dataclass(frozen=True, eq=False)
class CoarseBrain:
    """All arrays but `mask` have one entry for each of its voxels, on their last axis.

    Attributes
    ----------
    priors
        The probabilities of fluid, grey and white matter.
    mirror
        The flat index in the grid of the same place in the other hemisphere.
    """

    grid: Grid
    mask: np.ndarray
    intensities: dict[str, np.ndarray]
    priors: np.ndarray
    mirror: np.ndarray

    def volume(self, values: np.ndarray) -> np.ndarray:
        volume = np.zeros(self.grid.shape, np.float32)
        volume[self.mask] = values
        return volume

    def blurred(self, values: np.ndarray, blur_mm: float) -> np.ndarray:
        volume = self.volume(values)
        sigmas = blur_mm / self.grid.spacing_mm
        box = bounding_box(volume != 0, np.ceil(3 * sigmas))
        volume[box] = ndimage.gaussian_filter(volume[box], sigmas, mode="constant", truncate=3)
        return volume[self.mask]

    @cached_property
    def depth(self) -> np.ndarray:
        """From 0 at the surface, where dura and skull may linger, to 1 about 4 mm below it."""
        return np.clip((self.blurred(np.ones_like(self.mirror), 3.0) - 0.6) / 0.3, 0, 1)

    @cached_property
    def surroundings(self) -> np.ndarray:
        """The share of brain in each voxel's wider neighbourhood."""
        return self.blurred(np.ones_like(self.mirror), 6.0)

    def brightness_scale(self, sequence: str, healthy: np.ndarray) -> tuple[float, float]:
        """Return the median and robust deviation of deep tissue, given its weights at the `SPARSE` voxels."""
        values = self.intensities[sequence][SPARSE]
        # A sequence is exactly 0 where it does not cover the brain.
        weights = healthy * (self.depth[SPARSE] == 1) * (values != 0) + 1e-9
        lower, median, upper = np.quantile(values, [0.25, 0.5, 0.75], weights=weights, method="inverted_cdf")
        return float(median), max(float(upper - lower) / 1.349, 0.1)

    def brightness(self, sequence: str, healthy: np.ndarray) -> np.ndarray:
        median, deviation = self.brightness_scale(sequence, healthy)
        return (self.intensities[sequence] - median) / deviation


def coarse_brain(sequences: Mapping[str, np.ndarray], brain: np.ndarray, grid: Grid) -> CoarseBrain:
    coarse = grid.resized(tuple(np.ceil(grid.extent_mm / SPACING_MM).astype(int).tolist()))
    mask = Image(brain.astype(np.float32), grid).resampled(coarse).voxels > 0.5
    scans = {name: Image(scan, grid).resampled(coarse).voxels for name, scan in sorted(sequences.items())}
    atlas = register_atlas(list(scans.values()), mask, coarse)

    points_lps_mm = coarse.to_lps_mm(np.argwhere(mask))
    priors = atlas.priors(points_lps_mm)
    priors[FLUID] += np.maximum(1 - priors.sum(axis=0), 0)
    priors += PRIOR_FLOOR
    mirror = np.rint(coarse.to_index(atlas.mirrored(points_lps_mm))).astype(int)
    return CoarseBrain(
        coarse,
        mask,
        {name: np.clip(scan[mask], -8, 12) for name, scan in scans.items()},
        priors / priors.sum(axis=0),
        np.ravel_multi_index(tuple(mirror.T), coarse.shape, mode="clip"),
    )
