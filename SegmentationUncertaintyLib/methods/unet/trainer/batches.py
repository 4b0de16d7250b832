"""Random training crops: where they lie, and how they are warped."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.methods.unet.description import ModelDescription
from SegmentationUncertaintyLib.methods.unet.pytorch.device import as_tensor, has_room, sent
from SegmentationUncertaintyLib.methods.unet.stack import LabelledInput, with_neighbours
from SegmentationUncertaintyLib.methods.unet.trainer import unfamiliar
from SegmentationUncertaintyLib.methods.unet.trainer.degradation import degraded
from SegmentationUncertaintyLib.methods.unet.trainer.loss import drawn_structures

CASES_PER_BATCH = 16
ANYWHERE_SHARE = 0.2
BEYOND_STRUCTURES_MM = 12.0
CENTRE_JITTER_MM = 16.0
LOG_ZOOM_RANGE = 0.28
LOG_STRETCH_SD = 0.05
ELASTIC_SD_MM = 2.5
KNOTS = 6


class Slicing:
    """An example, cut across one of its axes. `channels` has shape (k, inputs, j, i)."""

    def __init__(self, example: LabelledInput, channels: Tensor, classes: Tensor, axis: int) -> None:
        self.channels, self.classes = channels.movedim(axis + 1, 0), classes.movedim(axis, 0)
        self.grid = example.stack.grid.reordered([axis, *(other for other in range(3) if other != axis)], [])
        self.foci = _foci(np.moveaxis(example.classes, axis, 0), self.grid.spacing_mm[0])

    def centres(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return random (k, j, i) positions, most of them around the structures."""
        anywhere = rng.uniform([0, 0.15, 0.15], [1, 0.85, 0.85], (count, 3)) * self.grid.shape
        if not len(self.foci):
            return anywhere
        jitter = rng.normal(0, [0, CENTRE_JITTER_MM, CENTRE_JITTER_MM], (count, 3)) / self.grid.spacing_mm
        return np.where(
            rng.random((count, 1)) < ANYWHERE_SHARE, anywhere, rng.choice(self.foci, count) + jitter
        )


class Batches:
    """Draws augmented crops on `device`. Those of one case are cut together, which a GPU needs to be busy."""

    def __init__(
        self, examples: Sequence[LabelledInput], description: ModelDescription, device: torch.device
    ) -> None:
        self.description, self.device = description, device
        self.foreground = torch.arange(1, description.class_count, device=device)[:, None, None]
        size_bytes = sum(example.stack.channels.nbytes + example.classes.nbytes for example in examples)
        home = device if has_room(device, size_bytes) else "cpu"
        self.drawn = [drawn_structures(example, description).to(device) for example in examples]
        weights = np.array([example.weight for example in examples])
        self.chances = weights / weights.sum()
        self.slicings = []
        for example in examples:
            channels, classes = (
                as_tensor(voxels).to(home) for voxels in (example.stack.channels, example.classes)
            )
            axes = range(3 if description.recipe.resliced_share and len(classes) > 1 else 1)
            self.slicings.append([Slicing(example, channels, classes, axis) for axis in axes])

    def draw(self, rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
        """Return slices, each class's share of their pixels, and the structures that were drawn on them.

        The shapes are (n, channels, y, x), (n, classes, y, x) and (n, structures).
        """
        recipe, architecture = self.description.recipe, self.description.architecture
        groups = np.array_split(range(recipe.batch_size), min(CASES_PER_BATCH, recipe.batch_size))
        crops, drawn = map(torch.cat, zip(*(self._crops(len(group), rng) for group in groups), strict=True))
        inputs, shares = crops[:, : -len(self.foreground)], crops[:, -len(self.foreground) :]
        inputs = inputs.unflatten(1, (architecture.slices_per_input, -1)).transpose(1, 2)
        return (
            degraded(inputs, self.description, rng).flatten(1, 2),
            torch.cat([1 - shares.sum(1, keepdim=True), shares], dim=1),
            drawn,
        )

    def _crops(self, count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Return crops of one case, and what it drew. Channels are the inputs, then the classes from 1."""
        recipe = self.description.recipe
        case = rng.choice(len(self.slicings), p=self.chances)
        resliced = len(self.slicings[case]) > 1 and rng.random() < recipe.resliced_share
        axis = rng.integers(1, 3) if resliced else 0
        slicing = self.slicings[case][axis]
        grid, centres = slicing.grid, slicing.centres(count, rng)
        warps_mm, shrinkage = self._warps_mm(count, rng), 1.0
        is_unfamiliar = recipe.unfamiliar_share > 0 and rng.random() < recipe.unfamiliar_share
        if is_unfamiliar:
            warps_mm, shrinkage = unfamiliar.misshapen(warps_mm, rng)

        # grid_sample wants (x, y), from -1 to 1 across the slice.
        centres_xy = (2 * (centres + 0.5) / grid.shape - 1)[:, None, None, [2, 1]]
        knots = sent(centres_xy + 2 * warps_mm / grid.extent_mm[[2, 1]], self.device)
        points = functional.interpolate(
            knots.movedim(3, 1), recipe.crop_px, mode="bilinear", align_corners=True
        )

        shrunk = Grid.axial(grid.shape, grid.spacing_mm / shrinkage)
        rows = with_neighbours(centres[:, 0].astype(int), shrunk, self.description.architecture)
        rows = unfamiliar.at_stack_end(rows, rng) if is_unfamiliar else rows
        slices = sent(rows[:, :: rng.choice([-1, 1])], slicing.classes.device)
        inputs = slicing.channels[slices].flatten(1, 2).to(self.device, torch.float32)
        classes = slicing.classes[slices[:, slices.shape[1] // 2, None]].to(self.device)
        planes = torch.cat([inputs, classes == self.foreground], dim=1)
        crops = functional.grid_sample(planes, points.movedim(1, 3), align_corners=False)
        if is_unfamiliar:
            images = crops[:, : inputs.shape[1]]
            images.copy_(unfamiliar.from_another_scanner(images, rng))
            crops *= unfamiliar.field_of_view(recipe.crop_px, self.device, rng)
        return crops, self.drawn[case].expand(count, -1)

    def _warps_mm(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return a lattice of (x, y) offsets from each crop's centre: turned, mirrored, zoomed and bent."""
        recipe = self.description.recipe
        angles = np.radians(rng.uniform(-1, 1, count) * recipe.max_rotation_degrees)
        rotations = np.array([[np.cos(angles), -np.sin(angles)], [np.sin(angles), np.cos(angles)]])
        log_zooms = rng.triangular(-LOG_ZOOM_RANGE, 0, LOG_ZOOM_RANGE, count)
        zooms = np.exp(log_zooms + rng.normal(0, LOG_STRETCH_SD, (2, count)))
        zooms[0] *= rng.choice([-1, 1], count)
        steps_mm = (
            np.linspace(-0.5, 0.5, KNOTS) * (recipe.crop_px - 1) * self.description.architecture.pixel_mm
        )
        knots_mm = np.einsum("abn,byx->nyxa", rotations * zooms, np.meshgrid(steps_mm, steps_mm))
        return knots_mm + rng.normal(0, ELASTIC_SD_MM * rng.random((count, 1, 1, 1)), knots_mm.shape)


def _foci(classes: np.ndarray, slice_mm: float) -> np.ndarray:
    """Return a (k, j, i) centre for each slice in or near the structures, so that small ends count fully."""
    occupied = np.flatnonzero(classes.any(axis=(1, 2)))
    foci = []
    for slice_index in range(len(classes) if occupied.size else 0):
        nearest = occupied[np.abs(occupied - slice_index).argmin()]
        if abs(nearest - slice_index) * slice_mm <= BEYOND_STRUCTURES_MM:
            foci.append([slice_index, *np.argwhere(classes[nearest]).mean(axis=0)])
    return np.array(foci)
