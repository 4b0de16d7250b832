"""What other scanners and protocols do to an image: resolution, contrast, bias, noise, missing inputs."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from SegmentationUncertaintyLib.methods.unet.description import ModelDescription
from SegmentationUncertaintyLib.methods.unet.pytorch.device import sent
from SegmentationUncertaintyLib.methods.unet.settings import Architecture

COARSE_SHARE = 0.2
COARSE_BLUR_SD_PX = (0.4, 1.1)
THICK_SLICE_BLUR_SD_MM = (1.0, 3.0)
THICKEST_SLICE_MM = 6.0
# How often the blur is of thick slices across z, y or x, and how often of coarse pixels.
BLUR_SHARES = (0.56, 0.12, 0.12, 0.2)
LOG_GAMMA_SD = 0.2
LOG_BIAS_SD = 0.12
NOISY_SHARE = 0.25
MAX_NOISE_SD = 0.1
INCOMPLETE_SHARE = 0.5
WITHHELD_SHARE = 0.4


def degraded(crops: Tensor, description: ModelDescription, rng: np.random.Generator) -> Tensor:
    """Degrade crops of shape (n, inputs, neighbours, y, x), each input on its own. Air stays 0."""
    images, device = crops.flatten(0, 1), crops.device
    count = len(images)

    def some(share: float) -> Tensor:
        return sent(np.flatnonzero(rng.random(count) < share), device)

    kept = (images > 0) & _present(crops, rng).view(count, 1, 1, 1)
    coarse = some(COARSE_SHARE)
    images[coarse] = _coarsened(images[coarse], description.architecture, rng)

    knots = rng.normal(0, LOG_BIAS_SD, (count, 1, 3, 3)) * rng.random((count, 1, 1, 1))
    knots += rng.normal(0, description.recipe.gain_sd, (count, 1, 1, 1))
    bias = functional.interpolate(
        sent(np.exp(knots), device), images.shape[2:], mode="bilinear", align_corners=True
    )
    images.clamp_min_(0).pow_(sent(rng.lognormal(0, LOG_GAMMA_SD, (count, 1, 1, 1)), device)).mul_(bias)

    noisy = some(NOISY_SHARE)
    noise_sd = sent(rng.uniform(0, MAX_NOISE_SD, (len(noisy), 1, 1, 1)), device)
    images[noisy] += noise_sd * torch.randn(len(noisy), *images.shape[1:], device=device)
    return images.mul_(kept).unflatten(0, crops.shape[:2])


def _coarsened(images: Tensor, architecture: Architecture, rng: np.random.Generator) -> Tensor:
    """Mimic coarse pixels or, for a volume, thick slices in any of the three planes."""
    count = len(images)
    sds_mm = rng.uniform(*COARSE_BLUR_SD_PX, (count, 1)) * architecture.pixel_mm * [0, 1, 1]
    if min(architecture.neighbours_mm, default=np.inf) < THICKEST_SLICE_MM:
        axes = rng.choice(len(BLUR_SHARES), (count, 1), p=BLUR_SHARES)
        thick_mm = rng.uniform(*THICK_SLICE_BLUR_SD_MM, (count, 1)) * (axes == range(3))
        sds_mm = np.where(axes < 3, thick_mm, sds_mm)

    def blurring(axis: int, positions_mm: np.ndarray) -> Tensor:
        distances_mm = sent(positions_mm[:, None] - positions_mm, images.device)
        sd_mm = sent(sds_mm[:, axis, None, None] + 1e-3, images.device)
        return (-0.5 * (distances_mm / sd_mm) ** 2).softmax(dim=2)

    pixels_mm = np.arange(images.shape[2]) * architecture.pixel_mm
    images = (blurring(0, np.array(architecture.slice_offsets_mm)) @ images.flatten(2)).view(images.shape)
    return blurring(1, pixels_mm)[:, None] @ images @ blurring(2, pixels_mm).mT[:, None]


def _present(crops: Tensor, rng: np.random.Generator) -> Tensor:
    """Choose which inputs each crop keeps: at least one of those that it has."""
    luck = sent(rng.random(crops.shape[:2]), crops.device) * (crops.flatten(2).amax(dim=2) > 0)
    complete = sent(rng.random((len(crops), 1)) >= INCOMPLETE_SHARE, crops.device)
    return complete | (luck >= WITHHELD_SHARE) | (luck == luck.amax(dim=1, keepdim=True))
