"""A routine scan may omit the vertex. That is a reason for review only if tumour comes near its edge."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.assess.quality.edges import cuts, edge_flags
from SegmentationUncertaintyLib.core.boxes import placed, widened
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.grid import Box
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.samples import Samples

TOUCHING_MM = 2.0
NEAR_MM = 8.0
_FAR_VOXELS = 10**6


def cut_flags(prediction: Prediction, brain: Box) -> Iterator[Flag]:
    """Flag tumour at or near the faces of `brain` at which the scan is cut short."""
    samples = prediction.phases[None]
    seen = _cut_faces(prediction, brain)
    touching = list(edge_flags(prediction, seen, TOUCHING_MM, is_given=prediction.is_given))
    yield from touching
    name, tumor = next(iter(samples.structures.items()))
    near = next(cuts(tumor, samples.grid, seen, margin_mm=NEAR_MM), None)
    if near and all(flag.severity == Severity.NOTE for flag in touching):
        message = "The tumour comes near the edge of the scan. Check that it does not go on beyond it."
        yield Flag("tumor_near_edge", message, structure=name, position_lps_mm=near.position_lps_mm)


def brain_cuts(prediction: Prediction) -> list[Flag]:
    return [flag for flag in prediction.flags if flag.at_edge and not flag.structure]


def with_gaps_weighed(flags: list[Flag], samples: Samples, gaps: dict[Flag, np.ndarray]) -> list[Flag]:
    """Ask for a review of a sequence that misses part of the brain, if the tumour comes near that part."""
    if not gaps:
        return flags
    tumor = next(iter(samples.structures.values()))
    box = widened(tumor.box, NEAR_MM, samples.grid)
    reach = 2 * np.ceil(NEAR_MM / samples.grid.spacing_mm).astype(int) + 1
    near = ndimage.maximum_filter(placed(tumor.estimate, tumor.box, box), reach)
    close = [flag for flag, gap in gaps.items() if gap[box][near].any()]
    return [replace(flag, severity=Severity.REVIEW) if flag in close else flag for flag in flags]


def _cut_faces(prediction: Prediction, brain: Box) -> Box:
    """Return a block that ends where the brain is cut, and is out of reach on its other sides."""
    faces = np.array([(side.start, side.stop - 1) for side in brain])
    ends = faces + np.array([-_FAR_VOXELS, _FAR_VOXELS])
    for flag in brain_cuts(prediction):
        if flag.position_lps_mm is None:
            return brain
        index = prediction.phases[None].grid.to_index(flag.position_lps_mm)
        shares = np.abs(faces - index[:, None]) / (np.diff(faces) + 1)
        nearest = np.unravel_index(shares.argmin(), faces.shape)
        # An oblique cut lies within the block's face.
        ends[nearest] = np.clip(np.rint(index[nearest[0]]), *faces[nearest[0]])
    return tuple(slice(first, last + 1) for first, last in ends.tolist())
