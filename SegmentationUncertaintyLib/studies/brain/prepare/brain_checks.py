"""Whether a whole brain was found, and each sequence shows it in the same place."""

from collections.abc import Iterator

import numpy as np

from SegmentationUncertaintyLib.flags import Flag, Severity
from SegmentationUncertaintyLib.images.boxes import bounding_box
from SegmentationUncertaintyLib.images.filters import values_at
from SegmentationUncertaintyLib.images.image import Image
from SegmentationUncertaintyLib.studies.brain.prepare.head_atlas import Placement, probes
from SegmentationUncertaintyLib.studies.brain.prepare.registration import (
    STRANGE_LIKENESS,
    SURE_LIKENESS,
    Alignment,
)

# The least share of its variance that the atlas must explain in a scan with and without skull.
LEAST_EXPLAINED_HEAD = 0.33
LEAST_EXPLAINED_BRAIN = 0.55
LEAST_ATLAS_DICE = 0.9
NOTED_OFFSET_MM = 3.0
REVIEWED_OFFSET_MM = 5.0
LARGEST_FLAT_FACE_MM2 = 3500
LARGEST_UNSEEN_SHARE = 0.06
LARGEST_GAP_SHARE = 0.02

_FACES = (("bottom", "top"), ("front", "back"), ("right", "left"))


def anatomy_flags(label: str, placement: Placement, *, stripped: bool) -> Iterator[Flag]:
    if placement.explained < (LEAST_EXPLAINED_BRAIN if stripped else LEAST_EXPLAINED_HEAD):
        yield Flag(
            "not_a_brain",
            f"No brain could be recognised in the {label} image. Check that it is an MR scan of the whole "
            "head, and that its orientation and voxel size are right.",
            Severity.FAIL,
        )


def extraction_flags(depth_mm: Image, placement: Placement) -> Iterator[Flag]:
    found, expected = depth_mm.voxels > 0, placement.depth_mm(depth_mm.grid) > 0
    if 2 * np.count_nonzero(found & expected) < LEAST_ATLAS_DICE * (found.sum() + expected.sum()):
        yield Flag(
            "extraction_failed",
            "The outline found for the brain has an unusual shape. Check that no tumour near the skull is "
            "cut off and that no scalp or orbit is taken for tumour, or give skull-stripped scans.",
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


def completeness_flags(brain: Image, placement: Placement) -> Iterator[Flag]:
    """Flag a brain that ends in a large flat face, or lacks much of what the atlas expects."""
    tight = brain.cropped(bounding_box(brain.voxels))
    voxel_face_mm2 = tight.grid.spacing_mm.prod() / tight.grid.spacing_mm
    cut = [
        face
        for axis, faces in enumerate(_FACES)
        for end, face in zip((0, -1), faces, strict=True)
        if tight.voxels.take(end, axis).sum() * voxel_face_mm2[axis] > LARGEST_FLAT_FACE_MM2
    ]
    if cut or np.mean(~_at_inner_points(brain, placement)) > LARGEST_UNSEEN_SHARE:
        where = f" at the {' and '.join(cut)}" if cut else ""
        yield Flag(
            "brain_cut_short",
            f"The brain is cut short{where}. Tumour beyond the scan is not counted: check that all of it is "
            "in view, or give scans of the whole brain.",
        )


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
            position_lps_mm=tuple(_inner_points_mm(placement)[gap].mean(axis=0).tolist()),
        )


def _inner_points_mm(placement: Placement) -> np.ndarray:
    atlas = probes("fine")
    return placement.to_lps_mm(atlas.points_mm[atlas.inner])


def _at_inner_points(mask: Image, placement: Placement) -> np.ndarray:
    return values_at(mask, _inner_points_mm(placement), order=0) > 0
