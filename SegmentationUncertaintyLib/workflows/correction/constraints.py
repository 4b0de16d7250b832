"""Resampling under a user's corrections, for the samples of any method.

Every sample obeys the voxels that the user fixed. Whoever corrects a contour has also seen its surroundings,
so for each sample the CRF draws how far the correction reaches: less likely with distance, and seldom across
an edge of the image. Where a sample is overruled it takes the user's word for all structures at once, which
keeps them nested or apart as they were. Everywhere else it stays as it was drawn, so it remains one coherent
segmentation across slices and phases.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from SegmentationUncertaintyLib.core.boxes import bounding_box, grid_indices, moved, nested_box, placed
from SegmentationUncertaintyLib.core.evidence import Evidence, Layer
from SegmentationUncertaintyLib.core.grid import Box, Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.options import Perturbation
from SegmentationUncertaintyLib.core.samples import Samples, StructureSamples
from SegmentationUncertaintyLib.methods.crf.perturbation import sample_crf
from SegmentationUncertaintyLib.methods.crf.settings import CrfSettings
from SegmentationUncertaintyLib.workflows.correction.corrections import Correction

REACH_MM = 5.0
REACH_SETTINGS = CrfSettings(edge_weight_mm=0.5, field_noise=((10.0, 1.0),), structure_noise=0.5)
GREY_LEVELS_PER_SD = 30.0
# The reach is independent of the sample, so samples share these few. A prime keeps them apart from members.
REACH_DRAWS = 11


def constrained(
    samples: Samples, corrections: Mapping[str, Correction], backdrop: Image, seed: int
) -> Samples:
    """Return the samples under the corrections. A structure that is untouched stays the same object."""
    structures = dict(samples.structures)
    for name, correction in corrections.items():
        structures[name] = _with_estimate(structures[name], correction)
    for name, correction in corrections.items():
        own = structures[name]
        voxels, reached = _reach(own, correction.fixed, samples.grid, backdrop, seed)
        overruled = reached & (_draws_at(own, voxels) != own.estimate.take(voxels))
        structures = {
            other: _overruled(structure, own.box, voxels, overruled)
            for other, structure in structures.items()
        }
        structures[name] = _pinned(structures[name], correction.fixed)
    # The sampler's further maps describe its own output, which no longer holds.
    return replace(samples, structures=structures, maps={})


def _with_estimate(part: StructureSamples, correction: Correction) -> StructureSamples:
    box = correction.box
    probability, certain = placed(part.probability, part.box, box), placed(part.certain, part.box, box)
    return StructureSamples(
        box, correction.after, probability, certain, moved(part.varying, part.box, box), part.draws
    )


def _reach(
    own: StructureSamples, fixed: np.ndarray, grid: Grid, backdrop: Image, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return flat indices of the voxels near the fixed ones, and which of them each sample gives up."""
    inner = bounding_box(fixed, np.ceil(REACH_MM / grid.spacing_mm))
    box = nested_box(own.box, inner)
    chance = fixed[inner].astype(np.float32)
    varying = np.flatnonzero(own.varying_mask()[inner] & ~fixed[inner])
    tree = KDTree(grid_indices(np.flatnonzero(chance), box) * grid.spacing_mm, balanced_tree=False)
    distances_mm = tree.query(grid_indices(varying, box) * grid.spacing_mm, distance_upper_bound=REACH_MM)[0]
    np.put(chance, varying, np.maximum(1 - (distances_mm / REACH_MM) ** 2, 0))

    near = grid.cropped(box)
    guide = backdrop.resampled(near).voxels / np.float32(GREY_LEVELS_PER_SD)
    reach = sample_crf(
        Evidence(near, {"": Layer(chance, (guide,))}, chance > 0),
        settings=REACH_SETTINGS,
        perturbation=Perturbation.CORRELATED,
        count=min(len(own.draws), REACH_DRAWS),
        seed=seed,
    ).structures[""]
    voxels = np.flatnonzero(reach.probability)
    turns = np.arange(len(own.draws)) % len(reach.draws)
    return moved(voxels, nested_box(box, reach.box), own.box), _draws_at(reach, voxels)[turns]


def _draws_at(part: StructureSamples, voxels: np.ndarray) -> np.ndarray:
    """Return which samples hold each of `voxels`, of shape (samples, voxels)."""
    draws = np.tile(part.certain.take(voxels), (len(part.draws), 1))
    _, asked, columns = np.intersect1d(voxels, part.varying, assume_unique=True, return_indices=True)
    draws[:, asked] = part.draws.take(columns, axis=1)
    return draws


def _overruled(
    part: StructureSamples, box: Box, voxels: np.ndarray, overruled: np.ndarray
) -> StructureSamples:
    """Make the samples agree with the estimate where `overruled`, of shape (samples, `voxels` of `box`)."""
    own_voxels = moved(voxels, box, part.box)
    inside = np.flatnonzero(own_voxels >= 0)
    shared, asked, columns = np.intersect1d(
        own_voxels[inside], part.varying, assume_unique=True, return_indices=True
    )
    estimate = part.estimate.take(shared)
    dissent = part.draws.take(columns, axis=1) != estimate
    remaining = dissent & ~overruled.take(inside[asked], axis=1)
    before, after = dissent.sum(axis=0), remaining.sum(axis=0)
    if not (changed := after < before).any():
        return part
    draws, probability = part.draws.copy(), part.probability.copy()
    draws[:, columns] = remaining != estimate
    # Scaling the doubt, where counting the samples would do, keeps a network's finer probabilities.
    doubt = (probability.take(shared) - estimate) * after / np.maximum(before, 1)
    np.put(probability, shared[changed], (estimate + doubt)[changed])
    settled = np.zeros(part.estimate.shape, bool)
    np.put(settled, shared[changed & (after == 0)], True)
    return _pinned(replace(part, probability=probability, draws=draws), settled)


def _pinned(part: StructureSamples, fixed: np.ndarray) -> StructureSamples:
    free = np.flatnonzero(~fixed.take(part.varying))
    probability, certain = part.probability.copy(), part.certain.copy()
    probability[fixed] = certain[fixed] = part.estimate[fixed]
    return StructureSamples(
        part.box, part.estimate, probability, certain, part.varying[free], part.draws.take(free, axis=1)
    )
