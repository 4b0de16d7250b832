"""What surgery leaves: a cavity, and blood, which is as bright without contrast as with it."""

import numpy as np
from scipy import ndimage

from Scripts.brain_model.simulation.painting import (
    ENHANCING,
    FLAIR,
    NON_ENHANCING,
    T1,
    T1C,
    T2,
    blend,
    blob,
    box_around,
    copy_of,
    smooth_noise,
    within,
)
from SegmentationUncertaintyLib.core.boxes import bounding_box, widened
from SegmentationUncertaintyLib.core.grid import Box
from SegmentationUncertaintyLib.methods.unet.stack import LabelledInput

# Ranges in the networks' units, where the median brain is 1.
FLUID = {T1: (0.15, 0.65), T2: (1.6, 2.6), FLAIR: (0.15, 1.4)}
BLOOD = {T1: (1.3, 2.4), T2: (0.4, 2.0), FLAIR: (0.6, 2.2)}
RESECTED_MARGIN_MM = (1.5, 4.0)
MOST_LEFT_SHARE = 0.35
LINING_MM = (1.5, 4.0)
CLOT_ML = (0.2, 6.0)
CLOT_ROUGHNESS = 0.25


def resected(host: LabelledInput, rng: np.random.Generator) -> LabelledInput:
    """Replace the core, but for a remnant on one side, by fluid with some blood. Neither is tumour."""
    example, grid = copy_of(host), host.stack.grid
    box = widened(bounding_box(host.classes >= NON_ENHANCING), 2 * RESECTED_MARGIN_MM[1], grid)
    core = host.classes[box] >= NON_ENHANCING
    along_mm = np.tensordot(rng.normal(size=3) * grid.spacing_mm, np.indices(core.shape), 1)
    removed = core & (along_mm <= np.quantile(along_mm[core], 1 - rng.uniform(0, MOST_LEFT_SHARE)))
    outside_mm = ndimage.distance_transform_edt(~removed, grid.spacing_mm)
    cavity = ndimage.gaussian_filter(
        (outside_mm < rng.uniform(*RESECTED_MARGIN_MM)).astype(np.float32), 2 / grid.spacing_mm
    )
    cavity = cavity > 0.5
    _fill(example, box, _softened(cavity, example), FLUID, rng)
    example.classes[box][cavity] = 0
    if _has_plain_t1(example):
        wall = cavity & (ndimage.distance_transform_edt(cavity, grid.spacing_mm) <= rng.uniform(*LINING_MM))
        lining = wall & (smooth_noise(wall.shape, grid, 6, rng) > rng.uniform(-1, 1))
        _fill(example, box, _softened(lining, example), BLOOD, rng)
    return example


def with_clots(host: LabelledInput, count: int, rng: np.random.Generator) -> LabelledInput:
    """Paint blood into the tumour and elsewhere, in turns. What it covers no longer enhances."""
    example, grid = copy_of(host), host.stack.grid
    places = [np.argwhere(mask) for mask in (host.classes > 0, host.stack.channels[T1] > 0) if mask.any()]
    for clot in range(count if _has_plain_t1(host) else 0):
        share = blob(np.exp(rng.uniform(*np.log(CLOT_ML))), grid, CLOT_ROUGHNESS, rng)
        centre = rng.choice(places[clot % len(places)])
        box, (share,) = within(grid, box_around(centre, share.shape), share[None])
        _fill(example, box, share, BLOOD, rng)
        classes = example.classes[box]
        classes[(share > 0.5) & (classes == ENHANCING)] = NON_ENHANCING
    return example


def _has_plain_t1(example: LabelledInput) -> bool:
    """Without one, blood cannot be told from enhancement."""
    return bool(example.stack.channels[T1].any())


def _softened(mask: np.ndarray, example: LabelledInput) -> np.ndarray:
    return ndimage.gaussian_filter(mask.astype(np.float32), 0.7 / example.stack.grid.spacing_mm)


def _fill(
    example: LabelledInput,
    box: Box,
    share: np.ndarray,
    ranges: dict[int, tuple[float, float]],
    rng: np.random.Generator,
) -> None:
    values = np.zeros((len(example.stack.channels), *share.shape), np.float32)
    for channel, extremes in ranges.items():
        texture = smooth_noise(share.shape, example.stack.grid, 2, rng)
        values[channel] = rng.uniform(*extremes) * (1 + rng.uniform(0.02, 0.12) * texture)
    values[T1C] = values[T1] * rng.lognormal(0, 0.06)
    blend(example, box, values + rng.normal(0, 0.03, values.shape), share)
