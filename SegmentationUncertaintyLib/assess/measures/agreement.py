"""How well the samples agree with the point estimate and with each other, per slice and per structure."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.assess.measures.surfaces import surface_distances_mm
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.samples import StructureSamples, dice_of

ASSD_SAMPLES = 50


@dataclass(frozen=True, eq=False)
class Agreement:
    """Arrays with one entry per slice of `indices`, and a last one for the whole structure.

    Pairs are samples of different ensemble members. A mean over pairs is the same for two members as for
    many, which lets a calibration on out-of-fold members serve the whole ensemble.

    Attributes
    ----------
    indices
        The slices that the estimate or some sample reaches, and their neighbours.
    dice, assd_mm
        From the estimate to the samples, averaged (Ng et al. 2018).
    pairwise_dice, pairwise_ml
        The mean Dice of a pair, and the mean volume on which a pair differs.
    presence
        The share of samples that are not blank.
    """

    indices: np.ndarray
    volume_ml: np.ndarray
    dice: np.ndarray
    pairwise_dice: np.ndarray
    pairwise_ml: np.ndarray
    assd_mm: np.ndarray
    presence: np.ndarray

    def at(self, indices: np.ndarray, values: np.ndarray, *, blank: float) -> np.ndarray:
        """Lay `values` out for other slices, with `blank` for those that are not listed here."""
        listed = dict(zip(self.indices.tolist(), values[:-1].tolist(), strict=True))
        return np.array([*(listed.get(index, blank) for index in indices.tolist()), values[-1]])


BLANK_ROW = (0.0, 1.0, 1.0, 0.0, 0.0, 0.0)


def pairs_of(members: np.ndarray | None, count: int) -> np.ndarray:
    """Return which (sample, sample) pairs come from different members; without an ensemble, all do."""
    if members is None or len(set(members.tolist())) == 1:
        members = np.arange(count)
    return members[:, None] != members


def hesitant_voxels(structure: StructureSamples, members: np.ndarray | None) -> float:
    """Return on how many voxels two samples of one member differ. A single member can tell that too."""
    groups = [] if members is None else [structure.draws[members == member] for member in np.unique(members)]
    differing = [
        2 * (held * (len(draws) - held)).sum() / (len(draws) * (len(draws) - 1))
        for draws in groups
        if len(draws) > 1
        for held in [draws.sum(axis=0)]
    ]
    return float(np.mean(differing or [0]))


def agreement(
    structure: StructureSamples,
    grid: Grid,
    slice_axis: int,
    members: np.ndarray | None,
    *,
    assd_samples: int = ASSD_SAMPLES,
) -> Agreement:
    """`assd_samples` limits the surface distances, which take nearly all the time, to the first samples."""
    pairs = pairs_of(members, len(structure.draws))
    sizes, scores = [], []
    for overlaps in overlaps_by_slice(structure, slice_axis):
        sizes.append(overlaps.diagonal().copy())
        summed = sizes[-1][:, None] + sizes[-1]
        dice = dice_of(overlaps, summed)
        differing_ml = (summed - 2 * overlaps) * grid.voxel_ml
        # A lone sample has no pair to disagree with.
        paired = (dice[1:, 1:][pairs].mean(), differing_ml[1:, 1:][pairs].mean()) if pairs.any() else (1, 0)
        scores.append((dice[0, 1:].mean(), *paired))

    counts = np.array(sizes)
    few = replace(structure, draws=structure.draws[:assd_samples])
    few_counts = counts[:, : 1 + len(few.draws)]
    assd_mm = np.vstack(
        [
            surface_distances_mm(few, grid.spacing_mm, few_counts[:-1], slice_axis),
            surface_distances_mm(few, grid.spacing_mm, few_counts[-1:]),
        ]
    )
    columns = np.column_stack(
        [counts[:, 0] * grid.voxel_ml, scores, assd_mm.mean(axis=1), (counts[:, 1:] > 0).mean(axis=1)]
    )
    table = np.tile(BLANK_ROW, (grid.shape[slice_axis], 1))
    table[structure.box[slice_axis]] = columns[:-1]
    reached = table[:, 0] + table[:, -1] > 0
    indices = np.flatnonzero(ndimage.binary_dilation(reached))
    return Agreement(indices, *np.vstack([table[indices], columns[-1]]).T)


def overlaps_by_slice(structure: StructureSamples, slice_axis: int) -> Iterator[np.ndarray]:
    """Yield, per slice and then in total, the voxels shared by each two of the estimate and the samples."""
    in_plane = tuple(axis for axis in range(3) if axis != slice_axis)
    settled = structure.estimate.copy(order="C")
    settled.reshape(-1)[structure.varying] = False
    certain, estimated, both = (
        np.count_nonzero(mask, axis=in_plane)
        for mask in (structure.certain, settled, structure.certain & settled)
    )
    in_estimate = structure.estimate.reshape(-1)[structure.varying]
    slices = np.unravel_index(structure.varying, structure.estimate.shape)[slice_axis]
    total = np.zeros((len(structure.draws) + 1,) * 2)
    for index in range(len(certain)):
        overlaps = np.full(total.shape, float(certain[index]))
        overlaps[0] = overlaps[:, 0] = both[index]
        overlaps[0, 0] = estimated[index]
        columns = np.flatnonzero(slices == index)
        masks = np.vstack([in_estimate[columns], structure.draws.take(columns, axis=1)], dtype=np.float32)
        overlaps += masks @ masks.T
        total += overlaps
        yield overlaps
    yield total
