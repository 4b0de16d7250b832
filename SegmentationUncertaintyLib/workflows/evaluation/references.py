"""Labelled cases, and their reference segmentations by structure."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from SegmentationUncertaintyLib.core.boxes import placed
from SegmentationUncertaintyLib.core.catalogue import Phase, Structure, folded
from SegmentationUncertaintyLib.core.declarations import Form
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.options import Labels, check_labels
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.cases.case import Case, naming
from SegmentationUncertaintyLib.io.cases.finder import find_cases
from SegmentationUncertaintyLib.io.cases.roles import reference_role
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.io.images.segmentation import Segmentation
from SegmentationUncertaintyLib.io.images.segmentation_sources import read_segmentation
from SegmentationUncertaintyLib.io.input_files import input_of
from SegmentationUncertaintyLib.io.labels import LabelMap, drawn_in
from SegmentationUncertaintyLib.io.outlines import listed, read_outlines
from SegmentationUncertaintyLib.workflows.evaluation.nnunet_cases import is_raw, raw_cases
from SegmentationUncertaintyLib.workflows.evaluation.reported import has_numbers

ON_LATTICE_VOXELS = 0.1


def listed_cases(study: Study, source: Path) -> list[Case]:
    return list(raw_cases(study, source)) if is_raw(source) else find_cases(study, source)


def labelled_cases(
    study: Study, cases: list[Case], *, for_network: bool, or_numbers: bool = False, pooled: bool = False
) -> list[Case]:
    """Refuse if any case cannot be used: leaving some out would bias what is measured."""
    # Unless several are `pooled`, a mask is there to be judged, and must not stand in for our own estimate.
    dropped = () if pooled else study.judged_inputs
    cases = [
        replace(
            case, inputs={role: path for role, path in case.inputs.items() if input_of(role) not in dropped}
        )
        for case in cases
    ]
    if for_network:
        cases = [_segmentation_as_reference(study, case) for case in cases]
    if or_numbers and any(has_numbers(study, case) for case in cases):
        # An empty cell means unknown, and so does a row of them.
        cases = [case for case in cases if case.references or has_numbers(study, case)]
    for case in cases:
        with naming(case):
            if case.problem:
                raise InputError(case.problem)
            if or_numbers and not case.references and has_numbers(study, case):
                continue
            if missing := [phase for phase in study.phases if phase not in case.references]:
                name = reference_role(missing[0])
                numbers = f", or numbers in one such as {next(iter(study.reported), '<structure>_ml')}"
                raise InputError(
                    f"it has no reference. Add a file or a column named {name}{numbers * or_numbers}."
                )
    return cases


def _segmentation_as_reference(study: Study, case: Case) -> Case:
    """A network needs no segmentation as its input, so one that is given can only be what it should draw."""
    inputs = {role: path for role, path in case.inputs.items() if role == input_of(role)}
    masks = [inputs.pop(name) for name in study.inputs_of(Form.SEGMENTATION) if name in inputs]
    return replace(
        case, inputs=inputs, references=case.references or dict(zip(study.phases, masks, strict=False))
    )


class References:
    """What was drawn in a set of cases. `calibrate`, `evaluate` and `train` use only what `masks` returns.

    Making it reads every reference once, so that a numbering which the anatomy contradicts is refused before
    any long work begins.
    """

    def __init__(self, study: Study, cases: Sequence[Case], labels: Labels | None) -> None:
        check_labels(labels)
        self._study, self.stated = study, labels or {}
        self._numberings: dict[Path, Labels] = {}
        self._drawn = {folded(name) for name in self.stated}
        for case in cases:
            with naming(case):
                for path in case.references.values():
                    self._numberings[path] = self._numbering(path, case)

    @property
    def labels(self) -> Labels:
        """The structures that were stated, or else those of the study that some case draws."""
        drawn = {name: values for name, values in self._study.labels.items() if folded(name) in self._drawn}
        return self.stated or drawn

    def name_for(self, structure: Structure) -> str:
        """A tool's table names its labels, while the references may have only their values."""
        number = f"label_{structure.value}"
        is_numbered = folded(structure.name) not in self._drawn and folded(number) in self._drawn
        return number if is_numbered and not structure.identifier else structure.name

    def masks(self, case: Case, phase: Phase, structures: Sequence[str], grid: Grid) -> dict[str, np.ndarray]:
        """Return on `grid` those of `structures` that were drawn. The others are unknown, not 0 mL.

        An empty mask is a true 0: the structure need not exist, and it has an empty segment here, or is
        named in `labels`, or is drawn in another of the label maps.
        """
        self._require_known(structures)
        path = case.references[phase]
        segmentation = read_segmentation(path, named=not self.stated)
        _require_lattice(segmentation, grid, path)
        label_map = LabelMap(str(path), read_outlines(segmentation, grid)[0], grid, self._study)
        numbering = {folded(name): values for name, values in self._numberings[path].items()}
        is_all_named = label_map.is_named and not self.stated
        drawn = {
            name: numbering.get(folded(name), ())
            for name in structures
            if (label_map.called(name) if is_all_named else folded(name) in self._drawn)
        }
        whole = tuple(slice(0, size) for size in grid.shape)
        return {
            name: placed(outline.mask, outline.box, whole)
            for name, outline in label_map.read(drawn).items()
            if outline.mask.any() or not self._study.terms(name).always_exists
        }

    def _numbering(self, path: Path, case: Case) -> Labels:
        def scan(name: str) -> Image | None:
            return read_image(case.inputs[name]) if name in case.inputs else None

        study, segmentation = self._study, read_segmentation(path, named=not self.stated)
        outlines, _ = read_outlines(segmentation, segmentation.grid)
        label_map = LabelMap(str(path), outlines, segmentation.grid, study, scan)
        if self.stated:
            label_map.stated(self.stated)
            return self.stated
        if label_map.is_named:
            known = label_map.stated({name: () for name in study.structures if label_map.called(name)})
            given = (name for part in outlines for name in (part.structure.name, part.structure.segment_id))
            self._drawn |= {folded(name) for name in (*known, *given)}
            return {}
        own = {f"label_{value}": (value,) for value in label_map.values}
        (numbering,) = label_map.plausible([study.labels or own])
        if unknown := label_map.values.difference(*numbering.values()):
            raise label_map.refusal(f"no structure has the label {min(unknown)}")
        self._drawn |= {folded(name) for name in drawn_in(numbering, label_map.values)}
        return numbering

    def _require_known(self, structures: Sequence[str]) -> None:
        known = {folded(name) for name in (*structures, *self._study.structures)}
        if self._study.structures and (
            unknown := [name for name in self.stated if folded(name) not in known]
        ):
            raise InputError(
                f"--labels names {unknown[0]}, but the structures are {listed(list(structures))}."
            )
        if self._drawn.isdisjoint(map(folded, structures)):
            raise InputError(
                f"No reference has any of {listed(list(structures))}. Name the segments so, or give their "
                "values with --labels NAME=VALUE."
            )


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
    if not (fits and (whole or any(segment.identifier for segment in segmentation.segments))):
        raise InputError(
            f"{path} ({theirs.describe()}) does not fit its image ({grid.describe()}). "
            "Give labels that were drawn on that image."
        )
