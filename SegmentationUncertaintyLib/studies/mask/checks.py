"""Checks of any segmentation."""

from collections.abc import Iterator

import numpy as np

from SegmentationUncertaintyLib.assess.quality.edges import edge_flags
from SegmentationUncertaintyLib.assess.quality.edits import edit_flags
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.io.outlines import listed
from SegmentationUncertaintyLib.studies.mask.uniform import uniform_patch_flags

OFF_EDGE_SHARE = 0.15


def check(prediction: Prediction) -> Iterator[Flag]:
    samples = prediction.phases[None]
    yield from _segment_flags(samples)
    if prediction.study.method_named(prediction.conditions.method).dice_map:
        # A single mask has only the image to vouch for it.
        yield from uniform_patch_flags(
            samples, next(iter(prediction.backdrops[None].values())), samples.structures
        )
    yield from edge_flags(prediction, tuple(slice(0, size) for size in samples.grid.shape), is_given=True)
    yield from edit_flags(prediction)


def _segment_flags(samples: Samples) -> Iterator[Flag]:
    """Flag the segments that are empty, and those that most samples find much too large or small."""
    if empty := [name for name, part in samples.structures.items() if not part.estimate.any()]:
        message = f"Empty, and so measured as 0 mL: {listed(empty)}. Check that nothing was missed."
        severity = Severity.FAIL if len(empty) == len(samples.structures) else Severity.REVIEW
        yield Flag("empty_segment", message, severity)
    for name, part in samples.structures.items():
        if size := np.count_nonzero(part.estimate):
            lower, median, upper = np.quantile(part.voxel_counts() / size - 1, [0.25, 0.5, 0.75])
            if abs(median) > OFF_EDGE_SHARE and lower * upper > 0:
                message = (
                    f"{name}: the image suggests a volume that is {abs(median):.0%} "
                    f"{'larger' if median > 0 else 'smaller'}. Check that its outline follows the edge."
                )
                yield Flag("outline_off_edge", message, structure=name)
