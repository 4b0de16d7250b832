"""What a series looks like, for when its header does not say."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.images.dicom.pixels import read_voxels
from SegmentationUncertaintyLib.io.images.stacks import Stack
from SegmentationUncertaintyLib.studies.brain.naming import Weighting
from SegmentationUncertaintyLib.studies.brain.prepare.brain_checks import anatomy_flags
from SegmentationUncertaintyLib.studies.brain.prepare.extraction import located
from SegmentationUncertaintyLib.studies.brain.prepare.scan import examined
from SegmentationUncertaintyLib.studies.brain.prepare.sequence_checks import Appearance, appearance

# Between the two limits of a pair, the images do not decide.
FLUID_DARK, FLUID_BRIGHT = 0.1, 0.24
GRAY_DARK, GRAY_BRIGHT = -0.04, 0.035
MIDDLE_RADIUS_MM, GRAIN_MM = 35, 2
# The middle of a T1 is at least 5 times as bright as its grain, and that of a fat image 2 or 3 times.
LEAST_SIGNAL_PER_GRAIN = 4


def is_hollow(stack: Stack) -> bool:
    """Say whether the brain holds little but noise, as in a subtraction or in Dixon's fat images."""
    frames = stack.frames[0]
    with suppress(InputError):
        two = [frames[len(frames) * fifths // 5] for fifths in (2, 3)]
        grid = Grid((2, *stack.grid.shape[1:]), stack.grid.index_to_lps)
        planes = read_voxels(replace(stack, frames=[two], grid=grid))[0]
        return signal_per_grain(planes, grid.spacing_mm[1:]) < LEAST_SIGNAL_PER_GRAIN
    return False


def signal_per_grain(planes: np.ndarray, pixel_mm: np.ndarray) -> float:
    planes = np.nan_to_num(planes.astype(np.float32))
    centre = np.argwhere(planes >= planes.mean(dtype=float)).mean(axis=0)[1:].astype(int)
    radius = np.ceil(MIDDLE_RADIUS_MM / pixel_mm).astype(int)
    middle = planes[:, *map(slice, np.maximum(centre - radius, 0), centre + radius + 1)]
    lag = min(max(round(GRAIN_MM / pixel_mm[1]), 1), middle.shape[2] - 1)
    # A scan that was standardised has no zero to measure from, and its surround is the darkest.
    signal = np.median(middle) - min(np.percentile(planes, 25), 0)
    return float(signal / (np.median(np.abs(middle[..., lag:] - middle[..., :-lag])) + 1e-12))


def look_of(stack: Stack) -> Appearance | None:
    """Return None unless the images show a brain, on which the atlas finds its place."""
    with suppress(InputError):
        scan = examined(Image(read_voxels(stack)[0], stack.grid), "")
        placement, head = located(scan)
        # Where the atlas fits badly, the fat of the scalp passes for enhancement.
        if not any(anatomy_flags("", placement, head)):
            voxels = np.where(scan.covered.voxels, scan.image.voxels, np.float32(np.nan))
            return appearance(Image(voxels, scan.image.grid), placement)
    return None


def weighting_of(look: Appearance) -> Weighting | None:
    if look.gray < GRAY_DARK:
        return Weighting.T1
    if look.fluid > FLUID_BRIGHT:
        return Weighting.T2 if look.gray > 0 else None
    return Weighting.FLAIR if look.fluid < FLUID_DARK and look.gray > GRAY_BRIGHT else None
