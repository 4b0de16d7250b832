"""Checks of a tumour segmentation, for errors that a model makes confidently."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.flags import Flag
from SegmentationUncertaintyLib.results.prediction import Prediction
from SegmentationUncertaintyLib.samples import Samples

LEAST_ML = 1.0
MOST_LESIONS = 4


def check(prediction: Prediction) -> Iterator[Flag]:
    return tumor_flags(prediction.phases[None])


def tumor_flags(samples: Samples) -> Iterator[Flag]:
    name, outermost = next(iter(samples.structures.items()))
    sizes_ml = np.bincount(ndimage.label(outermost.estimate)[0].ravel())[1:] * samples.grid.voxel_ml
    if sizes_ml.sum() < LEAST_ML:
        yield Flag(
            "no_tumor",
            f"Less than {LEAST_ML:g} mL of tumour was found. That does not rule one out: read the scans, and "
            "check that each sequence was given under its own name.",
        )
    elif (lesions := np.count_nonzero(sizes_ml >= LEAST_ML)) > MOST_LESIONS:
        yield Flag(
            "scattered_tumor",
            f"The tumour lies in {lesions} separate places. Check that each is tumour, and not white-matter "
            "disease, a vessel or an artefact.",
            structure=name,
        )
