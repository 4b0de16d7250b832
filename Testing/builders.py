"""Small made-up samples, findings and hearts."""

import numpy as np

from SegmentationUncertaintyLib.core.conditions import Conditions
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.samples import Samples, StructureSamples
from SegmentationUncertaintyLib.io.images.nrrd_files import write_image
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN

BALL_GRID = Grid.axial((20, 24, 24), (2.0, 2.0, 2.0))
HEART_GRID = Grid.axial((10, 48, 56), (10.0, 2.5, 2.5))
# As in ACDC.
RV, MYOCARDIUM, LV = 1, 2, 3


def structure_of(masks, estimate=None):
    masks = np.asarray(masks, bool)
    probability = masks.mean(axis=0)
    return StructureSamples.from_masks(
        masks, probability > 0.5 if estimate is None else estimate, probability
    )


def ball(radius_mm, grid=BALL_GRID):
    offsets = (
        np.moveaxis(np.indices(grid.shape), 0, -1) - np.subtract(grid.shape, 1) / 2 + [0.1, 0.23, 0.37]
    ) * grid.spacing_mm
    return np.linalg.norm(offsets, axis=-1) <= radius_mm


def sampled_balls(radii_mm, name="whole_tumor", **changes):
    """A brain study with one structure, whose samples are balls."""
    samples = Samples(BALL_GRID, {name: structure_of([ball(radius) for radius in radii_mm])})
    settings = {"samples": len(radii_mm)}
    fields = {
        "conditions": Conditions(
            study="brain", method="crf", model=None, inputs=["flair"], settings=settings
        ),
        "structures": BRAIN.described([name]),
        "phases": {None: samples},
        "slice_axis": 0,
        "backdrops": {None: {"flair": Image(ball(12).astype(np.uint8) * 200, BALL_GRID)}},
    }
    return Prediction(**fields | changes)


def heart_labels(cavity_mm, wall_mm=9):
    """A tapering ventricle in a ring of muscle with a crescent beside it. The end slices are empty."""
    k, y_mm, x_mm = (np.indices(HEART_GRID.shape).T * [1, 2.5, 2.5] - [0, 60, 80]).T
    taper = np.where((k > 0) & (k < 9), np.sqrt(np.clip(1 - ((k - 1) / 7.6) ** 2, 0, 1)), -9)
    labels = np.zeros(HEART_GRID.shape, np.uint8)
    labels[np.hypot(y_mm, x_mm + 28) < 1.1 * cavity_mm * taper] = RV
    labels[np.hypot(y_mm, x_mm) < cavity_mm * taper + wall_mm] = MYOCARDIUM
    labels[np.hypot(y_mm, x_mm) < cavity_mm * taper] = LV
    return labels


def write_hearts(folder, count):
    """Write labelled cases that a tiny network learns in a few steps."""
    rng = np.random.default_rng(0)
    for number in range(count):
        case = folder / f"heart{number:02}"
        case.mkdir(parents=True)
        cavity_mm = rng.uniform(22, 30)
        for phase, shrinking in (("ed", 1), ("es", 0.7)):
            labels = heart_labels(cavity_mm * shrinking)
            voxels = np.array([10, 200, 90, 400])[labels] + rng.normal(0, 4, labels.shape)
            write_image(Image(voxels.astype(np.int16), HEART_GRID), case / f"{phase}.nrrd")
            write_image(Image(labels, HEART_GRID), case / f"{phase}_seg.nrrd")
    return folder
