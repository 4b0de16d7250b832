"""Whether the scan shows all of the heart at its true size, and how much more there may be if not."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from SegmentationUncertaintyLib.assess.quality.edges import cuts
from SegmentationUncertaintyLib.core.flags import Flag, Severity, Unseen
from SegmentationUncertaintyLib.core.resources import FITS
from SegmentationUncertaintyLib.studies.cardiac import STUDY
from SegmentationUncertaintyLib.studies.cardiac.contours import Contours, base_first, label_of, share_of_rim
from SegmentationUncertaintyLib.studies.cardiac.fitted_rule import read_rule

APEX_SHARE = 0.45
BASE_FIT_FILE = FITS / "cut-base.json"
# Without the wall and the right ventricle, only a full first slice of a stubby cavity tells.
FULL_SHARE = 0.9
LEAST_LENGTH_PER_WIDTH = 1.2

# Lengths are those of a cylinder as wide as the widest slice. Few ventricles are longer than this.
LONGEST_MM = 85.0
LEAST_UNSEEN_MM = {"base": 27.0, "apex": 35.0}
# The right ventricle goes on widening up to its base.
RV_WIDENING = 1.5
EDGE_MARGIN_MM = 4.0
FARTHEST_BEYOND_VIEW_MM = 45.0

VIEW_MM = (280.0, 480.0)
LARGEST_PIXEL_MM = 2.3
MATRIX_STEP = 16


def coverage_flags(heart: Contours) -> Iterator[Flag]:
    yield from _cut_ends(heart)
    yield from _cut_sides(heart)
    if factors := _pixel_area_factors(heart):
        message = (
            "The pixel size is exactly 1 mm, as if a converter had lost it, and then every volume is wrong. "
            "Check it against the scanner's, and correct the header or give the DICOM folder."
        )
        yield Flag("pixel_size_lost", message, volume_factors=factors)


def base_signs(heart: Contours) -> np.ndarray:
    """Measure, in one row, how much the first slice looks like a ventricle's middle, and not its base.

    Many whole stacks begin right at the base. But the base descends, so that by end systole the right
    ventricle has left their first slice. It is widest there, and so loses more to a cut than the left.
    """
    masks, slices_ml, outer_ml = heart.masks, heart.slices_ml, heart.outer_ml
    _, index = _apex_and_base(heart)
    outer = masks["lv", "es"][index] | masks["myocardium", "es"][index]
    septum = share_of_rim(outer, masks["rv", "es"][index])
    right, left = (own_ml[index] / own_ml.max() for own_ml in (slices_ml["rv", "es"], outer_ml))
    stubbiness = np.log(heart.width_mm(outer_ml) / heart.length_mm(outer_ml))
    imbalance = np.log(slices_ml["lv", "ed"].sum() / slices_ml["rv", "ed"].sum())
    return np.array([[septum, right, left, stubbiness, imbalance]])


def _apex_and_base(heart: Contours) -> tuple[int, int]:
    side = heart.seen[heart.prediction.slice_axis]
    widens = base_first(heart.slices_ml["lv", "ed"])[0] > 0
    return (side.start, side.stop - 1) if widens else (side.stop - 1, side.start)


def _cut_ends(heart: Contours) -> Iterator[Flag]:
    if ("lv", "ed") not in heart.masks:
        return
    cavity_ml, (apex, base) = heart.slices_ml["lv", "ed"], _apex_and_base(heart)
    ends = {"apex": apex} if cavity_ml[apex] > APEX_SHARE * cavity_ml.max() else {}
    for end, index in (ends | ({"base": base} if _misses_base(heart, base) else {})).items():
        length_mm = max(LEAST_UNSEEN_MM[end], LONGEST_MM - heart.length_mm(heart.outer_ml))
        if end == "apex":
            length_mm *= (heart.outer_ml[index] / heart.outer_ml.max()) ** 2
        slice_counts = dict.fromkeys(STUDY.structures, length_mm / heart.step_mm)
        slice_counts["rv"] *= RV_WIDENING if end == "base" else 1
        unseen = tuple(
            Unseen(name, phase, float(slice_counts[name] * slices_ml.max()))
            for (name, phase), slices_ml in heart.slices_ml.items()
        )
        problem = f"the stack ends short of the {end}, so volumes may be too low. Give the whole stack."
        yield replace(heart.slice_flag("stack_cut_short", ("lv", "ed"), index, problem), unseen=unseen)


def _misses_base(heart: Contours, index: int) -> bool:
    if {("myocardium", "ed"), ("rv", "ed")} <= heart.masks.keys():
        return read_rule(BASE_FIT_FILE).fires(base_signs(heart))
    diastole_ml, systole_ml = heart.slices_ml["lv", "ed"], heart.slices_ml["lv", "es"]
    is_full = all(slices_ml[index] > FULL_SHARE * slices_ml.max() for slices_ml in (diastole_ml, systole_ml))
    length_mm = np.count_nonzero(diastole_ml) * heart.step_mm
    return bool(is_full and length_mm < LEAST_LENGTH_PER_WIDTH * heart.width_mm(diastole_ml))


def _cut_sides(heart: Contours) -> Iterator[Flag]:
    in_plane = {0, 1, 2} - {heart.prediction.slice_axis}
    found = {
        (name, phase): list(
            cuts(part, heart.grid, heart.seen, in_plane, EDGE_MARGIN_MM, FARTHEST_BEYOND_VIEW_MM)
        )
        for phase, samples in heart.prediction.phases.items()
        for name, part in samples.structures.items()
    }
    unseen_ml = {part: sum(cut.unseen_ml for cut in faces) for part, faces in found.items() if faces}
    if unseen_ml:
        name, phase = max(unseen_ml, key=unseen_ml.__getitem__)
        message = (
            f"{label_of(name, phase)} reaches the edge of the field of view, so volumes may be too low. "
            "Give the scan uncropped."
        )
        position = max(found[name, phase]).position_lps_mm
        unseen = tuple(Unseen(*part, volume_ml) for part, volume_ml in unseen_ml.items())
        yield Flag("view_cut_short", message, Severity.REVIEW, name, phase, position, unseen=unseen)


def _pixel_area_factors(heart: Contours) -> tuple[float, float] | None:
    """Return by how much a pixel's true area may differ from the header's, if the header is in doubt.

    Scanners hardly ever give pixels of exactly 1 mm, which converters write when they know none.
    """
    axis = heart.prediction.slice_axis
    count = int(np.delete(heart.grid.shape, axis).max())
    # No scanner has such a matrix, but a chest that was resampled to 1 mm does.
    is_resampled = VIEW_MM[0] < count < VIEW_MM[1] and count % MATRIX_STEP != 0
    if is_resampled or not np.allclose(np.delete(heart.grid.spacing_mm, axis), 1, atol=1e-4, rtol=0):
        return None
    return min(VIEW_MM[0] / count, 1) ** 2, float(np.clip(VIEW_MM[1] / count, 1, LARGEST_PIXEL_MM)) ** 2
