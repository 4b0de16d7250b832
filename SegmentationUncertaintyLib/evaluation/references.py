"""Labelled cases, and their reference segmentations by structure."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from SegmentationUncertaintyLib.cases.case import Case
from SegmentationUncertaintyLib.cases.finder import find_cases
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.images.grid import Grid
from SegmentationUncertaintyLib.images.image import Image
from SegmentationUncertaintyLib.images.segmentation import Segment, Segmentation
from SegmentationUncertaintyLib.images.segmentation_files import read_segmentation
from SegmentationUncertaintyLib.study import Form, Study

Labels = Mapping[str, Sequence[int]]
"""The values of each structure in a label map."""

ON_LATTICE_VOXELS = 0.1


def labelled_cases(study: Study, source: Path, *, for_network: bool) -> list[Case]:
    """Find the cases, and refuse if any cannot be used: leaving some out would bias what is measured."""
    cases = find_cases(study, source)
    if for_network:
        cases = [_segmentation_as_reference(study, case) for case in cases]
    for case in cases:
        with naming(case):
            if case.problem:
                raise InputError(case.problem)
            if missing := [phase for phase in study.phases if phase not in case.references]:
                name = f"{missing[0]}_seg" if missing[0] else "seg"
                raise InputError(f"it has no reference segmentation. Add a file or a column named {name}.")
    return cases


def _segmentation_as_reference(study: Study, case: Case) -> Case:
    """A network needs no segmentation as its input, so one that is given can only be what it should draw."""
    inputs = dict(case.inputs)
    masks = [inputs.pop(name) for name in study.inputs_of(Form.SEGMENTATION) if name in inputs]
    return replace(
        case, inputs=inputs, references=case.references or dict(zip(study.phases, masks, strict=False))
    )


@contextmanager
def naming(case: Case) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Case {case.name}: {error}") from error


def reference_masks(
    path: Path, structures: Sequence[str], study: Study, labels: Labels | None, grid: Grid
) -> dict[str, np.ndarray]:
    """Read each structure's mask on `grid`: by name from a .seg.nrrd, and otherwise by its label values."""
    segmentation = read_segmentation(path)
    _require_lattice(segmentation, grid, path)
    masks = {}
    for name in structures:
        mask = np.zeros(segmentation.grid.shape, bool)
        for segment in _segments_of(name, segmentation, study, labels, path):
            mask[segment.box] |= segment.mask
        masks[name] = (
            Image(mask, segmentation.grid).resampled(grid, interpolator=sitk.sitkNearestNeighbor).voxels
        )
    if {"lv", "myocardium", "rv"} <= masks.keys():
        _require_lv_in_myocardium(masks, path)
    return masks


def _segments_of(
    name: str, segmentation: Segmentation, study: Study, labels: Labels | None, path: Path
) -> list[Segment]:
    segments = segmentation.segments
    if named := [
        one for one in segments if name.casefold() in (one.name.casefold(), (one.identifier or "").casefold())
    ]:
        return named
    if labels is None and _is_slicer_segmentation(segmentation):
        raise InputError(f"{path} has no segment named {name}. Rename it, or give its value with --labels.")
    if labels is None and study.labels:
        known = {value for values in study.labels.values() for value in values}
        if unknown := [one.value for one in segments if one.value not in known]:
            raise InputError(
                f"{path} holds the label {unknown[0]}, which is none of the usual {sorted(known)}. "
                "Say what the values mean with --labels NAME=VALUE."
            )
    values = (labels or study.labels).get(name)
    if values is None and not name.startswith("label_"):
        raise InputError(f"The value of {name} in {path} is not known. Give it with --labels {name}=VALUE.")
    return [one for one in segments if one.value in (values or ())]


def _is_slicer_segmentation(segmentation: Segmentation) -> bool:
    return any(one.identifier for one in segmentation.segments)


def _require_lattice(segmentation: Segmentation, grid: Grid, path: Path) -> None:
    """Accept any storage order of the image's voxels, and the crops that Slicer saves."""
    theirs = segmentation.grid
    corners = grid.to_index(theirs.corners_lps_mm()) + 0.5
    sides = np.ptp(corners, axis=0)
    fits = np.abs(corners - np.rint(corners)).max() < ON_LATTICE_VOXELS and np.allclose(
        sorted(sides), sorted(theirs.shape), atol=ON_LATTICE_VOXELS
    )
    whole = np.allclose(
        [corners.min(axis=0), corners.max(axis=0)], [(0, 0, 0), grid.shape], atol=ON_LATTICE_VOXELS
    )
    if not (fits and (whole or _is_slicer_segmentation(segmentation))):
        raise InputError(
            f"{path} ({theirs.describe()}) does not fit its image ({grid.describe()}). "
            "Give labels that were drawn on that image."
        )


def _require_lv_in_myocardium(masks: Mapping[str, np.ndarray], path: Path) -> None:
    """Data sets number the ventricles either way round, and nothing else would notice."""
    muscle = ndimage.binary_dilation(masks["myocardium"])
    rims = {name: masks[name] & ~ndimage.binary_erosion(masks[name]) for name in ("lv", "rv")}
    if rims["lv"].any() and (rims["rv"] & muscle).sum() > 1.5 * (rims["lv"] & muscle).sum():
        raise InputError(
            f"In {path} the myocardium encloses the label taken for rv, not the one taken for lv. "
            "Give the values with --labels lv=VALUE myocardium=VALUE rv=VALUE."
        )
