"""Checks for errors that a model or a reader makes confidently: anatomy that cannot be."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.assess.quality.edits import conflict_flags, unrelated_flags
from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.catalogue import Part
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.studies.cardiac import STUDY
from SegmentationUncertaintyLib.studies.cardiac.contours import Contours, label_of, share_of_rim
from SegmentationUncertaintyLib.studies.cardiac.coverage import coverage_flags

LEAST_ML = 1.0
LEAST_LV_SLICES = 6
LEAST_ENCLOSED_SHARE = 0.9
DIASTOLIC_ML = (40.0, 700.0)
MOST_LENGTH_PER_WIDTH = 1.7
# Contours at end systole take in trabeculae, so the muscle seems to grow by about an eighth.
MUSCLE_RATIO = (0.75, 1.6)
# A leaking valve or a shunt can triple one ventricle's stroke volume.
MOST_STROKE_RATIO = 3.0
STROKE_TOLERANCE_ML = 15.0
LEAST_DETACHED_ML = 10.0
LEAST_EDITED_DETACHED_ML = 2.0
LEAST_EDIT_OVERLAP = 0.7


def check(prediction: Prediction) -> Iterator[Flag]:
    heart = Contours(prediction)
    yield from (unrelated := list(unrelated_flags(prediction, LEAST_EDIT_OVERLAP)))
    yield from conflict_flags(prediction)
    if missing := [part for part, slices_ml in heart.slices_ml.items() if slices_ml.sum() < LEAST_ML]:
        labels = "; ".join(label_of(*part) for part in missing)
        message = f"Not found: {labels}. Check that this is a short-axis cine stack through both ventricles."
        yield Flag("missing_structure", message, Severity.FAIL)
        return
    for part in heart.masks:
        yield from _piece_flags(heart, part)
    yield from _size_flags(heart)
    # These would blame the scan for what is wrong with the correction.
    if not unrelated:
        yield from _phase_flags(heart)
    yield from coverage_flags(heart)
    yield from _ring_flags(heart)


def _piece_flags(heart: Contours, part: Part) -> Iterator[Flag]:
    slices_ml = heart.slices_ml[part]
    found = np.flatnonzero(slices_ml >= LEAST_ML / 2)
    if found.size and (gaps := np.flatnonzero(slices_ml[found[0] : found[-1]] == 0)).size:
        problem = "it is absent here, but present above and below. Check this slice and its neighbours."
        yield heart.slice_flag("gap_in_stack", part, found[0] + gaps[0], problem)
        return
    (name, phase), mask = part, heart.masks[part]
    # Breath-holds shift the thin wall from slice to slice, so it is held together by its cavity.
    body = mask | heart.masks.get(("lv", phase), False) if name == "myocardium" else mask
    box = (slice(None), *bounding_box(body)[1:])
    detached = mask[box] & ~_largest_piece(body[box])
    if name == "lv":
        detached |= mask[box] & ~np.array([_largest_piece(plane) for plane in mask[box]])
    detached_ml = detached.sum(axis=(1, 2)) * heart.grid.voxel_ml
    is_edited = any((edit.structure, edit.phase) == part for edit in heart.prediction.edits)
    if detached_ml.sum() >= (LEAST_EDITED_DETACHED_ML if is_edited else LEAST_DETACHED_ML):
        problem = f"{detached_ml.sum():.0f} mL lies apart from the rest. Erase it, or join it."
        yield heart.slice_flag("detached_piece", part, int(detached_ml.argmax()), problem)


def _largest_piece(mask: np.ndarray) -> np.ndarray:
    pieces = ndimage.label(mask, np.ones((3,) * mask.ndim))[0]
    return pieces == np.bincount(pieces[mask], minlength=1).argmax()


def _size_flags(heart: Contours) -> Iterator[Flag]:
    for (name, phase), slices_ml in heart.slices_ml.items():
        if (
            name != "myocardium"
            and phase == "ed"
            and not DIASTOLIC_ML[0] <= slices_ml.sum() <= DIASTOLIC_ML[1]
        ):
            message = (
                f"An end-diastolic {STUDY.terms(name).label.lower()} of {slices_ml.sum():.0f} mL is "
                "implausible in an adult. Check the contours, and the file's pixel size and slice spacing."
            )
            yield Flag("implausible_size", message, Severity.REVIEW, name, phase, may_show_face=True)
    if ("lv", "ed") not in heart.masks:
        return
    if (count := np.count_nonzero(heart.slices_ml["lv", "ed"])) < LEAST_LV_SLICES:
        message = f"The left ventricle is seen on only {count} slices. Check that none is missing."
        yield Flag("few_slices", message, Severity.REVIEW, "lv", "ed")
    length_mm, width_mm = np.count_nonzero(heart.outer_ml) * heart.step_mm, heart.width_mm(heart.outer_ml)
    if ("myocardium", "ed") in heart.masks and length_mm > MOST_LENGTH_PER_WIDTH * width_mm:
        message = (
            f"The left ventricle is {length_mm:.0f} mm long, but only {width_mm:.0f} mm wide. Check the "
            "pixel size and slice spacing in the file."
        )
        yield Flag("implausible_shape", message, Severity.REVIEW, "lv", "ed")


def _phase_flags(heart: Contours) -> Iterator[Flag]:
    volumes_ml = {part: slices_ml.sum() for part, slices_ml in heart.slices_ml.items()}
    strokes_ml = {name: volumes_ml[name, "ed"] - volumes_ml[name, "es"] for name, _ in volumes_ml}
    if strokes_ml.get("lv", 1) <= 0:
        message = (
            "The left ventricle is no smaller at end systole than at end diastole. "
            "Check that the two phases are not exchanged, or the same."
        )
        yield Flag("phases_exchanged", message, Severity.FAIL, "lv")
        return
    if "myocardium" in strokes_ml:
        diastole_ml, systole_ml = volumes_ml["myocardium", "ed"], volumes_ml["myocardium", "es"]
        if not MUSCLE_RATIO[0] <= systole_ml / diastole_ml <= MUSCLE_RATIO[1]:
            message = (
                f"The myocardium measures {diastole_ml:.0f} mL at end diastole and {systole_ml:.0f} mL at "
                "end systole, though muscle keeps its volume. Check its contours in both phases."
            )
            yield Flag("muscle_not_conserved", message, structure="myocardium")
    if {"lv", "rv"} <= strokes_ml.keys():
        smaller_ml, larger_ml = sorted([strokes_ml["lv"], strokes_ml["rv"]])
        if larger_ml > MOST_STROKE_RATIO * (smaller_ml + STROKE_TOLERANCE_ML):
            message = (
                f"The left ventricle ejects {strokes_ml['lv']:.0f} mL and the right {strokes_ml['rv']:.0f} "
                "mL. Unless a shunt or a leaking valve explains that, check the contours near the base."
            )
            yield Flag("strokes_disagree", message)


def _ring_flags(heart: Contours) -> Iterator[Flag]:
    """Flag the first mid-cavity slice of each phase in which much of the cavity's rim touches no muscle."""
    for phase in heart.prediction.phases:
        if {("lv", phase), ("myocardium", phase)} <= heart.masks.keys():
            cavity, muscle = heart.masks["lv", phase], heart.masks["myocardium", phase]
            found = np.flatnonzero(heart.slices_ml["lv", phase])
            for index in found[len(found) // 3 : len(found) - len(found) // 3].tolist():
                if share_of_rim(cavity[index], muscle[index]) < LEAST_ENCLOSED_SHARE:
                    problem = "it does not enclose the cavity. Check the contour."
                    yield heart.slice_flag("open_myocardium", ("myocardium", phase), index, problem)
                    break
