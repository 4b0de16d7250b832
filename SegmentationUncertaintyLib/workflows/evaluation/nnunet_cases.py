"""The labelled cases of nnUNet_raw, and which fold of a trained nnU-Net never saw each."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from SegmentationUncertaintyLib.core.catalogue import folded
from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.core.options import Labels, Options
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.cases.case import Case
from SegmentationUncertaintyLib.io.cases.layouts import entries_of
from SegmentationUncertaintyLib.io.images.segmentation_sources import read_segmentation
from SegmentationUncertaintyLib.io.label_tables import NNUNET_TABLE, stem_of
from SegmentationUncertaintyLib.methods.nnunet.folder import (
    SPLITS_FILE,
    TrainedFolder,
    read_dataset,
    read_trained,
)
from SegmentationUncertaintyLib.methods.nnunet.matching import channel_inputs, structure_labels
from SegmentationUncertaintyLib.workflows.evaluation.patients import renamed

IMAGES, LABELS = "imagesTr", "labelsTr"
_PHASE_SUFFIX = re.compile(r"[_-]?(frame\d+|ed|es)$|[_-]\d+$", re.IGNORECASE)


def is_raw(source: Path) -> bool:
    return (source / NNUNET_TABLE).is_file() and (source / LABELS).is_dir()


def raw_cases(study: Study, source: Path) -> Iterator[Case]:
    """The phases of a study are cases whose names differ only at the end. The larger comes first."""
    dataset, phases = read_dataset(source), list(study.phases)
    if "ignore" in dataset.plain["labels"]:
        raise InputError(source, " is only partly labelled, so it has no true volumes. Give other cases.")
    references = defaultdict(list)
    for path in entries_of(source.absolute() / LABELS):
        if (stem := stem_of(path)) != path.name:
            references[_PHASE_SUFFIX.sub("", stem) if len(phases) > 1 else stem].append(path)
    for name, paths in references.items():
        if len(paths) != len(phases):
            raise InputError(
                source,
                f" has {len(paths)} labelled scans of ",
                private(name),
                f", and {study.name} needs {len(phases)}, named such as NAME_ed and NAME_es. List the cases "
                "in a table.",
            )
        if len(phases) > 1:
            paths.sort(key=lambda path: -sum(_voxel_counts(path).values()))
            inputs = {str(phase): _image_of(path, 0) for phase, path in zip(phases, paths, strict=True)}
        else:
            roles = channel_inputs(study, dataset, study.network_inputs or list(study.inputs)[:1])
            inputs = {role: _image_of(paths[0], channel) for channel, role in enumerate(roles)}
        yield Case(name, inputs, dict(zip(phases, paths, strict=True)))


def blind_cases(model: TrainedFolder, cases: Sequence[Case], source: Path) -> list[Case]:
    """Leave out the patients whom every fold saw, and give the others who trained it their names there.

    A case is known by its name, or under any other by the size of each label of its reference.
    """
    if is_raw(source) and not model.training_cases:
        raise InputError(
            model.path,
            f" does not say which fold held out each case. Copy {SPLITS_FILE} into it from "
            "nnUNet_preprocessed, or give patients that it was not trained on.",
        )
    known = {case.name for case in model.training_cases}
    by_counts = {case.voxel_counts: case.name for case in model.training_cases if any(case.voxel_counts)}
    names: dict[str, set[str]] = defaultdict(set)
    for case in cases:
        for path in case.references.values():
            counts = _voxel_counts(path) if by_counts else {}
            sizes = (sum(counts.get(value, 0) for value in label.values) for label in model.dataset.labels)
            names[case.patient] |= known & {case.name, stem_of(path)} or known & {
                by_counts.get(tuple(sorted(sizes)))
            }
    return [
        renamed(case, min(names[case.patient], default=None), known)
        for case in cases
        if model.folds_blind_to(names[case.patient])
    ]


def with_model_labels(
    study: Study, source: Path, stated: Labels | None, options: Options
) -> tuple[Labels | None, Options]:
    """Return the numbering of the references, and options with the network's.

    References that nothing else can explain are numbered as the network, and the other way round.
    """
    dataset = read_trained(Path(str(options.model))).dataset
    if not stated:
        is_explained = study.structures and not is_raw(source)
        numbered = read_dataset(source) if is_raw(source) else dataset
        stated = None if is_explained else structure_labels(study, numbered, None)
    if not stated:
        return None, options
    try:
        own = {folded(name): values for name, values in structure_labels(study, dataset, None).items()}
    except InputError:
        own = {}
    return stated, replace(options, labels={name: own.get(folded(name), stated[name]) for name in stated})


def _image_of(reference: Path, channel: int) -> Path:
    stem = stem_of(reference)
    return reference.parent.with_name(IMAGES) / f"{stem}_{channel:04}{reference.name.removeprefix(stem)}"


def _voxel_counts(reference: Path) -> dict[int | None, int]:
    segments = read_segmentation(reference, named=False).segments
    return {segment.value: int(np.count_nonzero(segment.mask)) for segment in segments}
