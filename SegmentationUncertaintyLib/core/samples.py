"""The seam: what every sampler returns, and all that later stages know of it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from SegmentationUncertaintyLib.core.boxes import bounding_box, nested_box
from SegmentationUncertaintyLib.core.grid import Box, Grid, box_shape

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.core.image import Image

MOST_RAW_PROBABILITY = 0.9999


def dice_of(shared: ArrayLike, summed: ArrayLike) -> np.ndarray:
    """Return the Dice of two masks from their overlap and the sum of their sizes. Two empty ones agree."""
    return np.where(summed, 2 * np.divide(shared, np.maximum(summed, 1)), 1.0)


@dataclass(frozen=True, eq=False)
class StructureSamples:
    """One structure's samples. Most voxels agree in all of them, so only the others are kept per sample.

    Attributes
    ----------
    box
        The block of the grid that the arrays cover. The structure is absent outside it.
    estimate, probability
        The point estimate (bool) and the chance that a voxel belongs to the structure (float32).
    certain
        The voxels that are in every sample (bool).
    varying, draws
        Ascending flat indices of the other voxels that some sample may hold, and for each sample whether
        it does: bool of shape (samples, varying).
    """

    box: Box
    estimate: np.ndarray
    probability: np.ndarray
    certain: np.ndarray
    varying: np.ndarray
    draws: np.ndarray

    @classmethod
    def from_masks(
        cls, masks: np.ndarray, estimate: np.ndarray, probability: np.ndarray, box: Box | None = None
    ) -> "StructureSamples":
        """Compact `masks` of shape (samples, k, j, i), which cover `box` or else the whole grid."""
        certain = np.asarray(masks.all(axis=0))
        varying = np.flatnonzero(masks.any(axis=0) & ~certain)
        draws = masks.reshape(len(masks), -1).take(varying, axis=1)
        box = box or tuple(slice(0, size) for size in estimate.shape)
        return cls(box, estimate, probability.astype(np.float32, copy=False), certain, varying, draws)

    def mask(self, sample: int) -> np.ndarray:
        """Return one sample, within `box`."""
        mask = self.certain.copy()
        mask.reshape(-1)[self.varying] = self.draws[sample]
        return mask

    def varying_mask(self) -> np.ndarray:
        mask = np.zeros(self.certain.shape, bool)
        mask.reshape(-1)[self.varying] = True
        return mask

    def voxel_counts(self) -> np.ndarray:
        """Return the number of voxels in each sample."""
        return np.count_nonzero(self.certain) + np.count_nonzero(self.draws, axis=1)

    def within(self, kept: np.ndarray) -> "StructureSamples":
        """Clear everything outside `kept`, a mask over `box`."""
        columns = kept.reshape(-1)[self.varying]
        masks = self.estimate & kept, self.probability * kept, self.certain & kept
        return StructureSamples(self.box, *masks, self.varying[columns], self.draws.compress(columns, axis=1))

    def on_grid(self, voxels: np.ndarray, grid: Grid) -> np.ndarray:
        """Place `voxels`, an array over `box`, on the whole grid."""
        whole = np.zeros(grid.shape, voxels.dtype)
        whole[self.box] = voxels
        return whole

    def resampled(self, source: Grid, target: Grid) -> "StructureSamples":
        """Carry the samples from one grid to another: labels by nearest voxel, probabilities linearly."""
        # Imported here, so that the panel reads samples with NumPy alone.
        import SimpleITK as sitk

        from SegmentationUncertaintyLib.core.image import Image

        # A border of zeros lets interpolation fade out, where ITK would repeat the last voxel.
        padded = source.cropped(tuple(slice(side.start - 1, side.stop + 1) for side in self.box))
        box = target.box_covering(padded)
        if 0 in box_shape(box):
            box = (slice(0, 1),) * 3

        # Left to rounding error, centres exactly between two voxels would fall either way, and fray the edge.
        nudged = padded.index_to_lps.copy()
        nudged[:3, 3] = padded.to_lps_mm([-1e-3] * 3)

        def carry(voxels: np.ndarray, interpolator: int) -> np.ndarray:
            is_nearest = interpolator == sitk.sitkNearestNeighbor
            image = Image(np.pad(voxels, 1), Grid(padded.shape, nudged) if is_nearest else padded)
            return image.resampled(target.cropped(box), interpolator=interpolator).voxels

        # 0 is in no sample, 1 is in all, and n + 2 follows column n of the draws.
        codes = self.certain.astype(np.int32, order="C")
        codes.reshape(-1)[self.varying] = np.arange(len(self.varying)) + 2
        codes = carry(codes, sitk.sitkNearestNeighbor)
        share = carry(self.estimate.astype(np.float32), sitk.sitkLinear)
        # Ties arise at exact halves of a voxel; the nearest voxel breaks them without favouring either side.
        tied = np.abs(share - 0.5) < 1e-3
        estimate = np.where(tied, carry(self.estimate, sitk.sitkNearestNeighbor), share > 0.5)
        probability = carry(self.probability, sitk.sitkLinear)

        inner = bounding_box((codes > 0) | estimate | (probability > 1e-6))
        codes = codes[inner]
        varying = np.flatnonzero(codes > 1)
        draws = self.draws.take(codes.reshape(-1)[varying] - 2, axis=1)
        return StructureSamples(
            nested_box(box, inner), estimate[inner], probability[inner], codes == 1, varying, draws
        )


@dataclass(frozen=True, eq=False)
class Samples:
    """Sampled segmentations of named structures on one grid. Sample n is one segmentation of them all.

    Attributes
    ----------
    maps
        Further float maps that the sampler offers, such as "mutual_information", each on a grid of its own.
    members
        For an ensemble, the member that drew each sample.
    own_volumes_ml
        In a second opinion, where the estimates are another tool's, the volumes of the sampler's own.
    curves
        By structure, rows of the stated and the observed probability, by which it is `calibrated`. They are
        None until the samples are first assessed, and then stay, so that no update moves an untouched voxel.
    """

    grid: Grid
    structures: dict[str, StructureSamples]
    maps: dict[str, "Image"] = field(default_factory=dict)
    members: np.ndarray | None = None
    own_volumes_ml: dict[str, float] | None = None
    curves: dict[str, np.ndarray] | None = None

    @property
    def count(self) -> int:
        return len(next(iter(self.structures.values())).draws)

    def with_curves(self, curves: dict[str, np.ndarray]) -> "Samples":
        """Keep a probability of 1 for what a user will settle, which no curve may then put in doubt."""
        capped = {
            name: replace(part, probability=np.minimum(part.probability, np.float32(MOST_RAW_PROBABILITY)))
            for name, part in self.structures.items()
            if name in curves
        }
        return replace(
            self, structures=self.structures | capped, curves={name: curves[name] for name in capped}
        )

    @cached_property
    def calibrated(self) -> "Samples":
        """The samples as they are shown, exported and written as maps."""
        structures = dict(self.structures)
        for name, curve in (self.curves or {}).items():
            raw = structures[name].probability
            doubtful, probability = (raw > 0) & (raw < 1), raw.copy()
            probability[doubtful] = np.interp(raw[doubtful], *curve)
            structures[name] = replace(structures[name], probability=probability)
        return replace(self, structures=structures, curves={})

    def resampled(self, grid: Grid) -> "Samples":
        if grid.matches(self.grid):
            return self
        structures = {name: part.resampled(self.grid, grid) for name, part in self.structures.items()}
        return Samples(grid, structures, self.maps, self.members)


Preview = Callable[[Samples], None]
"""Receives a first segmentation, as the estimates, before sampling begins."""
