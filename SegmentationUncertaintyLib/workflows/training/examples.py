"""Labelled cases as a network learns from them, prepared just as they are in use."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import SimpleITK as sitk

from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.declarations import Form
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.options import Labels
from SegmentationUncertaintyLib.core.progress import Progress
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.cases.case import Case, naming
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.methods.unet.description import ModelDescription
from SegmentationUncertaintyLib.methods.unet.stack import LabelledInput
from SegmentationUncertaintyLib.workflows.evaluation.references import References

MOST_CLASSES = 255


def softmax_classes(labels: Labels) -> dict[str, tuple[int, ...]]:
    """Give one class to each combination of structures that a label value belongs to."""
    values = dict.fromkeys(value for values in labels.values() for value in values)
    combinations = dict.fromkeys(tuple(name for name in labels if value in labels[name]) for value in values)
    ordered = sorted(combinations, key=len)
    if not 0 < len(ordered) <= MOST_CLASSES:
        raise InputError(f"A model takes 1 to {MOST_CLASSES} structures. Name them with --labels NAME=VALUE.")
    return {name: tuple(index + 1 for index, names in enumerate(ordered) if name in names) for name in labels}


def class_map(masks: Mapping[str, np.ndarray], structures: Mapping[str, Sequence[int]]) -> np.ndarray:
    """Paint each class where all its structures are, an inner structure's on top of its outer one's.

    `masks` are the structures that were drawn. Of classes that they cannot tell apart, one stands for all.
    """
    classes = np.zeros(next(iter(masks.values())).shape, np.uint8)
    indices = sorted({index for indices in structures.values() for index in indices})
    within = {tuple(name for name in masks if index in structures[name]): index for index in indices}
    for names in sorted(filter(None, within), key=len):
        classes[np.all([masks[name] for name in names], axis=0)] = within[names]
    return classes


def examples(
    study: Study,
    cases: Sequence[Case],
    description: ModelDescription,
    references: References,
    progress: Progress,
    *,
    is_continued: bool = False,
) -> Iterator[LabelledInput]:
    """Yield every case's stacks, and refuse at the end if a new model would never see a structure."""
    seen: set[str] = set()
    for done, case in enumerate(cases):
        progress(done / len(cases), f"Preparing case {done + 1} of {len(cases)}")
        with naming(case):
            for example in _stacks(study, case, description, references):
                found = set(np.flatnonzero(np.bincount(example.classes.ravel())).tolist())
                seen |= {
                    name for name, own in description.structures.items() if found & set(own)
                } - example.undrawn
                yield example
    for name in () if is_continued else description.structures:
        if name not in seen:
            raise InputError(f"No case has any {name}. Give its label value with --labels {name}=VALUE.")


def _stacks(
    study: Study, case: Case, description: ModelDescription, references: References
) -> list[LabelledInput]:
    undrawn: dict[Phase, frozenset[str]] = {}

    def classes(phase: Phase, drawn_on: Image, grid: Grid) -> np.ndarray:
        masks = references.masks(case, phase, list(description.structures), drawn_on.grid)
        undrawn[phase] = frozenset(description.structures.keys() - masks.keys())
        if not masks:
            return np.zeros(grid.shape, np.uint8)
        painted = Image(class_map(masks, description.structures), drawn_on.grid)
        return painted.resampled(grid, interpolator=sitk.sitkNearestNeighbor).voxels

    if case.inputs.keys() & study.inputs_of(Form.SEQUENCE):
        raise InputError("training needs the stacks that were labelled, not a whole sequence.")
    images = {name: read_image(path) for name, path in case.inputs.items()}
    pairs = list(study.training_stacks(images, description.inputs, classes))
    return [
        LabelledInput(case.patient, *pair, undrawn[phase])
        for pair, phase in zip(pairs, study.phases, strict=True)
    ]
