"""What keeps a calibration from vouching for a result, and how much wider each cause makes its bounds.

The factors are cautious choices, not fits.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from SegmentationUncertaintyLib.calibration.calibration import Calibration, Origin
from SegmentationUncertaintyLib.measures.findings import Findings

SLIGHTLY, CLEARLY, WHOLLY = 1.25, 1.5, 2.0
# The fewer the samples, the more their disagreement may understate the case's difficulty.
PER_ROOT_OF_SAMPLES = 1.5


class Unknown(NamedTuple):
    """`reason` follows "because". `other_contours` means that someone or something else drew them."""

    reason: str
    widening: float
    other_contours: bool = False


def unknowns(findings: Findings, calibration: Calibration) -> Iterator[Unknown]:
    ours, theirs = findings.conditions, calibration.conditions
    # An answer leaves the contours ours, and the intervals hold no less often after it.
    if not all(edit.is_answer for edit in findings.edits):
        yield Unknown("the segmentation was edited", SLIGHTLY, other_contours=True)
    if findings.post_operative and not calibration.post_operative:
        yield Unknown("the calibration has no post-operative scans", WHOLLY)
    if calibration.post_operative and not findings.post_operative:
        yield Unknown("the calibration has only post-operative scans", SLIGHTLY)
    if not ours.same_model(theirs):
        reason = "this method and model have not been calibrated"
        if calibration.origin == Origin.SITE:
            reason = f"the calibration is for another {ours.differing(theirs)}, so calibrate again"
        yield Unknown(reason, WHOLLY, other_contours=True)
    else:
        for name in (name for name, value in ours.settings.items() if value != theirs.settings[name]):
            few = 1.1 + PER_ROOT_OF_SAMPLES / math.sqrt(ours.settings["samples"])
            yield Unknown(
                f"the setting {name} is not the calibrated one", few if name == "samples" else CLEARLY
            )
    if other_inputs := {*ours.inputs} ^ {*theirs.inputs}:
        reason = f"there is no calibration for {', '.join(ours.inputs)} as the inputs"
        yield Unknown(reason, CLEARLY ** len(other_inputs))
    if ours.same_model(theirs) and calibration.exceeded(findings.image_quality):
        yield Unknown("the image is unlike those of the calibration", CLEARLY)
    sizes_ml = findings.first_volumes_ml
    if any(
        not least <= sizes_ml.get(name, least) <= most
        for name, (least, most) in calibration.size_limits_ml.items()
    ):
        yield Unknown("a structure is smaller or larger than any of the calibration's", CLEARLY)
    if findings.has_failed:
        yield Unknown("the input failed its checks", WHOLLY)
