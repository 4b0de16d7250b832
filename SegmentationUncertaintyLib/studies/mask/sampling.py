"""Sampling one segment of a user's mask, within its own region and at a cost that stays bounded."""

import zlib

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.core.boxes import bounding_box, nested_box, placed, widened
from SegmentationUncertaintyLib.core.evidence import Evidence, Layer
from SegmentationUncertaintyLib.core.grid import Box, Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.intensity import standardised
from SegmentationUncertaintyLib.core.progress import Progress
from SegmentationUncertaintyLib.core.samples import StructureSamples
from SegmentationUncertaintyLib.io.outlines import Outline
from SegmentationUncertaintyLib.methods.crf.samplers import CrfSampler
from SegmentationUncertaintyLib.studies.mask.evidence import REACH, OutlineWeights, outline_evidence

MOST_SLACK_MM = 1.0
SLACK_PER_RADIUS = 0.1
LEAST_SLACK_VOXELS = 0.3
MOST_BAND_VOXELS = 250_000


def strides_for(factor: float, grid: Grid) -> list[int]:
    """Return the strides that leave one voxel in `factor` or fewer, thinning the finest axes first."""
    strides = np.ones(3, int)
    while strides.prod() < factor:
        strides[np.where(strides < grid.shape, strides * grid.spacing_mm, np.inf).argmin()] += 1
    return strides.tolist()


def thinned(image: Image, strides: list[int]) -> Image:
    starts = [(stride - 1) // 2 for stride in strides]
    voxels = image.voxels[tuple(map(slice, starts, image.grid.shape, strides))]
    affine = image.grid.index_to_lps @ np.diag([*strides, 1])
    affine[:3, 3] = image.grid.to_lps_mm(starts)
    return Image(voxels, Grid(voxels.shape, affine))


def slack_of(outline: Outline, grid: Grid) -> np.ndarray:
    """Return, in mm along each axis, the distance by which an outline may well be off."""
    radius_mm = np.cbrt(np.count_nonzero(outline.mask) * grid.voxel_ml * 1000 * 3 / (4 * np.pi))
    return np.maximum(min(SLACK_PER_RADIUS * radius_mm, MOST_SLACK_MM), LEAST_SLACK_VOXELS * grid.spacing_mm)


def sample_outline(
    outline: Outline,
    image: Image,
    sampler: CrfSampler,
    weights: OutlineWeights,
    progress: Progress,
    *,
    share: float = 1,
) -> tuple[StructureSamples, float | None]:
    """Return the samples, whose estimate is the mask, and the outline's contrast if it was measured.

    The segment gets this `share` of the usual work.
    """
    slack_mm = slack_of(outline, image.grid)
    window = widened(outline.box, REACH * slack_mm, image.grid)
    grid, mask = image.grid.cropped(window), placed(outline.mask, outline.box, window)
    strides = strides_for(
        _band_voxels(outline, slack_mm / grid.spacing_mm) / (share * MOST_BAND_VOXELS), grid
    )
    scan = thinned(image.cropped(window), strides)
    coarse, coarse_mask = scan.grid, thinned(Image(mask, grid), strides).voxels.copy()

    contrast = None
    if outline.probability is None:
        steps = np.minimum(coarse.spacing_mm / slack_mm, 1 / LEAST_SLACK_VOXELS)
        probability, guide, contrast = outline_evidence(coarse_mask, scan.voxels, steps, weights)
    else:
        probability = thinned(Image(placed(outline.probability, outline.box, window), grid), strides).voxels
        guide = standardised(scan.voxels, ndimage.maximum_filter(probability > 0, 3))
    evidence = Evidence(coarse, {"": Layer(probability, (guide,))}, np.ones(coarse.shape, bool))
    # By name, so that a segment's samples do not depend on the other segments.
    seed = zlib.crc32(outline.structure.name.encode(errors="replace"), sampler.options.seed)
    drawn = sampler.cut(evidence, seed, progress).structures[""]
    return _departures(drawn, coarse_mask, mask, strides, window), contrast


def _band_voxels(outline: Outline, slack_voxels: np.ndarray) -> float:
    if outline.probability is not None:
        return float(np.count_nonzero((outline.probability > 0) & (outline.probability < 1)))
    faces = [np.count_nonzero(np.diff(outline.mask, axis=axis)) for axis in range(3)]
    # Faces overstate a smooth surface by half.
    return faces @ (2 * REACH * slack_voxels) / 1.5


def _departures(
    drawn: StructureSamples, coarse_mask: np.ndarray, mask: np.ndarray, strides: list[int], window: Box
) -> StructureSamples:
    """Carry over where the samples depart from the mask, so that elsewhere they keep all its detail."""
    whole = tuple(slice(0, size) for size in coarse_mask.shape)
    # 0 keeps to the mask, 1 departs from it in every sample, and n + 2 follows column n of the draws.
    codes = (drawn.certain != coarse_mask[drawn.box]).astype(np.int32)
    np.put(codes, drawn.varying, np.arange(len(drawn.varying)) + 2)
    codes = placed(codes, drawn.box, whole)
    if max(strides) > 1:
        codes = _refined(codes, coarse_mask, mask, strides)

    box = bounding_box(mask | (codes > 0))
    codes, estimate = codes[box].copy(), mask[box].copy()
    varying = np.flatnonzero(codes > 1)
    columns = codes.take(varying) - 2
    certain = (estimate & (codes == 0)) | (~estimate & (codes == 1))
    probability = certain.astype(np.float32)
    np.put(probability, varying, drawn.probability.take(drawn.varying[columns]))
    draws = drawn.draws.take(columns, axis=1)
    return StructureSamples(nested_box(window, box), estimate, probability, certain, varying, draws)


def _refined(codes: np.ndarray, coarse_mask: np.ndarray, mask: np.ndarray, strides: list[int]) -> np.ndarray:
    """Give each voxel the code of its coarse voxel or, if that lies across the outline, of a neighbour."""
    sides = []
    for side in (coarse_mask, ~coarse_mask):
        neighbours = ndimage.maximum_filter(codes * side, np.where(np.greater(strides, 1), 3, 1))
        refined = np.where(side, codes, neighbours)
        for axis in (2, 1, 0):
            refined = refined.take(np.arange(mask.shape[axis]) // strides[axis], axis, mode="clip")
        sides.append(refined)
    return np.where(mask, *sides)
