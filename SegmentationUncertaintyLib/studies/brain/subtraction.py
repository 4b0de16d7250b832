"""The contrast T1 against the plain one: what is bright already, such as blood, does not enhance."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.assess.quality.edits import position_of
from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.filters import blurred
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.studies.brain.prepare.pipeline import PreparedBrain

ENHANCING = "enhancing_tumor"
BLUR_MM = 0.8
# In the brain's standard deviations above its median. White matter stays below the first.
BRIGHT, BRIGHT_AT_RIM = 2.5, 1.5
# The two scans are standardised apart, so what has not changed may still measure this much more.
GAIN, OFFSET = 1.25, 0.5
NOTED_ML = 0.1
REVIEWED_ML = 0.5


def bright_already(brain: PreparedBrain) -> np.ndarray:
    """Mark what is bright on the plain T1 and hardly brighter with contrast; nothing without both scans."""
    found = np.zeros(brain.grid.shape, bool)
    if {"t1", "t1c"} <= brain.sequences.keys():
        box = bounding_box(brain.sequences["t1"] > BRIGHT, 3)
        before, after = (
            blurred(Image(brain.sequences[name], brain.grid).cropped(box), BLUR_MM).voxels
            for name in ("t1", "t1c")
        )
        unchanged = (before > BRIGHT_AT_RIM) & (after < GAIN * before + OFFSET)
        found[box] = ndimage.binary_dilation(unchanged & (before > BRIGHT), mask=unchanged)
    return found


def subtraction(brain: PreparedBrain) -> np.ndarray:
    """Return what the contrast T1 shows beyond the plain one, where both have data."""
    return (brain.sequences["t1c"] - brain.sequences["t1"]) * ~np.any(list(brain.gaps.values()), axis=0)


def blood_flags(samples: Samples, bright: np.ndarray) -> Iterator[Flag]:
    """Say how much of the tumour is bright already. A T1 with contrast would hide all enhancement."""
    if ENHANCING not in samples.structures:
        return
    tumor, voxel_ml = next(iter(samples.structures.values())), samples.grid.voxel_ml
    within = tumor.estimate & bright[tumor.box]
    if (bright_ml := within.sum() * voxel_ml) >= NOTED_ML:
        outweighs = bright_ml >= max(REVIEWED_ML, samples.structures[ENHANCING].estimate.sum() * voxel_ml)
        yield Flag(
            "bright_before_contrast",
            f"{bright_ml:.1f} mL of the tumour is bright on the plain T1 already, as blood is, and was not "
            "counted as enhancing. Look at the subtraction, and check that the plain T1 has no contrast.",
            Severity.REVIEW if outweighs else Severity.NOTE,
            ENHANCING,
            position_lps_mm=position_of(within, tumor.box, samples.grid),
        )
