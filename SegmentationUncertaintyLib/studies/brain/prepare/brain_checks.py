"""Whether a whole brain was found, and each sequence shows it in the same place."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.filters import values_at
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.samples import dice_of
from SegmentationUncertaintyLib.studies.brain.prepare.extraction import Extraction
from SegmentationUncertaintyLib.studies.brain.prepare.head_atlas import (
    Placement,
    centre_of_brain_mm,
    placed_atlas,
    probes,
)
from SegmentationUncertaintyLib.studies.brain.prepare.registration import (
    STRANGE_LIKENESS,
    SURE_LIKENESS,
    Alignment,
)
from SegmentationUncertaintyLib.studies.brain.prepare.scan import Scan

# The least share of its variance that the atlas must explain: in a stripped scan, in a head, and in a head
# whose brain overlaps the atlas less than is usual.
LEAST_EXPLAINED_BRAIN, LEAST_EXPLAINED_HEAD, LEAST_EXPLAINED_ODD_HEAD = 0.55, 0.45, 0.6
LEAST_ATLAS_DICE, USUAL_ATLAS_DICE = 0.85, 0.93
SURELY_UPRIGHT, BETTER_WHEN_TURNED = 0.78, 0.04
LEAST_SEEN_ML = 350
BRAIN_ML = (800, 2400)
NOTED_OFFSET_MM = 3.0
REVIEWED_OFFSET_MM = 5.0
LARGEST_FLAT_FACE_MM2 = 3500
# Smaller than the brain stem, where every scan of a brain ends, is no cut.
LEAST_CUT_MM2 = 800
LARGEST_UNSEEN_SHARE = 0.06
ROUTINE_UNSEEN_SHARE = 0.1
LARGEST_GAP_SHARE = 0.02

_FACES = (("bottom", "top"), ("front", "back"), ("right", "left"))
_TURNS = (((0, 1, 2), (0,)), ((0, 1, 2), (1,)), ((1, 0, 2), ()), ((1, 0, 2), (1,)))


def anatomy_flags(label: str, placement: Placement, head: Extraction | None) -> Iterator[Flag]:
    """Flag what is no brain, or one whose outline or size is in doubt. `head` is None for a stripped scan."""
    overlap = _overlap_with_atlas(head, placement) if head else 1.0
    if not (_is_brain(head, placement, overlap) if head else placement.explained >= LEAST_EXPLAINED_BRAIN):
        yield Flag(
            "not_a_brain",
            f"No brain could be recognised in the {label} image. Check that it is an MR scan of the whole "
            "head, and that its orientation and voxel size are right.",
            Severity.FAIL,
            may_show_face=True,
        )
    elif overlap < USUAL_ATLAS_DICE:
        yield Flag(
            "extraction_failed",
            "The outline found for the brain has an unusual shape. Check that no tumour near the skull is "
            "cut off and that no scalp or orbit is taken for tumour, or give skull-stripped scans.",
            may_show_face=True,
        )
    elif head and not BRAIN_ML[0] < (brain_ml := head.brain.sum() * head.grid.voxel_ml) < BRAIN_ML[1]:
        yield Flag(
            "unusual_size",
            f"The brain measures {brain_ml:.0f} mL, which is unusual in an adult. Check the voxel size of "
            f"the {label} image: if it is wrong, so are all volumes.",
        )


def _overlap_with_atlas(head: Extraction, placement: Placement) -> float:
    expected = placement.depth_mm(head.grid) > 0
    return float(dice_of(np.count_nonzero(head.brain & expected), head.brain.sum() + expected.sum()))


def _is_brain(head: Extraction, placement: Placement, overlap: float) -> bool:
    """A large dark tumour leaves much unexplained too, but not in a brain of the wrong shape."""
    if np.count_nonzero(head.brain & head.covered) * head.grid.voxel_ml < LEAST_SEEN_ML:
        return False
    least = LEAST_EXPLAINED_HEAD if overlap >= USUAL_ATLAS_DICE else LEAST_EXPLAINED_ODD_HEAD
    if overlap < LEAST_ATLAS_DICE or placement.explained < least:
        return False
    return placement.explained > SURELY_UPRIGHT or all(
        turned.placement.explained < placement.explained + BETTER_WHEN_TURNED for turned in _turned(head)
    )


def _turned(head: Extraction) -> Iterator[Extraction]:
    """Undo those errors of orientation that leave a brain with about its shape: turns about the ears."""
    for order, flipped in _TURNS:
        depth_mm, voxels, covered = (
            np.flip(array.transpose(order), flipped) for array in (head.depth_mm, head.voxels, head.covered)
        )
        grid = Grid.axial(voxels.shape, head.grid.spacing_mm)
        yield replace(head, grid=grid, depth_mm=depth_mm, voxels=voxels, covered=covered)


def turned_flags(label: str, stripped: Scan, placement: Placement) -> Iterator[Flag]:
    """Flag a stripped brain that lies back to front, where the atlas fits worse, but still fits."""
    if placement.explained > SURELY_UPRIGHT:
        return
    turned = replace(stripped.coarse, voxels=np.flip(stripped.coarse.voxels, (1, 2)))
    if placed_atlas(turned, centre_of_brain_mm(turned, 0)).explained > placement.explained:
        yield Flag(
            "not_a_brain",
            f"The brain in the {label} image lies back to front. Give a file or an image that states its "
            "true orientation.",
            Severity.FAIL,
            may_show_face=True,
        )


def alignment_flags(label: str, reference_label: str, alignment: Alignment) -> Iterator[Flag]:
    if not alignment.found:
        yield Flag(
            "registration_failed",
            f"The {label} image could not be aligned with the {reference_label}. Check that both show the "
            "same patient and are free of gross motion, or leave one out.",
            Severity.FAIL,
        )
    elif alignment.likeness < SURE_LIKENESS:
        yield Flag(
            "sequences_unrelated",
            f"The folds of the brain in the {label} image are not those in the {reference_label}. Check that "
            "both show the same patient, or leave one out.",
            Severity.FAIL if alignment.likeness < STRANGE_LIKENESS else Severity.REVIEW,
        )
    elif alignment.offset_mm > NOTED_OFFSET_MM:
        yield Flag(
            "registration_imprecise",
            f"The {label} image lies about {alignment.offset_mm:.0f} mm off the {reference_label}. They came "
            "registered and stripped, so they were left as they are. Check the tumour's outline on both.",
            Severity.REVIEW if alignment.offset_mm > REVIEWED_OFFSET_MM else Severity.NOTE,
        )


def completeness_flags(brain: Image, placement: Placement, head: Extraction | None) -> Iterator[Flag]:
    """Note each place where the scan ends within the brain. Only a large loss is a reason for review."""
    cuts: list[tuple[str, tuple[float, ...] | None]] = list(
        _cuts_in_head(head) if head else _flat_faces(brain)
    )
    unseen_share = np.mean(~_at_inner_points(brain, placement))
    large = unseen_share > (ROUTINE_UNSEEN_SHARE if cuts else LARGEST_UNSEEN_SHARE)
    advice = "Check that all of it is in view, or give scans of the whole brain." if large else ""
    for face, position in cuts or [("", None)] * int(large):
        where = f" at the {face}" if face else ""
        message = f"The brain is cut short{where}, and tumour beyond the scan is not counted. {advice}"
        severity = Severity.REVIEW if large else Severity.NOTE
        yield Flag("brain_cut_short", message.strip(), severity, position_lps_mm=position, at_edge=True)


def _flat_faces(brain: Image) -> Iterator[tuple[str, tuple[float, ...]]]:
    tight = brain.cropped(bounding_box(brain.voxels))
    voxel_face_mm2 = tight.grid.spacing_mm.prod() / tight.grid.spacing_mm
    for axis, faces in enumerate(_FACES):
        for end, face in zip((0, tight.grid.shape[axis] - 1), faces, strict=True):
            indices = np.argwhere(tight.voxels.take(end, axis))
            if len(indices) * voxel_face_mm2[axis] > LARGEST_FLAT_FACE_MM2:
                yield face, tuple(tight.grid.to_lps_mm(np.insert(indices.mean(axis=0), axis, end)).tolist())


def _cuts_in_head(head: Extraction) -> Iterator[tuple[str, tuple[float, ...]]]:
    """Find where the brain that the scan shows meets what the network expects beyond it."""
    seen = head.brain & head.covered
    # The network may fail to guess that the brain goes on, so all that borders on it counts.
    rim = ndimage.binary_dilation(head.depth_mm * seen > 0) & ~head.covered
    pieces = ndimage.label(rim, np.ones((3, 3, 3)))[0]
    indices = np.argwhere(rim)
    numbers = pieces[rim]
    for number in np.flatnonzero(np.bincount(numbers) * head.grid.spacing_mm[0] ** 2 > LEAST_CUT_MM2):
        position_mm = head.grid.to_lps_mm(indices[numbers == number].mean(axis=0))
        offset_mm = (position_mm - head.centre_mm)[::-1]
        axis = np.abs(offset_mm).argmax()
        yield _FACES[axis][int(offset_mm[axis] > 0)], tuple(position_mm.tolist())


def coverage_flags(label: str, covered: Image, brain: Image, placement: Placement) -> Iterator[Flag]:
    """Flag a sequence with no data on part of the brain. A tighter mask around the surface does not count."""
    inside = _at_inner_points(brain, placement)
    gap = inside & ~_at_inner_points(covered, placement)
    if gap.sum() > LARGEST_GAP_SHARE * inside.sum():
        missing = 1 - covered.voxels.sum() / brain.voxels.sum()
        yield Flag(
            "partial_sequence",
            f"The {label} image misses {missing:.0%} of the brain, where tumour may go unseen. Check that "
            "it covers all of the tumour.",
            Severity.REVIEW if gap.sum() > ROUTINE_UNSEEN_SHARE * inside.sum() else Severity.NOTE,
            position_lps_mm=tuple(_inner_points_mm(placement)[gap].mean(axis=0).tolist()),
        )


def _inner_points_mm(placement: Placement) -> np.ndarray:
    atlas = probes("fine")
    return placement.to_lps_mm(atlas.points_mm[atlas.inner])


def _at_inner_points(mask: Image, placement: Placement) -> np.ndarray:
    return values_at(mask, _inner_points_mm(placement), order=0) > 0
