"""Moving the outlines of unchecked slices, so that they follow the reader's way of drawing."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage
from scipy.special import logit

from SegmentationUncertaintyLib.core.boxes import Box, enclosing_box, moved, placed, widened
from SegmentationUncertaintyLib.core.samples import Samples, StructureSamples
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.core.threads import side_by_side
from SegmentationUncertaintyLib.io.outlines import estimate_of, shared_voxels
from SegmentationUncertaintyLib.workflows.correction.learning import (
    LEAST_PROBABILITY,
    OUT_OF_REACH,
    REACH_VOXELS,
    Ranks,
)

# A voxel's rank is its log-odds plus its depth, which counts less once the log-odds are the reader's own.
LEARNT_DEPTH_WEIGHT = 0.2
SEAM_VOXELS = 2
FOLLOWED_PROBABILITY = 0.51


def followed(
    samples: Samples,
    study: Study,
    volumes_ml: Mapping[str, np.ndarray],
    ranks: Mapping[str, Ranks],
    kept: Collection[int],
) -> Samples:
    """Give each slice that is not `kept` its volume. Structures stay nested or apart as they were."""
    structures, done = dict(samples.structures), list[str]()
    for name in filter(volumes_ml.__contains__, samples.structures):
        part = samples.structures[name]
        if learnt := ranks.get(name):
            box, depth_weight = enclosing_box([part.box, learnt.box]), LEARNT_DEPTH_WEIGHT
            log_odds = placed(learnt.log_odds - OUT_OF_REACH, learnt.box, box) + OUT_OF_REACH
        else:
            box = widened(part.box, REACH_VOXELS * samples.grid.spacing_mm * [0, 1, 1], samples.grid)
            chance = placed(part.probability, part.box, box).clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
            log_odds, depth_weight = logit(chance), 1.0
        own = _estimate_in(part, box)
        allowed, beside = np.ones_like(own), np.zeros_like(own)
        for other in done:
            if (is_within := _is_within(name, other, samples, study)) is not None:
                now, before = (_estimate_in(known[other], box) for known in (structures, samples.structures))
                allowed &= now if is_within else ~now
                beside |= (now | before) & (not is_within)
        after, rows = own.copy(), np.flatnonzero(~np.isin(np.r_[box[0]], list(kept)))
        counts = np.rint(volumes_ml[name][box[0]] / samples.grid.voxel_ml).astype(int)
        planes = (
            partial(_resized, own[row], counts[row], log_odds[row], depth_weight, allowed[row], beside[row])
            for row in rows
        )
        for row, plane in zip(rows, side_by_side(*planes), strict=True):
            after[row] = plane
        if (after != own).any():
            structures[name] = _flipped(part, box, after != own)
        done.append(name)
    return replace(samples, structures=structures, maps={})


def _is_within(name: str, earlier: str, samples: Samples, study: Study) -> bool | None:
    """Return True if it lies within the earlier structure, False if apart from it, and otherwise None."""
    if {name, earlier} <= study.labels.keys():
        return set(study.labels[name]) < set(study.labels[earlier])
    part = samples.structures[name]
    shared = shared_voxels(estimate_of(part), estimate_of(samples.structures[earlier]))
    return None if 0 < shared < part.estimate.sum() else bool(shared)


def _estimate_in(part: StructureSamples, box: Box) -> np.ndarray:
    return placed(part.estimate, part.box, box)


def _resized(
    own: np.ndarray,
    count: int,
    ranks: np.ndarray,
    depth_weight: float,
    allowed: np.ndarray,
    beside: np.ndarray,
) -> np.ndarray:
    """Keep the `count` voxels that lie deepest and are most likely. A seam with a neighbour is no edge."""
    if count == own.sum() and allowed[own].all() and not beside.any():
        return own
    candidates = np.flatnonzero(allowed & (own.any() | (ranks > logit(2 * LEAST_PROBABILITY))))
    if own.any():
        outside = ndimage.distance_transform_edt(~own)
        depth = ndimage.distance_transform_edt(np.pad(own | beside, 1))[1:-1, 1:-1]
        ranks = ranks + depth_weight * (depth * own - outside)
        if beside.any():
            is_near = (outside <= SEAM_VOXELS) | ndimage.binary_fill_holes(own)
            is_seam = ndimage.binary_dilation(beside) & is_near & (own | beside)
            ranks = np.where(is_seam, depth - OUT_OF_REACH, ranks)
    resized = np.zeros_like(own)
    resized.flat[candidates[np.argsort(-ranks.flat[candidates], kind="stable")[:count]]] = True
    return resized


def _flipped(part: StructureSamples, box: Box, flips: np.ndarray) -> StructureSamples:
    """Turn these voxels over in the estimate and in every sample, which thus disagree as much as before."""
    estimate, certain = (placed(mask, part.box, box) ^ flips for mask in (part.estimate, part.certain))
    probability, varying = placed(part.probability, part.box, box), moved(part.varying, part.box, box)
    probability[flips] = np.where(estimate[flips], FOLLOWED_PROBABILITY, 1 - FOLLOWED_PROBABILITY)
    certain.flat[varying] = False
    return StructureSamples(box, estimate, probability, certain, varying, part.draws ^ flips.take(varying))
