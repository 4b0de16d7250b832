"""Random training crops: where they lie, and how they are warped."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from SegmentationUncertaintyLib.unet.description import ModelDescription
from SegmentationUncertaintyLib.unet.stack import LabelledStack
from SegmentationUncertaintyLib.unet.training.degradation import degraded

ANYWHERE_SHARE = 0.2
BEYOND_STRUCTURES_MM = 12.0
CENTRE_JITTER_MM = 16.0
LOG_ZOOM_RANGE = 0.28
LOG_STRETCH_SD = 0.05
ELASTIC_SD_MM = 2.5


class Batches:
    """Draws augmented crops, most of them around the structures."""

    def __init__(self, examples: Sequence[LabelledStack], description: ModelDescription) -> None:
        self.examples = examples
        self.description = description
        self.foci = [_foci(example) for example in examples]

    def draw(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Return slices (n, channels, y, x) and each class's share of their pixels (n, classes, y, x)."""
        recipe = self.description.recipe
        crops = [self._crop(index, rng) for index in rng.integers(len(self.examples), size=recipe.batch_size)]
        inputs, shares = (torch.stack(tensors) for tensors in zip(*crops, strict=True))
        return degraded(inputs, self.description, rng).flatten(1, 2), shares

    def _crop(self, index: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        example, foci = self.examples[index], self.foci[index]
        grid = example.stack.grid
        if rng.random() < ANYWHERE_SHARE or not len(foci):
            centre = rng.uniform([0, 0.15, 0.15], [1, 0.85, 0.85]) * grid.shape
        else:
            centre = rng.choice(foci) + np.r_[0, rng.normal(0, CENTRE_JITTER_MM, 2)] / grid.spacing_mm
        slice_index = int(centre[0])

        # grid_sample wants (x, y), from -1 to 1 across the slice.
        centre_xy = torch.tensor((2 * (centre + 0.5) / grid.shape - 1)[[2, 1]], dtype=torch.float32)
        half_extent_xy_mm = torch.tensor(grid.extent_mm[[2, 1]] / 2, dtype=torch.float32)
        points = (centre_xy + self._warp_mm(rng) / half_extent_xy_mm)[None]

        inputs = torch.tensor(example.stack.inputs_at(np.array([slice_index]), self.description.architecture))
        classes = torch.tensor(example.classes[slice_index])
        foreground = (
            classes == torch.arange(1, self.description.class_count, dtype=torch.uint8)[:, None, None]
        )
        planes = torch.cat([inputs.flatten(1, 2), foreground[None].float()], dim=1)
        warped, shares = functional.grid_sample(planes, points, align_corners=False)[0].split(
            [planes.shape[1] - len(foreground), len(foreground)]
        )
        return warped.unflatten(0, inputs.shape[1:3]), torch.cat([1 - shares.sum(0, keepdim=True), shares])

    def _warp_mm(self, rng: np.random.Generator) -> Tensor:
        """Return each crop pixel's (x, y) offset from the centre: turned, mirrored, zoomed and bent."""
        recipe = self.description.recipe
        angle = np.radians(rng.uniform(-1, 1) * recipe.max_rotation_degrees)
        zoom = np.exp(rng.triangular(-LOG_ZOOM_RANGE, 0, LOG_ZOOM_RANGE) + rng.normal(0, LOG_STRETCH_SD, 2))
        linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        linear *= zoom * [rng.choice([-1, 1]), 1]
        steps_mm = np.linspace(-0.5, 0.5, 6) * (recipe.crop_px - 1) * self.description.architecture.pixel_mm
        knots_mm = np.tensordot(linear, np.meshgrid(steps_mm, steps_mm), 1)
        knots_mm += rng.normal(0, ELASTIC_SD_MM * rng.random(), knots_mm.shape)
        knots = torch.tensor(knots_mm[None], dtype=torch.float32)
        field = functional.interpolate(knots, recipe.crop_px, mode="bilinear", align_corners=True)
        return field[0].permute(1, 2, 0)


def _foci(example: LabelledStack) -> np.ndarray:
    """Return a (k, j, i) centre for each slice in or near the structures, so that small ends count fully."""
    occupied = np.flatnonzero(example.classes.any(axis=(1, 2)))
    foci = []
    for slice_index in range(len(example.classes) if occupied.size else 0):
        nearest = occupied[np.abs(occupied - slice_index).argmin()]
        if abs(nearest - slice_index) * example.stack.grid.spacing_mm[0] <= BEYOND_STRUCTURES_MM:
            foci.append([slice_index, *np.argwhere(example.classes[nearest]).mean(axis=0)])
    return np.array(foci)
