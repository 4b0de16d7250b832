"""What a result keeps of the image: the structures' near surroundings, and never a face."""

import numpy as np

from SegmentationUncertaintyLib.core.boxes import bounding_box, widened
from SegmentationUncertaintyLib.core.filters import backdrop
from SegmentationUncertaintyLib.core.grid import Box, Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.io.images.skin import (
    NARROWEST_FACE_MM,
    Skin,
    blanked,
    distance_mm,
    is_too_coarse_for_a_face,
    occupied,
)
from SegmentationUncertaintyLib.studies.mask.sampling import strides_for, thinned

SHOWN_MARGIN_MM = 45.0
SHOWN_PERCENTILES = (1.0, 99.5)
MOST_SHOWN_VOXELS = 2**22
MOST_WINDOWED_VOXELS = 2**18
MOST_SEARCHED_VOXELS = 2**21
# `change` needs this much anatomy to tell one patient from another. A large mask brings it along.
AMPLE_ML = 1200
LEAST_MARGIN_MM = 15.0
# A structure at the skin keeps its surroundings if their skin is no wider than an eye or a nose.
SKIN_MARGIN_MM = 10.0
WIDEST_SKIN_PATCH_MM = 50.0
LARGEST_SPECIMEN_ML = 2000
LARGEST_SPECIMEN_CUT_MM2 = 1500
LEAST_SPECIMEN_TISSUE_SHARE = 0.85


def surroundings(image: Image, around: Box) -> Image:
    """Return a block around the structures, in a window that suits the structures themselves."""
    near = _at_most(MOST_WINDOWED_VOXELS, image.cropped(around)).voxels
    black, white = np.percentile(near.astype(float), SHOWN_PERCENTILES).tolist()
    shown = image.cropped(widened(around, SHOWN_MARGIN_MM, image.grid))
    return backdrop(
        _at_most(MOST_SHOWN_VOXELS, shown), black, white if white > black else black + (abs(black) or 1)
    )


def skin_of(image: Image) -> Skin | None:
    """Return None if the image cannot hold a face."""
    if is_too_coarse_for_a_face(image):
        return None
    image = _at_most(MOST_SEARCHED_VOXELS, image)
    skin = Skin(image)
    is_small = np.median(_extent_mm(skin.body, skin.grid)) < NARROWEST_FACE_MM
    return None if is_small or _is_specimen(image, skin) else skin


def faceless(shown: Image, skin: Skin, samples: Samples) -> Image:
    """Blank the skin, and what lies far from the structures."""
    masks = [(part.estimate, part.box) for part in samples.structures.values()]
    away_mm = distance_mm(Image(occupied(masks, samples.grid, skin.grid), skin.grid))
    ample_mm = np.quantile(away_mm, min(AMPLE_ML / skin.grid.voxel_ml / away_mm.size, 1), method="lower")
    kept = skin.deep & (away_mm <= max(ample_mm, LEAST_MARGIN_MM))
    near = away_mm <= SKIN_MARGIN_MM
    if _extent_mm(near & skin.surface, skin.grid).max() <= WIDEST_SKIN_PATCH_MM:
        kept |= near
    return blanked(shown, Image(kept, skin.grid))


def _is_specimen(image: Image, skin: Skin) -> bool:
    """Tell an organ that was cut out, such as a stripped brain.

    A head is larger, has air around it, or ends in a flat cut.
    """
    content = image.voxels != image.voxels[0, 0, 0]
    content_ml, body_ml = content.sum() * image.grid.voxel_ml, skin.body.sum() * skin.grid.voxel_ml
    if content_ml > min(LARGEST_SPECIMEN_ML, body_ml / LEAST_SPECIMEN_TISSUE_SHARE):
        return False
    content = content[bounding_box(content)]
    areas_mm2 = image.grid.spacing_mm.prod() / image.grid.spacing_mm
    cuts_mm2 = [content.take(end, axis).sum() * areas_mm2[axis] for axis in range(3) for end in (0, -1)]
    return max(cuts_mm2) < LARGEST_SPECIMEN_CUT_MM2


def _extent_mm(mask: np.ndarray, grid: Grid) -> np.ndarray:
    return grid.cropped(bounding_box(mask)).extent_mm


def _at_most(count: int, image: Image) -> Image:
    return thinned(image, strides_for(image.voxels.size / count, image.grid))
