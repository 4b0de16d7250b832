"""What a series looks like, for when its header does not say."""

from contextlib import suppress

import numpy as np

from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.images.dicom.pixels import read_voxels
from SegmentationUncertaintyLib.images.image import Image
from SegmentationUncertaintyLib.images.stacks import Stack
from SegmentationUncertaintyLib.studies.brain.naming import Weighting
from SegmentationUncertaintyLib.studies.brain.prepare.brain_checks import anatomy_flags
from SegmentationUncertaintyLib.studies.brain.prepare.extraction import located
from SegmentationUncertaintyLib.studies.brain.prepare.scan import examined
from SegmentationUncertaintyLib.studies.brain.prepare.sequence_checks import Appearance, appearance

# Between the two limits of a pair, the images do not decide.
FLUID_DARK, FLUID_BRIGHT = 0.1, 0.24
GRAY_DARK, GRAY_BRIGHT = -0.04, 0.035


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
