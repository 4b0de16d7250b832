"""A second opinion: another tool's segmentation stays the estimate, and our samples judge it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from itertools import permutations

import numpy as np

from SegmentationUncertaintyLib.core.boxes import enclosing_box, moved, placed
from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.options import Labels
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.samples import Samples, StructureSamples
from SegmentationUncertaintyLib.io.labels import LabelMap, drawn_in, spelt_as
from SegmentationUncertaintyLib.io.outlines import (
    MaskSource,
    Outline,
    estimate_of,
    listed,
    overlap,
    read_outlines,
    source_name,
)

MOST_EXCHANGED_VALUES, CLEARLY_MORE_ALIKE = 5, 0.05


def with_given_masks(
    ours: Prediction, masks: Mapping[Phase, MaskSource], labels: Labels | None
) -> Prediction:
    """Put the given masks in place of our estimates. Structures that they do not draw are left out."""
    drawn, flags = {}, list(ours.flags)
    for phase, samples in ours.phases.items():
        outlines, grid_flags = read_outlines(masks[phase], samples.grid, labels)
        label_map = LabelMap(
            source_name(masks[phase]), outlines, samples.grid, ours.study, ours.backdrops[phase].get
        )
        drawn[phase], notes = _structures(label_map, samples, labels)
        flags += [*grid_flags, *notes]
    kept = [known for known in ours.structures if all(known.name in found for found in drawn.values())]
    if not kept:
        names = listed([known.name for known in ours.structures])
        raise InputError(
            private(" or ".join(map(source_name, masks.values()))),
            f" has none of the structures that these scans show ({names}). Name the segments so, or "
            "give their values with --labels NAME=VALUE.",
        )
    if left_out := [known.label for known in ours.structures if known not in kept]:
        message = f"Not drawn in the given segmentation, and so not measured: {listed(left_out)}."
        flags.append(Flag("not_drawn", message, Severity.NOTE))
    if curve := ours.curve:
        message = (
            f"The given segmentations are taken to be of frames {curve.ed_frame} and {curve.es_frame}, "
            "counted from 0. If they are of others, name those frames."
        )
        flags.append(Flag("frames_of_masks", message, Severity.NOTE))
    phases = {
        phase: replace(
            samples,
            structures={
                known.name: _with_estimate(samples.structures[known.name], drawn[phase][known.name])
                for known in kept
            },
            own_volumes_ml={
                known.name: float(samples.structures[known.name].estimate.sum() * samples.grid.voxel_ml)
                for known in kept
            },
        )
        for phase, samples in ours.phases.items()
    }
    message = "The contours are the given ones. Our own samples judge them, and give the bounds."
    flags.append(Flag("second_opinion", message, Severity.NOTE))
    return replace(ours, structures=kept, phases=phases, flags=flags)


def _structures(
    label_map: LabelMap, samples: Samples, labels: Labels | None
) -> tuple[dict[str, Outline], list[Flag]]:
    """Implausible anatomy is a finding here, and no reason to refuse a mask that says what it holds."""
    study = label_map.study
    if labels:
        labels = spelt_as(labels, known := (*study.structures, *samples.structures))
        if unknown := [name for name in labels if name not in known]:
            names = listed(list(samples.structures))
            raise InputError(f"--labels names {unknown[0]}, but the structures are {names}.")
        return label_map.read(labels), []
    if named := label_map.by_name(study.described(samples.structures))[0]:
        return named, []
    present = [outline for outline in label_map.outlines if outline.mask.any()]
    if len(present) == 1 and label_map.background is None:
        return _by_overlap(present[0], label_map, samples)
    if label_map.is_named:
        return {}, []
    if not present:
        # A tool that finds nothing has an opinion too.
        return label_map.read(study.labels), []
    (numbering,) = (
        [study.labels] if _is_numbered_as_usual(label_map, samples) else label_map.plausible([study.labels])
    )
    drawn = drawn_in(numbering, label_map.values)
    # Within what is drawn, a structure that need not exist was looked for and not found.
    within = [
        name
        for name, values in numbering.items()
        if name in drawn or any(set(values) < set(numbering[outer]) for outer in drawn)
    ]
    return label_map.read({name: numbering[name] for name in within}), []


def _is_numbered_as_usual(label_map: LabelMap, samples: Samples) -> bool:
    """Say whether no exchange of its values would make the mask much more like our estimate."""
    usual = label_map.study.labels
    values = sorted({value for own in usual.values() for value in own})
    if (
        label_map.misfit(usual)
        or not usual.keys() & samples.structures.keys()
        or len(values) > MOST_EXCHANGED_VALUES
    ):
        return False

    names = [name for name in usual if name in samples.structures]

    @cache
    def dice(name: str, own: frozenset[int]) -> float:
        return _likeness(label_map.read({name: list(own)})[name], samples.structures[name])

    likeness = [
        np.mean(
            [dice(name, frozenset(order[values.index(value)] for value in usual[name])) for name in names]
        )
        for order in permutations(values)
    ]
    return bool(likeness[0] > 0 and max(likeness) - likeness[0] < CLEARLY_MORE_ALIKE)


def _likeness(outline: Outline, part: StructureSamples) -> float:
    """Two empty masks say nothing of what a label means."""
    return overlap(outline, estimate_of(part)) if outline.mask.any() else 0.0


def _by_overlap(
    outline: Outline, label_map: LabelMap, samples: Samples
) -> tuple[dict[str, Outline], list[Flag]]:
    """A mask of one structure rarely says which, so it is the one that it is most like, or else the first."""
    dice = {name: _likeness(outline, part) for name, part in samples.structures.items()}
    name = max(dice, key=dice.__getitem__)
    message = (
        f"The given segment does not say what it is, and is taken for the "
        f"{label_map.study.terms(name).label.lower()}. If it is another structure, name it."
    )
    return {name: outline}, [Flag("structure_guessed", message, Severity.NOTE, name)]


def _with_estimate(part: StructureSamples, outline: Outline) -> StructureSamples:
    box = enclosing_box([part.box, *[outline.box] * bool(outline.mask.any())])
    probability, certain = (placed(voxels, part.box, box) for voxels in (part.probability, part.certain))
    estimate: np.ndarray = placed(outline.mask, outline.box, box)
    return StructureSamples(
        box, estimate, probability, certain, moved(part.varying, part.box, box), part.draws
    )
