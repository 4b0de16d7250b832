"""Whether a cine shows one whole heartbeat, and the chosen frames its extremes."""

from collections.abc import Iterator

import numpy as np

from SegmentationUncertaintyLib.core.cycle import VolumeCurve
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.studies.cardiac.likeness import (
    FEWEST_FRAMES,
    frame_distances,
    frame_order_flags,
)
from SegmentationUncertaintyLib.studies.cardiac.prepare import PreparedHeart

# How far the last frame may be from the first, as a share of the largest difference between any two.
# Prospective gating leaves out the last tenth or so, and must pass.
MOST_IMAGE_GAP = 0.75
MOST_VOLUME_GAP = 0.5
# Faster than 180 beats a minute. Still shorter times are a converter's placeholders.
PARTIAL_DURATION_MS = (100.0, 333.0)
# The ventricle is full from the atrium's contraction on, and one that relaxes well is full long before it.
LATEST_ED_SHARE, EARLIEST_ED_SHARE = 0.15, 0.7
LEAST_SHARE_OF_STROKE = 0.8


def cycle_flags(cycle: PreparedHeart, curve: VolumeCurve, *, ed_is_chosen: bool) -> Iterator[Flag]:
    distances = frame_distances(cycle)
    yield from (flags := list(frame_order_flags(distances)))
    if any(flag.severity == Severity.FAIL for flag in flags):
        return
    cavity_ml = np.array(curve.volumes_ml.get("lv") or next(iter(curve.volumes_ml.values())))[:, 0]
    count, pooled = len(cavity_ml), np.linalg.norm(distances, axis=0)
    duration_ms = np.ptp(curve.times_ms) * count / max(count - 1, 1) if curve.times_ms else 0
    is_brief = PARTIAL_DURATION_MS[0] < duration_ms < PARTIAL_DURATION_MS[1]
    if (
        is_brief
        or pooled[0, -1] > MOST_IMAGE_GAP * pooled.max()
        or abs(cavity_ml[-1] - cavity_ml[0]) > MOST_VOLUME_GAP * np.ptp(cavity_ml)
    ):
        has_systole = not is_brief and count >= FEWEST_FRAMES and 1 < cavity_ml.argmin() < count - 2
        message = (
            "The cine shows only part of a heartbeat, and may miss end diastole or end systole. Give all of "
            "its frames, or the two phases as separate stacks."
        )
        yield Flag("part_of_cycle", message, Severity.REVIEW if has_systole else Severity.FAIL)
        return
    if count < FEWEST_FRAMES:
        message = f"With only {count} frames, the cine may miss end systole. Check that none was left out."
        yield Flag("few_frames", message)
    if not ed_is_chosen and LATEST_ED_SHARE < curve.ed_frame / count < EARLIEST_ED_SHARE:
        message = (
            f"The left ventricle is largest in frame {curve.ed_frame}, though with ECG gating end diastole "
            "is at or near frame 0. Check the volume curve, and choose the frames yourself if it is wrong."
        )
        yield Flag("late_end_diastole", message)
    if cavity_ml[curve.ed_frame] - cavity_ml[curve.es_frame] < LEAST_SHARE_OF_STROKE * np.ptp(cavity_ml):
        message = (
            f"The left ventricle is largest in frame {cavity_ml.argmax()} and smallest in frame "
            f"{cavity_ml.argmin()}. The chosen frames miss much of its stroke: check them on the curve."
        )
        yield Flag("frames_not_extreme", message)
