"""Signs that the brain has been operated on. Their absence does not rule surgery out."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.core.boxes import bounding_box, widened
from SegmentationUncertaintyLib.core.filters import shrunk
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.studies.brain.prepare.pipeline import PreparedBrain

FLAP_CHANCE = 0.5
FLAP_REACH_MM = 30.0
SPACING_MM = 2.0
# FLAIR suppresses the fluid of a cavity, but not that of necrosis or of most cysts.
FLUID_PERCENTILE, SUPPRESSED_SHARE = 0.5, 0.6
CAVITY_RADIUS_MM, CAVITY_REACH_MM = 4.0, 30.0
LEAST_CAVITY_ML = 1.5
WALL_MM = 4.0
LEAST_TUMOR_IN_WALL = 0.4
LEAST_OPEN_SHARE = 0.05


def surgery_flags(brain: PreparedBrain, tumor: np.ndarray) -> Iterator[Flag]:
    """Note each sign of surgery at `tumor`, a mask on the brain's grid."""
    if not tumor.any() or any(flag.severity == Severity.FAIL for flag in brain.flags):
        return
    for sign, position_mm in (*_flaps(brain, tumor), *_cavities(brain, tumor)):
        message = f"There seems to be {sign}, so the scan is treated as post-operative."
        yield Flag("signs_of_surgery", message, Severity.NOTE, position_lps_mm=tuple(position_mm.tolist()))


def _flaps(brain: PreparedBrain, tumor: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    if brain.flap:
        around = brain.grid.cropped(bounding_box(tumor))
        near = brain.flap.cropped(
            widened(brain.flap.grid.box_covering(around), FLAP_REACH_MM, brain.flap.grid)
        )
        if near.voxels.max() >= FLAP_CHANCE:
            index = np.unravel_index(near.voxels.argmax(), near.grid.shape)
            yield "a bone flap or burr hole near the tumour", near.grid.to_lps_mm(index)


def _cavities(brain: PreparedBrain, tumor: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Find pools of fluid that reach the surface and are walled by tumour, which the ventricles are not."""
    if "flair" not in brain.sequences:
        return
    flair = brain.sequences["flair"]
    fluid = np.percentile(flair[brain.brain][::20], FLUID_PERCENTILE)
    box = widened(bounding_box(tumor), CAVITY_REACH_MM, brain.grid)
    images = [
        shrunk(Image(mask.astype(np.float32), brain.grid.cropped(box)), SPACING_MM)
        for mask in (flair[box] < SUPPRESSED_SHARE * fluid, tumor[box], brain.brain[box])
    ]
    grid, (dark, abnormal, inside) = images[0].grid, (image.voxels > 0.5 for image in images)

    def ball(radius_mm: float) -> np.ndarray:
        reach = np.rint(radius_mm / grid.spacing_mm).astype(int)
        return np.linalg.norm(np.moveaxis(np.indices(2 * reach + 1), 0, -1) / reach - 1, axis=-1) <= 1.1

    pieces = ndimage.label(ndimage.binary_opening(dark, ball(CAVITY_RADIUS_MM)))[0]
    for number in np.flatnonzero(np.bincount(pieces.ravel())[1:] * grid.voxel_ml >= LEAST_CAVITY_ML) + 1:
        pool = pieces == number
        around = ndimage.binary_dilation(pool, ball(WALL_MM)) & ~pool
        wall = around & inside & ~dark
        # A cyst is closed all round.
        is_open = np.mean(~inside[around]) > LEAST_OPEN_SHARE
        if is_open and abnormal[wall].sum() > LEAST_TUMOR_IN_WALL * wall.sum():
            yield "a resection cavity", grid.to_lps_mm(np.argwhere(pool).mean(axis=0))
