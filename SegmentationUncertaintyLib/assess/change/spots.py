"""Spots that have turned bright since an earlier scan, where no sample is sure of a lesion.

A method sees one visit at a time, and overlooks small lesions that a subtraction shows plainly.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from SegmentationUncertaintyLib.assess.change.matching import UNMOVED, Match
from SegmentationUncertaintyLib.assess.change.visits import Pairing
from SegmentationUncertaintyLib.assess.lesions.pieces import Piece
from SegmentationUncertaintyLib.core.boxes import bounding_box, nested_box, widened
from SegmentationUncertaintyLib.core.filters import blurred, shrunk
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.samples import Samples, StructureSamples

SPACING_MM = 2.0
SPOT_BLUR_MM, GROUND_BLUR_MM = 1.5, 8.0
# In standard deviations of the subtraction: what each image must show, and all of them together.
LEAST_IN_EACH, LEAST_TOGETHER = 3.5, 10.0
SPOT_ML = (0.15, 4.0)
# A vessel is longer than this many times its width.
MOST_ELONGATION = 2.5
CLEAR_MM, REACH_MM = 4.0, 14.0
MOST_SPOTS = 10
# That a spot is a lesion, if one image shows it and if several do. Cautious choices, not fits.
CHANCES = (0.3, 0.6)


def new_spots(pair: Pairing) -> Iterator[tuple[Piece, float]]:
    """Yield round spots apart from all old lesions, as candidates, with the chance that each is a lesion."""
    if not pair.alignment:
        return
    earlier, later = (visit.prediction.backdrops[None] for visit in (pair.earlier, pair.latest))
    rules = pair.latest.prediction.study.follow_up
    names = [name for name in rules.brightened if name in earlier and name in later]
    if not (names and names[0] == rules.brightened[0]):
        return
    rigid, grid = pair.alignment.rigid, shrunk(later[names[0]], SPACING_MM).grid
    gains = np.array([_gain(earlier[name], later[name], rigid, grid) for name in names])
    together = gains.sum(axis=0) / np.sqrt(len(gains))
    taken = np.zeros(grid.shape, bool)
    for link in filter(lambda link: any(piece.is_segmented for piece in link.earlier), pair.links):
        for match, piece in (*product([rigid], link.earlier), *product([UNMOVED], link.later)):
            taken |= match.laid_over(
                Image(piece.shape, piece.grid.cropped(piece.part.box)), grid, sitk.sitkNearestNeighbor
            ).voxels
    taken = ndimage.maximum_filter(taken, _side(CLEAR_MM, grid))
    peaks = (together > LEAST_TOGETHER) & (gains.min(axis=0) > LEAST_IN_EACH) & ~taken
    peaks &= together == ndimage.maximum_filter(together, _side(REACH_MM / 2, grid))
    for index in np.argwhere(peaks)[np.argsort(-together[peaks])][:MOST_SPOTS]:
        box = widened(tuple(map(slice, index, index + 1)), REACH_MM, grid)
        parts = ndimage.label(together[box] > together[tuple(index)] / 3)[0]
        spot = parts == parts[tuple(index - [side.start for side in box])]
        if SPOT_ML[0] <= spot.sum() * grid.voxel_ml <= SPOT_ML[1] and not taken[box][spot].any():
            spreads = np.linalg.eigvalsh(np.cov((np.argwhere(spot) * grid.spacing_mm).T, bias=True))
            if spreads[2] <= MOST_ELONGATION**2 * spreads[1]:
                mask = Image(np.float32(1) * spot, grid.cropped(box))
                yield (
                    _candidate(mask, rules.headlines[0], pair.latest.prediction.phases[None]),
                    CHANCES[len(names) > 1],
                )


def _candidate(mask: Image, structure: str, samples: Samples) -> Piece:
    box = samples.grid.box_covering(mask.grid)
    shares = mask.resampled(samples.grid.cropped(box)).voxels
    inner = bounding_box(shape := shares >= shares.max() / 2)
    masks = np.broadcast_to(shape[inner], (samples.count, *shape[inner].shape))
    part = StructureSamples.from_masks(masks, np.zeros_like(masks[0]), shares[inner], nested_box(box, inner))
    return Piece(structure, part, samples.grid)


def _gain(earlier: Image, later: Image, rigid: Match, grid: Grid) -> np.ndarray:
    """Return how much each place has brightened against its surroundings, in standard deviations."""
    earlier, later = (
        shrunk(replace(image, voxels=image.voxels.astype(np.float32)), SPACING_MM)
        for image in (earlier, later)
    )
    before, now = rigid.laid_over(earlier, grid).voxels, later.resampled(grid).voxels
    shared = ndimage.minimum_filter((before > 0) & (now > 0), _side(CLEAR_MM, grid))
    if not shared.any():
        return np.zeros(grid.shape)

    def smooth(voxels: np.ndarray, blur_mm: float) -> np.ndarray:
        return blurred(Image(voxels * np.float32(1) * shared, grid), blur_mm).voxels

    weights = [np.maximum(smooth(shared, blur_mm), 1e-3) for blur_mm in (SPOT_BLUR_MM, GROUND_BLUR_MM)]
    before, now = (
        smooth(voxels, SPOT_BLUR_MM) / weights[0] - smooth(voxels, GROUND_BLUR_MM) / weights[1]
        for voxels in (before, now)
    )
    before, now = (voxels * shared / max(np.median(np.abs(voxels[shared])), 1e-3) for voxels in (before, now))
    spread = max(1.48 * np.median(np.abs(now - before)[shared]), 0.1)
    # What was as bright a voxel away has only moved, and what was dark has only filled in.
    return np.asarray((now - np.maximum(ndimage.maximum_filter(before, 3), 0)) / spread)


def _side(radius_mm: float, grid: Grid) -> np.ndarray:
    return 2 * np.rint(radius_mm / grid.spacing_mm).astype(int) + 1
