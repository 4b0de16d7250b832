"""Small enhancing lesions, made by shrinking real tumours and pasting them into other brains."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from Scripts.brain_model.simulation.painting import (
    ENHANCING,
    NON_ENHANCING,
    OEDEMA,
    T1C,
    blend,
    blob,
    box_around,
    copy_of,
    within,
)
from SegmentationUncertaintyLib.core.boxes import bounding_box, cut, widened
from SegmentationUncertaintyLib.core.grid import Box, Grid
from SegmentationUncertaintyLib.methods.unet.stack import LabelledInput

LEAST_DONOR_CORE_ML = 4.0
LEAST_ENHANCING_SHARE = 0.4
OEDEMA_KEPT_MM = 16.0
# In the networks' units, where the median brain is 1: darker is fluid.
DARKEST_TISSUE = 0.75
CLEARANCE_MM = 7.0
LEAST_DEPTH_MM = 3.0
WITH_OEDEMA_SHARE = 0.4
NODULE_SHARE = 0.35
NODULE_ROUGHNESS = 0.1
NODULE_BRIGHTNESS = (1.35, 3.0)
# Many small metastases show on the contrast T1 alone.
CONTRAST_ONLY_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class Donor:
    """A real tumour's largest core and the oedema near it, cut out of their brain."""

    channels: np.ndarray
    classes: np.ndarray
    spacing_mm: np.ndarray

    @property
    def core_ml(self) -> float:
        return float(np.count_nonzero(self.classes >= NON_ENHANCING) * self.spacing_mm.prod() / 1000)


@dataclass(frozen=True, eq=False)
class Lesion:
    """The inputs' `values`, and the `shares` of each voxel that are tumour, core and enhancing."""

    values: np.ndarray
    shares: np.ndarray


def donor_from(example: LabelledInput) -> Donor | None:
    """Return None unless the example has all its structures drawn, and a sizeable, enhancing core."""
    grid = example.stack.grid
    if example.undrawn or not (example.classes == ENHANCING).any():
        return None
    pieces = ndimage.label(example.classes >= NON_ENHANCING)[0]
    core = pieces == np.bincount(pieces.ravel())[1:].argmax() + 1
    too_small = core.sum() * grid.voxel_ml < LEAST_DONOR_CORE_ML
    if too_small or (example.classes[core] == ENHANCING).mean() < LEAST_ENHANCING_SHARE:
        return None
    box = widened(bounding_box(core), OEDEMA_KEPT_MM, grid)
    near = ndimage.distance_transform_edt(~core[box], grid.spacing_mm) < OEDEMA_KEPT_MM
    classes = np.where(core[box], example.classes[box], OEDEMA * (near & (example.classes[box] > 0)))
    return Donor(
        cut(example.stack.channels, box).astype(np.float32), classes.astype(np.uint8), grid.spacing_mm
    )


def shrunken(donor: Donor, core_ml: float, grid: Grid, rng: np.random.Generator) -> Lesion:
    """Average a donor down to `core_ml` on `grid`, mirrored at random, with or without oedema."""
    least_class = OEDEMA if rng.random() < WITH_OEDEMA_SHARE else NON_ENHANCING
    box = bounding_box(donor.classes >= least_class)
    masks = donor.classes[box] >= np.array([least_class, NON_ENHANCING, ENHANCING])[:, None, None, None]
    layers = np.concatenate([cut(donor.channels, box) * masks[0], masks])
    for step in (donor.core_ml / core_ml) ** (1 / 3) * grid.spacing_mm / donor.spacing_mm:
        size = layers.shape[1]
        # The share of each new voxel that each old one makes up.
        edges = (np.arange(np.ceil(size / step) + 2) - rng.random())[:, None] * step - np.arange(size)
        weights = np.diff(edges.clip(0, 1), axis=0)[:: rng.choice([-1, 1])] / step
        layers = np.tensordot(layers, weights.astype(np.float32), (1, 1))
    totals, shares = layers[:-3], layers[-3:]
    return Lesion(totals / np.maximum(shares[0], 1e-3), shares)


def nodule(donor: Donor, core_ml: float, grid: Grid, rng: np.random.Generator) -> Lesion:
    """Return a solid, round, bright lesion with a donor's texture: a metastasis more than a glioma."""
    share = blob(core_ml, grid, NODULE_ROUGHNESS, rng)
    voxels = donor.channels[:, donor.classes == ENHANCING]
    drawn = voxels[:, rng.integers(voxels.shape[1], size=share.shape)]
    drawn[T1C] *= np.exp(rng.uniform(*np.log(NODULE_BRIGHTNESS))) / voxels[T1C].mean()
    return Lesion(ndimage.gaussian_filter(drawn, (0, *(0.8 / grid.spacing_mm))), np.stack([share] * 3))


def random_lesion(donors: Sequence[Donor], core_ml: float, grid: Grid, rng: np.random.Generator) -> Lesion:
    make = nodule if rng.random() < NODULE_SHARE else shrunken
    return make(donors[int(rng.integers(len(donors)))], core_ml, grid, rng)


def with_lesions(
    host: LabelledInput, lesions: Iterable[Lesion], rng: np.random.Generator
) -> tuple[LabelledInput, list[tuple[Box, np.ndarray]]]:
    """Paste lesions into healthy tissue, apart from each other. Return too where each one's core lies."""
    example, grid = copy_of(host), host.stack.grid
    free = _healthy_tissue(host)
    candidates = np.argwhere(free)
    cores = []
    for lesion in lesions:
        centres = candidates[rng.integers(len(candidates), size=200)]
        centre = centres[free[tuple(centres.T)].argmax()]
        box = box_around(centre, lesion.shares.shape[1:])
        box, layers = within(grid, box, np.concatenate([lesion.values, lesion.shares]))
        values, (tumor, core, enhancing) = layers[:-3], layers[-3:]
        if (tumor == core).all() and rng.random() < CONTRAST_ONLY_SHARE:
            others = np.arange(len(values)) != T1C
            values[others] = cut(example.stack.channels, box)[others]
        brain = blend(example, box, values, tumor)
        in_core = brain & (core > 0.5)
        classes = (brain & (tumor > 0.5)).astype(np.uint8) + in_core + (in_core & (enhancing > core / 2))
        np.copyto(example.classes[box], classes, where=classes > 0)
        free[widened(box, CLEARANCE_MM, grid)] = False
        cores.append((box, in_core))
    return example, cores


def _healthy_tissue(example: LabelledInput) -> np.ndarray:
    def size(reach_mm: float) -> np.ndarray:
        return 2 * np.ceil(reach_mm / example.stack.grid.spacing_mm).astype(int) + 1

    t1c = example.stack.channels[T1C].astype(np.float32)
    deep = ndimage.minimum_filter(t1c > 0, size(LEAST_DEPTH_MM), mode="constant")
    return (
        deep & (t1c > DARKEST_TISSUE) & ~ndimage.maximum_filter(example.classes > 0, size(2 * CLEARANCE_MM))
    )
