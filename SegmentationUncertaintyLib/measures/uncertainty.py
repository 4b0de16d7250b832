"""The uncertainty map."""

import math

import numpy as np
from scipy.special import entr

from SegmentationUncertaintyLib.images.boxes import enclosing_box, relative_box
from SegmentationUncertaintyLib.images.grid import box_shape
from SegmentationUncertaintyLib.images.image import Image
from SegmentationUncertaintyLib.samples import Samples


def uncertainty_map(samples: Samples) -> Image:
    """Return the highest binary entropy among the structures, in bits, on a grid cropped to them."""
    box = enclosing_box([one.box for one in samples.structures.values()])
    highest = np.zeros(box_shape(box), np.float32)
    for one in samples.structures.values():
        doubtful = (one.probability > 0) & (one.probability < 1)
        chance = one.probability[doubtful]
        view = highest[relative_box(one.box, box)]
        view[doubtful] = np.maximum(view[doubtful], (entr(chance) + entr(1 - chance)) / math.log(2))
    return Image(np.minimum(highest, 1), samples.grid.cropped(box))
