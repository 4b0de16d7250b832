"""What all simulated findings share: where they may lie, their shapes, and how they are blended in."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.core.boxes import cut, placed
from SegmentationUncertaintyLib.core.grid import Box, Grid
from SegmentationUncertaintyLib.core.network_input import NetworkInput
from SegmentationUncertaintyLib.methods.unet.stack import LabelledInput
from SegmentationUncertaintyLib.studies.brain import STUDY
from SegmentationUncertaintyLib.studies.brain.stack import BRAIN_RANGE

OEDEMA, NON_ENHANCING, ENHANCING = 1, 2, 3
T1, T1C, T2, FLAIR = map(STUDY.network_inputs.index, ("t1", "t1c", "t2", "flair"))


def copy_of(example: LabelledInput) -> LabelledInput:
    stack = NetworkInput(np.array(example.stack.channels), example.stack.grid)
    return replace(example, stack=stack, classes=np.array(example.classes))


def box_around(centre: np.ndarray, shape: tuple[int, ...]) -> Box:
    """Return a block that may reach beyond the grid."""
    starts = (centre - np.array(shape) // 2).tolist()
    return tuple(slice(start, start + size) for start, size in zip(starts, shape, strict=True))


def within(grid: Grid, box: Box, patch: np.ndarray) -> tuple[Box, np.ndarray]:
    """Cut a block, and the (layers, k, j, i) array over it, down to what lies on `grid`."""
    inner = tuple(
        slice(max(side.start, 0), min(side.stop, size)) for side, size in zip(box, grid.shape, strict=True)
    )
    return inner, np.stack([placed(layer, box, inner) for layer in patch])


def blend(example: LabelledInput, box: Box, values: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Mix `values`, one array or number per input, into `box` in place. Return where there is brain."""
    channels = cut(example.stack.channels, box)
    imaged = channels > 0
    values = values.reshape(-1, 1, 1, 1) if values.ndim == 1 else values
    channels[:] = imaged * np.clip(channels * (1 - share) + values * share, *BRAIN_RANGE)
    return imaged.any(axis=0)


def smooth_noise(shape: tuple[int, ...], grid: Grid, scale_mm: float, rng: np.random.Generator) -> np.ndarray:
    """Return a random field with a standard deviation of 1."""
    field = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), scale_mm / grid.spacing_mm)
    return (field - field.mean()) / field.std()


def blob(volume_ml: float, grid: Grid, roughness: float, rng: np.random.Generator) -> np.ndarray:
    """Return the share of each voxel that a stretched and dented ball covers."""
    radius_mm = (volume_ml * 750 / np.pi) ** (1 / 3)
    stretches = rng.lognormal(0, roughness, 3)
    radii = radius_mm * stretches / stretches.prod() ** (1 / 3) / grid.spacing_mm
    reach = np.ceil(radii * (1 + 2 * roughness)).astype(int) + 1
    offsets = np.moveaxis(np.indices(2 * reach + 1), 0, -1) - reach + rng.uniform(-0.5, 0.5, 3)
    distance = np.linalg.norm(offsets / radii, axis=-1)
    distance += roughness * smooth_noise(distance.shape, grid, radius_mm / 2, rng) * np.minimum(distance, 1)
    edge_mm = grid.spacing_mm.mean()
    return np.clip(0.5 + (1 - distance) * radius_mm / edge_mm, 0, 1).astype(np.float32)
