"""How much of a structure may lie beyond the edge of its image."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.core.flags import Flag, Severity, Unseen
from SegmentationUncertaintyLib.core.grid import Box, Grid
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.samples import StructureSamples

# A compact organ that is cut at its widest goes on for at most this many widths of the cut.
DEPTH_PER_WIDTH = 2.0
NEGLIGIBLE_SHARE = 0.01


class Cut(NamedTuple):
    unseen_ml: float
    position_lps_mm: tuple[float, ...]


def cuts(
    part: StructureSamples,
    grid: Grid,
    seen: Box,
    axes: Iterable[int] = range(3),
    margin_mm: float = 0.0,
    farthest_mm: float = np.inf,
) -> Iterator[Cut]:
    """Find the faces of `seen` that the structure reaches, or comes within `margin_mm` of."""
    for axis in axes:
        side, start, step_mm = seen[axis], part.box[axis].start, grid.spacing_mm[axis]
        margin = int(margin_mm / step_mm)
        # A single slice is a picture, not a cut volume.
        if side.stop - side.start == 1:
            continue
        for first in (side.start - start, side.stop - 1 - margin - start):
            layers = [
                layer for layer in range(first, first + margin + 1) if 0 <= layer < part.estimate.shape[axis]
            ]
            face = part.estimate.take(layers, axis).any(axis, keepdims=True)
            if face.any():
                area_mm2 = face.sum() * 1000 * grid.voxel_ml / step_mm
                share = min(face.sum() / part.estimate.sum(axis=tuple({0, 1, 2} - {axis})).max(), 1)
                centre = np.array(ndimage.center_of_mass(face))
                centre[axis] = layers[0]
                position = tuple(grid.cropped(part.box).to_lps_mm(centre).tolist())
                depth_mm = min(DEPTH_PER_WIDTH * np.sqrt(share * area_mm2), farthest_mm)
                yield Cut(float(area_mm2 * depth_mm / 1000), position)


def edge_flags(
    prediction: Prediction, seen: Box, margin_mm: float = 0.0, *, is_given: bool
) -> Iterator[Flag]:
    """Flag each structure that runs out of `seen`, the block of the grid that the scan shows.

    How far a mask that `is_given` would go on is unknown, so its bounds are for what the scan shows.
    """
    meaning = (
        "volume and bounds are for the part within the scan" if is_given else "volume is only a lower bound"
    )
    for phase, samples in prediction.phases.items():
        for structure in prediction.structures:
            part = samples.structures[structure.name]
            if found := list(cuts(part, samples.grid, seen, margin_mm=margin_mm)):
                unseen_ml = sum(cut.unseen_ml for cut in found)
                grazes = unseen_ml < NEGLIGIBLE_SHARE * part.estimate.sum() * samples.grid.voxel_ml
                yield Flag(
                    "runs_out_of_image",
                    f"{structure.label} reaches the edge of the image, so its {meaning}. For all of it, "
                    "give a scan that shows more.",
                    Severity.NOTE if grazes else Severity.REVIEW,
                    structure.name,
                    phase,
                    max(found).position_lps_mm,
                    unseen=() if is_given else (Unseen(structure.name, phase, unseen_ml),),
                    within_scan=is_given,
                    at_edge=True,
                )
