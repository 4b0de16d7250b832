"""The side and the lobe of a lesion, from planes drawn in the space of the ICBM152 template."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from SegmentationUncertaintyLib.core.filters import shrunk, upright
from SegmentationUncertaintyLib.core.flags import Severity
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.studies.brain.generative.atlas import register_atlas

SPACING_MM = 4.0
ROUGH_LEVELS = ((6.0, 14.0, 12),)
# The template cannot be fitted to a slab, or to a child's brain.
WHOLE_BRAIN_ML = (700, 2400)
MOST_POINTS = 500
NAMED_SHARE = 0.3
MIDLINE_MM = 3.0


def places(
    prediction: Prediction, lesions_lps_mm: Sequence[np.ndarray]
) -> list[tuple[str | None, str | None]]:
    """Name the place of each lesion, which is given by its points."""
    shown = next(iter(prediction.backdrops[None].values()))
    is_sound = prediction.is_oriented and all(flag.severity != Severity.FAIL for flag in prediction.flags)
    if not is_sound or (to_template := template_affine(shown)) is None:
        return [(None, None)] * len(lesions_lps_mm)
    some = (points_mm[:: -(-len(points_mm) // MOST_POINTS)] for points_mm in lesions_lps_mm)
    return [_place(points_mm @ to_template[:3, :3].T + to_template[:3, 3]) for points_mm in some]


def template_affine(stripped: Image) -> np.ndarray | None:
    """Return the map from the patient's LPS to the template's, if the image shows a whole brain."""
    image = upright(shrunk(Image(stripped.voxels.astype(np.float32), stripped.grid), SPACING_MM))
    brain = (
        upright(shrunk(Image(np.float32(1) * (stripped.voxels > 0), stripped.grid), SPACING_MM)).voxels > 0.5
    )
    if not WHOLE_BRAIN_ML[0] <= brain.sum() * image.grid.voxel_ml <= WHOLE_BRAIN_ML[1]:
        return None
    standard = (image.voxels - image.voxels[brain].mean()) / max(image.voxels[brain].std(), 1) * brain
    atlas = register_atlas([standard], brain, image.grid, ROUGH_LEVELS)
    return np.asarray(atlas.template.index_to_lps @ np.linalg.inv(atlas.grid.index_to_lps))


def lobes_at(template_lps_mm: np.ndarray) -> np.ndarray:
    out, front, up = np.abs(template_lps_mm[:, 0]), -template_lps_mm[:, 1], template_lps_mm[:, 2]
    tentorium = -24 + np.maximum(29 - 0.75 * out - 0.4 * np.abs(front + 52), 0)
    lateral_fissure = np.interp(front, (-50, -20, 0, 20, 26), (22, 10, -3, -15, -60))
    regions = {
        "brainstem": (out < 14) & (front > -40) & (front < -12) & (up < -6),
        "cerebellar": (front < -30) & (up < tentorium) & (out < 60) & (out < -1.4 * front - 10),
        "deep grey matter": (out < 32) & (front > -34) & (front < 22) & (up > -9) & (up < 20),
        "insular": (out > 27) & (out < 45) & (front > -24) & (front < 28) & (up > -13) & (up < 17),
        "occipital": front < np.interp(up, (10, 45, 55), (-56, -80, -110)) - 0.25 * out * (up < 25),
        "temporal": (up < lateral_fissure) & ((out > 15) | (front < 0)),
        "frontal": front > -8 - 0.45 * (up - 20),
    }
    return np.select(list(regions.values()), list(regions), "parietal")


def _place(template_lps_mm: np.ndarray) -> tuple[str, str]:
    leftward_mm = template_lps_mm[:, 0]
    on_left = np.mean(leftward_mm > 0)
    is_central = abs(leftward_mm.mean()) < MIDLINE_MM or min(on_left, 1 - on_left) >= NAMED_SHARE
    (first, _), *others = Counter(lobes_at(template_lps_mm).tolist()).most_common(2)
    named = [first, *(name for name, count in others if count >= NAMED_SHARE * len(leftward_mm))]
    return "midline" if is_central else "left" if on_left > 0.5 else "right", " and ".join(named)
