"""The uncertainty map."""

import math

import numpy as np
from scipy.special import entr

from SegmentationUncertaintyLib.core.boxes import enclosing_box, relative_box
from SegmentationUncertaintyLib.core.grid import box_shape
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.samples import Samples


def uncertainty_map(samples: Samples) -> Image:
    """Return the highest binary entropy among the structures, in bits, on a grid cropped to them.

    In a second opinion, a voxel that the given mask more likely has wrong than right gets the most.
    """
    box = enclosing_box([part.box for part in samples.structures.values()])
    highest = np.zeros(box_shape(box), np.float32)
    for part in samples.structures.values():
        chance = part.probability
        if samples.own_volumes_ml:
            chance = np.minimum(np.abs(chance - part.estimate), 0.5)
        doubtful = (chance > 0) & (chance < 1)
        chance = chance[doubtful]
        bits = np.minimum((entr(chance) + entr(1 - chance)) / math.log(2), 1)
        view = highest[relative_box(part.box, box)]
        view[doubtful] = np.maximum(view[doubtful], bits)
    return Image(highest, samples.grid.cropped(box))
