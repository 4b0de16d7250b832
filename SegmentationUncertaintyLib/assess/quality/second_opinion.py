"""How our samples judge a segmentation that another tool drew."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from SegmentationUncertaintyLib.assess.lesions.pieces import Piece
from SegmentationUncertaintyLib.assess.measures.findings import Findings
from SegmentationUncertaintyLib.assess.quality.dice_maps import dice_map
from SegmentationUncertaintyLib.assess.quality.risk import QualityEstimate
from SegmentationUncertaintyLib.core.catalogue import Part
from SegmentationUncertaintyLib.core.flags import Flag

SECOND_OPINION = "{}-second-opinion"
# Samples that disagree among themselves may doubt a given mask, but cannot fail it.
MOST_RISK_OF_WEAK_JUDGE = 0.5
LIKELY_LESION, UNLIKELY_LESION = 0.5, 0.1
# Smaller pieces come and go between any two segmentations. This is a ball of 6 mm.
LEAST_FLAGGED_LESION_ML = 0.1


def given_estimates(findings: Findings) -> dict[Part, QualityEstimate]:
    estimates = dice_map(SECOND_OPINION.format(findings.study.name)).estimates(findings)
    most = MOST_RISK_OF_WEAK_JUDGE if _own_dice(findings) < findings.study.poor_dice else 1
    return {part: replace(own, low_dice=np.minimum(own.low_dice, most)) for part, own in estimates.items()}


def given_flags(findings: Findings, lesions: Sequence[Piece]) -> Iterator[Flag]:
    """Flag a weak judge, the lesions that the given segmentation lacks, and those that only it has."""
    if _own_dice(findings) < findings.study.poor_dice:
        yield Flag(
            "weak_second_opinion",
            "Our own method is unsure of this scan, so it is a weak judge of the given segmentation. Look at "
            "it yourself.",
        )
    flagged = []
    for number, lesion in enumerate(lesions, 1):
        which = (
            f"{findings.study.terms(lesion.structure).label}: lesion {number}, of "
            f"{lesion.shape_ml:.2g} mL, is {lesion.probability:.0%} likely by our method"
        )
        if lesion.shape_ml < LEAST_FLAGGED_LESION_ML or lesion.within in flagged:
            continue
        if not lesion.is_segmented and lesion.probability >= LIKELY_LESION:
            code, message = "missed_lesion", f"{which}, but not in the given segmentation. Look at it."
        elif lesion.is_segmented and lesion.probability <= UNLIKELY_LESION:
            code, message = "unconfirmed_lesion", f"{which}. Check that it is real."
        else:
            continue
        flagged.append(lesion)
        position = tuple(lesion.position_lps_mm.tolist())
        yield Flag(code, message, structure=lesion.structure, position_lps_mm=position)


def _own_dice(findings: Findings) -> float:
    return float(np.mean([findings.agreements[part].pairwise_dice[-1] for part in findings.substantial]))
