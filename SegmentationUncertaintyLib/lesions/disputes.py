"""Lesions on which a given segmentation and our samples disagree."""

from collections.abc import Iterator, Sequence

from SegmentationUncertaintyLib.flags import Flag
from SegmentationUncertaintyLib.results.lesions import Lesion
from SegmentationUncertaintyLib.results.prediction import Prediction

LIKELY_LESION, UNLIKELY_LESION = 0.5, 0.1
# Smaller pieces come and go between any two segmentations. This is a ball of 6 mm.
LEAST_FLAGGED_LESION_ML = 0.1


def disputed_lesions(prediction: Prediction, lesions: Sequence[Lesion]) -> Iterator[Flag]:
    """Flag the lesions that the given segmentation lacks, and those that only it has."""
    for lesion in (lesion for lesion in lesions if lesion.volume_if_real_ml >= LEAST_FLAGGED_LESION_ML):
        which = (
            f"{prediction.study.terms(lesion.structure).label}: lesion {lesion.id}, of "
            f"{lesion.volume_if_real_ml:.2g} mL, is in {lesion.probability:.0%} of our samples"
        )
        if not lesion.is_segmented and lesion.probability >= LIKELY_LESION:
            code, message = "missed_lesion", f"{which}, but not in the given segmentation. Look at it."
        elif lesion.is_segmented and lesion.probability <= UNLIKELY_LESION:
            code, message = "unconfirmed_lesion", f"{which}. Check that it is real."
        else:
            continue
        yield Flag(code, message, structure=lesion.structure, position_lps_mm=tuple(lesion.position_lps_mm))
