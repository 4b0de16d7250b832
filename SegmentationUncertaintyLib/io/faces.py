"""Outlines of the skin, such as a BODY contour. On a head they show the face, so no result keeps them."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.io.images.skin import NARROWEST_FACE_MM, Skin, occupied
from SegmentationUncertaintyLib.io.outlines import Outline

# Around, a head is no larger than this, and a trunk is.
WIDEST_HEAD_MM = 270.0
# A contour around 40 mm of a head touches this much skin. The skull, where the scalp is thin, touches less.
LEAST_FACE_MM2 = 12_000
ENCLOSED_SHARE, LEAST_BODY_FACTOR = 0.99, 1.3


def on_a_face(outlines: Sequence[Outline], grid: Grid, skin: Skin) -> list[Outline]:
    """Return those that follow much of the skin where the body is as narrow as a head."""
    axis = skin.grid.axial_axis
    rim = ndimage.binary_dilation(skin.body) & ~skin.body
    for plane, edge in zip(np.moveaxis(skin.body, axis, 0), np.moveaxis(rim, axis, 0), strict=True):
        pieces = ndimage.label(plane)[0]
        largest = plane & (pieces == np.bincount(pieces[plane], minlength=1).argmax())
        sides = np.array([side.stop - side.start for side in bounding_box(largest)])
        edge &= (sides * np.delete(skin.grid.spacing_mm, axis)).max() <= WIDEST_HEAD_MM
    found = []
    for outline in outlines:
        touched = rim & occupied([(outline.mask, outline.box)], grid, skin.grid)
        is_wide = np.median(skin.grid.cropped(bounding_box(touched)).extent_mm) >= NARROWEST_FACE_MM
        if is_wide and touched.sum() * skin.grid.spacing_mm.min() ** 2 >= LEAST_FACE_MM2:
            found.append(outline)
    return found


def without_new_bodies(
    outlines: Mapping[str, Outline], prediction: Prediction
) -> tuple[dict[str, Outline], list[Flag]]:
    """An update has no scan. There, a body is a new segment that encloses all that is stored, and more."""
    grid = next(iter(prediction.phases.values())).grid
    shown = next(iter(next(iter(prediction.backdrops.values())).values()))

    def is_body(outline: Outline) -> bool:
        stored = shown.voxels > 0
        if outline.mask.sum() * grid.voxel_ml < LEAST_BODY_FACTOR * stored.sum() * shown.grid.voxel_ml:
            return False
        inside = Image(outline.mask, grid.cropped(outline.box)).resampled(shown.grid).voxels
        return bool(inside[stored].mean() >= ENCLOSED_SHARE)

    known = {structure.name for structure in prediction.structures}
    bodies = [outline for name, outline in outlines.items() if name not in known and is_body(outline)]
    kept = {name: outline for name, outline in outlines.items() if outline not in bodies}
    return kept, [left_out_flag(body, grid) for body in bodies]


def left_out_flag(outline: Outline, grid: Grid) -> Flag:
    message = (
        f"{outline.structure.label} ({outline.mask.sum() * grid.voxel_ml:.0f} mL) follows the skin, and may "
        "show a face. It was left out."
    )
    return Flag("face_left_out", message, Severity.NOTE)
