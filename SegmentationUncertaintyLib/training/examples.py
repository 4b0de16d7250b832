"""Labelled cases as a network learns from them, prepared just as they are in use."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import SimpleITK as sitk

from SegmentationUncertaintyLib.cases.case import Case
from SegmentationUncertaintyLib.catalogue import Phase
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.evaluation.references import References, naming
from SegmentationUncertaintyLib.images.files import read_image
from SegmentationUncertaintyLib.images.grid import Grid
from SegmentationUncertaintyLib.images.image import Image
from SegmentationUncertaintyLib.options import Labels
from SegmentationUncertaintyLib.progress import Progress
from SegmentationUncertaintyLib.study import Form, Study
from SegmentationUncertaintyLib.unet.description import ModelDescription
from SegmentationUncertaintyLib.unet.stack import LabelledStack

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
    """Paint the classes in ascending order, so that an inner structure's lies on top of its outer one's."""
    classes = np.zeros(next(iter(masks.values())).shape, np.uint8)
    for index in sorted({index for indices in structures.values() for index in indices}):
        classes[np.all([masks[name] for name in structures if index in structures[name]], axis=0)] = index
    return classes


def examples(
    study: Study,
    cases: Sequence[Case],
    description: ModelDescription,
    labels: Labels | None,
    progress: Progress,
) -> Iterator[LabelledStack]:
    """Yield every case's stacks, and refuse at the end if a structure occurred in none."""
    seen: set[int] = set()
    references = References(study, cases, labels)
    for done, case in enumerate(cases):
        progress(done / len(cases), f"Preparing case {done + 1} of {len(cases)}")
        with naming(case):
            for example in _stacks(study, case, description, references):
                seen.update(np.flatnonzero(np.bincount(example.classes.ravel())).tolist())
                yield example
    for name, classes in description.structures.items():
        if seen.isdisjoint(classes):
            raise InputError(f"No case has any {name}. Give its label value with --labels {name}=VALUE.")


def _stacks(
    study: Study, case: Case, description: ModelDescription, references: References
) -> list[LabelledStack]:
    def classes(phase: Phase, drawn_on: Image, grid: Grid) -> np.ndarray:
        masks = references.masks(case, phase, list(description.structures), drawn_on.grid)
        if undrawn := [name for name in description.structures if name not in masks]:
            raise InputError(
                f"nobody drew its {undrawn[0]}. Name the structures that were drawn with --labels."
            )
        painted = Image(class_map(masks, description.structures), drawn_on.grid)
        return painted.resampled(grid, interpolator=sitk.sitkNearestNeighbor).voxels

    if case.inputs.keys() & study.inputs_of(Form.SEQUENCE):
        raise InputError("training needs the stacks that were labelled, not a whole sequence.")
    images = {name: read_image(path) for name, path in case.inputs.items()}
    pairs = study.training_stacks(images, description.inputs, classes)
    return [LabelledStack(case.patient, *pair) for pair in pairs]
