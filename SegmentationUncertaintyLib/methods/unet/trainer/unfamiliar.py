"""Crops unlike any of the training cases: smaller, misshapen, of another contrast, coarser and cut off."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from SegmentationUncertaintyLib.methods.unet.pytorch.device import sent

LARGEST_SHRINKAGE = 1.9
LOG_STRETCH_SD = 0.12
BEND_SD_MM = 5.0
CUT_STACK_SHARE = 0.15
EFFECT_SHARE = 0.5
TONE_STEPS = 4
LOG_TONE_SD = 0.35
COARSEST_PIXEL_RATIO = 1.9
LARGEST_CUT_SHARE = 0.25


def misshapen(knots_mm: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """Return lattices of offsets through which anatomy looks smaller and bent, and how much smaller."""
    count, shrinkage = len(knots_mm), LARGEST_SHRINKAGE ** rng.random()
    stretch = np.eye(2) + rng.normal(0, LOG_STRETCH_SD, (count, 1, 2, 2))
    bends_mm = rng.normal(0, BEND_SD_MM * rng.random((count, 1, 1, 1)), knots_mm.shape)
    return shrinkage * knots_mm @ stretch + bends_mm, shrinkage


def at_stack_end(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """End the stack at some of the slices, so that each stands in for its neighbours on one side."""
    own = rows[:, rows.shape[1] // 2, None]
    side = rng.choice([-1, 1], (len(rows), 1)) * (rng.random((len(rows), 1)) < CUT_STACK_SHARE)
    return np.where((rows - own) * side > 0, own, rows)


def from_another_scanner(images: Tensor, rng: np.random.Generator) -> Tensor:
    """Change the tones, the resolution and the field of view of images of shape (n, channels, y, x)."""
    size_px = images.shape[-1]
    if rng.random() < EFFECT_SHARE:
        slopes = rng.lognormal(0, LOG_TONE_SD, TONE_STEPS)
        changes = np.diff(slopes / slopes.mean(), prepend=0).tolist()
        images = sum(
            (change * (images - step / TONE_STEPS).relu() for step, change in enumerate(changes)),
            torch.zeros_like(images),
        )
    if rng.random() < EFFECT_SHARE:
        coarse_px = round(size_px / rng.uniform(1, COARSEST_PIXEL_RATIO))
        coarse = functional.interpolate(images, coarse_px, mode="bilinear")
        images = functional.interpolate(coarse, size_px, mode="bilinear")
    return images


def field_of_view(size_px: int, device: torch.device, rng: np.random.Generator) -> Tensor:
    """Return the (y, x) mask of what a tighter field of view keeps."""
    margins_px = (size_px * LARGEST_CUT_SHARE * rng.uniform(-2, 1, (2, 2, 1))).clip(min=0)
    pixels = np.arange(size_px)
    rows, columns = (pixels >= margins_px[0]) & (pixels < size_px - margins_px[1])
    return sent(rows[:, None] & columns, device)
