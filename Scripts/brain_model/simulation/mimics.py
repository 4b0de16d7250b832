"""What is bright on a contrast T1 and is no tumour: vessels, and the ghosts of pulsating ones."""

import numpy as np
from scipy import ndimage

from Scripts.brain_model.simulation.painting import (
    FLAIR,
    T1C,
    T2,
    blend,
    box_around,
    copy_of,
    smooth_noise,
    within,
)
from SegmentationUncertaintyLib.core.boxes import bounding_box, cut
from SegmentationUncertaintyLib.methods.unet.stack import LabelledInput
from SegmentationUncertaintyLib.studies.brain.stack import BRAIN_RANGE

VESSEL_RADIUS_MM = (0.6, 2.0)
VESSEL_LENGTH_MM = (20.0, 60.0)
VESSEL_BEND_PER_MM = 0.2
# In the networks' units, where the median brain is 1.
VESSEL_BRIGHTNESS = (1.5, 3.2)
FLOW_VOID = (0.3, 1.0)
DARKEST_SULCUS = 0.8
GHOST_CONTRAST = (0.25, 1.3)
GHOST_WIDTH_MM = (2.5, 7.0)
GHOST_THICKNESS_MM = (4.0, 12.0)
GHOST_PERIOD_MM = (9.0, 40.0)
# The phase of an axial scan is mostly encoded from side to side.
SIDE_TO_SIDE_SHARE = 0.8


def with_mimics(host: LabelledInput, vessels: int, ghosts: int, rng: np.random.Generator) -> LabelledInput:
    """Paint vessels that start in sulci, and rows of ghosts that lie mostly low. The labels stay."""
    example = copy_of(host)
    t1c = host.stack.channels[T1C]
    sulci = np.argwhere((t1c > 0) & (t1c < DARKEST_SULCUS) & (host.classes == 0))
    for start in rng.choice(sulci, vessels if len(sulci) else 0):
        _paint_vessel(example, start, rng)
    brain = np.argwhere(t1c > 0)
    for rank in rng.beta(0.6, 2, ghosts):
        _paint_ghosts(example, brain[int(rank * len(brain))], rng)
    return example


def _paint_vessel(example: LabelledInput, start: np.ndarray, rng: np.random.Generator) -> None:
    grid, radius_mm = example.stack.grid, np.exp(rng.uniform(*np.log(VESSEL_RADIUS_MM)))
    bends = rng.normal(0, VESSEL_BEND_PER_MM, (int(rng.uniform(*VESSEL_LENGTH_MM)), 3))
    headings = rng.normal(size=3) + bends.cumsum(axis=0)
    path_mm = (headings / np.linalg.norm(headings, axis=1, keepdims=True)).cumsum(axis=0)
    points = np.rint((path_mm - path_mm.min(axis=0)) / grid.spacing_mm).astype(int) + 3
    beside = np.ones(points.max(axis=0) + 4, bool)
    beside[tuple(points.T)] = False
    tube = np.clip(radius_mm + 0.5 - ndimage.distance_transform_edt(beside, grid.spacing_mm), 0, 1)
    tube = ndimage.gaussian_filter(tube, rng.uniform(0.4, 1.0) / grid.spacing_mm)
    box, (share,) = within(grid, box_around(start, tube.shape), tube[None])
    values = cut(example.stack.channels, box).astype(np.float32)
    values[T1C] = rng.uniform(*VESSEL_BRIGHTNESS)
    values[[T2, FLAIR]] *= rng.uniform(*FLOW_VOID)
    blend(example, box, values, share * (example.classes[box] == 0))


def _paint_ghosts(example: LabelledInput, centre: np.ndarray, rng: np.random.Generator) -> None:
    """Repeat a vessel's section along the direction of phase encoding, brighter and darker by turns."""
    grid, t1c = example.stack.grid, example.stack.channels[T1C]
    up_mm, across_mm, along_mm = (
        (index - middle) * spacing_mm
        for index, middle, spacing_mm in zip(
            np.ogrid[*map(slice, grid.shape)], centre, grid.spacing_mm, strict=True
        )
    )
    if rng.random() > SIDE_TO_SIDE_SHARE:
        across_mm, along_mm = along_mm, across_mm
    width_mm, period_mm = rng.uniform(*GHOST_WIDTH_MM), rng.uniform(*GHOST_PERIOD_MM)
    slab = np.abs(up_mm) <= rng.uniform(*GHOST_THICKNESS_MM) / 2
    band = slab * np.exp(-((across_mm / width_mm) ** 2)) * (t1c > 0)
    box = bounding_box(band > 0.02)
    copies = np.zeros(along_mm.shape)
    for order in range(-12, 13):
        strength = rng.normal(0.2, 0.5) if order else 1
        copies += strength * np.exp(-(((along_mm - order * period_mm) / rng.uniform(0.4, 1) / width_mm) ** 2))
    band, copies = band[box], np.broadcast_to(copies, grid.shape)[box]
    ripple = ndimage.gaussian_filter(rng.normal(size=along_mm.shape), rng.uniform(0.6, 1.5))
    ripple = np.broadcast_to(ripple / ripple.std(), grid.shape)[box]
    ghosts = copies * (1 + 0.2 * smooth_noise(band.shape, grid, 1.5, rng)) + rng.uniform(0.05, 0.25) * ripple
    t1c[box] = (t1c[box] > 0) * np.clip(t1c[box] + rng.uniform(*GHOST_CONTRAST) * band * ghosts, *BRAIN_RANGE)
