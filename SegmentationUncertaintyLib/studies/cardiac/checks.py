"""Checks for errors that a model makes confidently: anatomy that cannot be."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.catalogue import Phase
from SegmentationUncertaintyLib.flags import Flag, Severity
from SegmentationUncertaintyLib.quality.verdict import slice_position
from SegmentationUncertaintyLib.results.prediction import Prediction
from SegmentationUncertaintyLib.results.wording import part_label
from SegmentationUncertaintyLib.samples import Samples
from SegmentationUncertaintyLib.studies.cardiac import STUDY

LEAST_ML = 1.0
LEAST_LV_SLICES = 6
OPEN_SHARE_OF_RING = 0.1
APEX_SHARE = 0.45
BASE_SHARE = 0.9
LEAST_LENGTH_PER_WIDTH = 1.2
DIASTOLIC_ML = (40.0, 700.0)


def check(prediction: Prediction) -> Iterator[Flag]:
    return heart_flags(prediction.phases, prediction.slice_axis)


def heart_flags(phases: Mapping[Phase, Samples], slice_axis: int) -> Iterator[Flag]:
    """Check whichever of the ventricles and the myocardium the model segments."""
    in_plane = tuple({0, 1, 2} - {slice_axis})
    slices_ml = {
        (name, phase): one.on_grid(one.estimate, samples.grid).sum(axis=in_plane) * samples.grid.voxel_ml
        for phase, samples in phases.items()
        for name, one in samples.structures.items()
        if name in STUDY.structures
    }

    def flag(code: str, name: str, phase: Phase, index: int, problem: str) -> Flag:
        where = f"{part_label(STUDY.terms(name).label, phase)}, slice {index + 1}"
        position = slice_position(phases[phase], name, slice_axis, int(index))
        return Flag(code, f"{where}: {problem}", Severity.REVIEW, name, phase, position)

    if missing := [part for part, one in slices_ml.items() if one.sum() < LEAST_ML]:
        labels = "; ".join(part_label(STUDY.terms(name).label, phase) for name, phase in missing)
        message = f"Not found: {labels}. Check that this is a short-axis cine stack through both ventricles."
        yield Flag("missing_structure", message, Severity.FAIL)
        return
    for (name, phase), one in slices_ml.items():
        found = np.flatnonzero(one >= LEAST_ML / 2)
        if found.size and (gaps := np.flatnonzero(one[found[0] : found[-1]] == 0)).size:
            problem = "it is absent here, but present above and below. Check this slice and its neighbours."
            yield flag("gap_in_stack", name, phase, found[0] + gaps[0], problem)
    for (name, phase), one in slices_ml.items():
        if name in ("lv", "rv") and phase == "ed" and not DIASTOLIC_ML[0] <= one.sum() <= DIASTOLIC_ML[1]:
            message = (
                f"An end-diastolic {STUDY.terms(name).label.lower()} of {one.sum():.0f} mL is implausible "
                "in an adult. Check the contours, and the voxel spacing in the file."
            )
            yield Flag("implausible_size", message, Severity.REVIEW, name, phase)
    if ("lv", "ed") not in slices_ml:
        return

    diastole_ml, systole_ml = slices_ml["lv", "ed"], slices_ml["lv", "es"]
    if systole_ml.sum() >= diastole_ml.sum():
        message = (
            "The left ventricle is no smaller at end systole than at end diastole. "
            "Check that the two phases are not exchanged, or the same."
        )
        yield Flag("phases_exchanged", message, Severity.FAIL, "lv")
    if (count := np.count_nonzero(diastole_ml)) < LEAST_LV_SLICES:
        message = f"The left ventricle is seen on only {count} slices. Check that none is missing."
        yield Flag("few_slices", message, Severity.REVIEW, "lv", "ed")
    if cut := _cut_end(diastole_ml, systole_ml, phases["ed"].grid.spacing_mm[slice_axis]):
        problem = f"the stack ends short of the {cut[0]}, so volumes may be too low. Give the whole stack."
        yield flag("stack_cut_short", "lv", "ed", cut[1], problem)
    for phase, samples in phases.items():
        if "myocardium" in samples.structures:
            for index in _open_slices(samples, slice_axis, slices_ml["lv", phase])[:1]:
                problem = "it does not enclose the cavity. Check the contour."
                yield flag("open_myocardium", "myocardium", phase, index, problem)


def _cut_end(diastole_ml: np.ndarray, systole_ml: np.ndarray, step_mm: float) -> tuple[str, int] | None:
    """Return the end of the heart that the stack misses, and the slice at which it stops."""
    found = np.flatnonzero(diastole_ml)
    last = len(diastole_ml) - 1
    widens = np.average(found, weights=diastole_ml[found]) > found.mean()
    apex, base = (0, last) if widens else (last, 0)
    if diastole_ml[apex] > APEX_SHARE * diastole_ml.max():
        return "apex", apex
    # Many whole stacks begin right at the base, so a full first slice counts only if the ventricle is stubby.
    width_mm = 2 * np.sqrt(1000 * diastole_ml.max() / step_mm / np.pi)
    full = all(one[base] > BASE_SHARE * one.max() for one in (diastole_ml, systole_ml))
    if full and len(found) * step_mm < LEAST_LENGTH_PER_WIDTH * width_mm:
        return "base", base
    return None


def _open_slices(samples: Samples, slice_axis: int, cavity_ml: np.ndarray) -> list[int]:
    """Return the mid-cavity slices in which much of the blood pool's rim touches no muscle."""
    cavity, muscle = (
        np.moveaxis(
            samples.structures[name].on_grid(samples.structures[name].estimate, samples.grid), slice_axis, 0
        )
        for name in ("lv", "myocardium")
    )
    found = np.flatnonzero(cavity_ml)
    opened = []
    for index in found[len(found) // 3 : len(found) - len(found) // 3].tolist():
        rim = ndimage.binary_dilation(cavity[index]) & ~cavity[index]
        if (rim & ~ndimage.binary_dilation(muscle[index])).sum() > OPEN_SHARE_OF_RING * rim.sum():
            opened.append(index)
    return opened
