"""What other scanners and protocols do to an image: resolution, contrast, bias, noise, missing inputs."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from SegmentationUncertaintyLib.unet.description import ModelDescription
from SegmentationUncertaintyLib.unet.settings import Architecture

COARSE_SHARE = 0.2
THICKEST_SLICE_MM = 6.0
LOG_GAMMA_SD = 0.2
LOG_BIAS_SD = 0.12
NOISY_SHARE = 0.25
MAX_NOISE_SD = 0.1
INCOMPLETE_SHARE = 0.5
WITHHELD_SHARE = 0.4
THICK_SLICE_MIXING = torch.tensor([[0.6, 0.4, 0.0], [0.3, 0.4, 0.3], [0.0, 0.4, 0.6]])


def degraded(crops: Tensor, description: ModelDescription, rng: np.random.Generator) -> Tensor:
    """Degrade crops of shape (n, inputs, neighbours, y, x), each input on its own. Air stays 0."""
    count, inputs = crops.shape[:2]

    def per_input(values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32)[..., None, None, None]

    tissue = crops > 0
    for crop, channel in np.argwhere(rng.random((count, inputs)) < COARSE_SHARE):
        crops[crop, channel] = _coarsened(crops[crop, channel], description.architecture, rng)

    knots = rng.normal(0, LOG_BIAS_SD, (count, inputs, 3, 3)) * rng.random((count, inputs, 1, 1))
    knots += rng.normal(0, description.recipe.gain_sd, (count, inputs, 1, 1))
    log_bias = functional.interpolate(
        torch.tensor(knots, dtype=torch.float32), crops.shape[-2:], mode="bilinear", align_corners=True
    )
    gamma = per_input(np.exp(rng.normal(0, LOG_GAMMA_SD, (count, inputs))))
    crops = crops.clamp_min_(1e-4).log_().mul_(gamma).add_(log_bias[:, :, None]).exp_()

    for crop, channel in np.argwhere(rng.random((count, inputs)) < NOISY_SHARE):
        crops[crop, channel] += torch.randn(crops.shape[2:]) * rng.uniform(0, MAX_NOISE_SD)
    return crops.mul_(tissue).mul_(per_input(_present(count, inputs, rng)))


def _coarsened(slices: Tensor, architecture: Architecture, rng: np.random.Generator) -> Tensor:
    """Mimic coarse pixels or, for a volume, thick slices in any of the three planes."""
    factors = np.full(2, rng.uniform(1, 2))
    if 0 < architecture.neighbour_mm < THICKEST_SLICE_MM:
        axis = rng.choice(4, p=[0.12, 0.12, 0.56, 0.2])
        if axis == 2:
            return torch.tensordot(THICK_SLICE_MIXING, slices, 1)
        if axis < 2:
            factors = np.where(
                np.arange(2) == axis, rng.uniform(2, THICKEST_SLICE_MM) / architecture.pixel_mm, 1
            )
    size = np.maximum(slices.shape[1:] / factors, 1).astype(int).tolist()
    coarse = functional.interpolate(slices[None], size, mode="bilinear", antialias=True)
    return functional.interpolate(coarse, slices.shape[1:], mode="bilinear")[0]


def _present(count: int, inputs: int, rng: np.random.Generator) -> np.ndarray:
    """Choose which inputs each crop keeps: at least one."""
    present = rng.random((count, inputs)) >= WITHHELD_SHARE
    present[np.arange(count), rng.integers(inputs, size=count)] |= ~present.any(axis=1)
    return present | (rng.random((count, 1)) >= INCOMPLETE_SHARE)
