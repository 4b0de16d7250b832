"""Which of a study's structures another tool's segmentation draws."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from itertools import permutations

import numpy as np

from SegmentationUncertaintyLib.core.catalogue import Structure
from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.options import Labels
from SegmentationUncertaintyLib.core.samples import Samples, StructureSamples
from SegmentationUncertaintyLib.io.labels import LabelMap, drawn_in, spelt_as
from SegmentationUncertaintyLib.io.outlines import (
    MaskSource,
    Outline,
    estimate_of,
    listed,
    overlap,
    source_name,
)

MOST_EXCHANGED_VALUES, CLEARLY_MORE_ALIKE = 5, 0.05


def structures_in(
    label_map: LabelMap, names: Sequence[str], labels: Labels | None, ours: Callable[[], Samples]
) -> tuple[dict[str, Outline], list[Flag]]:
    """Implausible anatomy is a finding here, and no reason to refuse a mask that says what it holds.

    `ours` gives our own samples, which are asked for only where the mask leaves its meaning open.
    """
    study = label_map.study
    if labels:
        labels = spelt_as(labels, known := (*study.structures, *names))
        if unknown := [name for name in labels if name not in known]:
            raise InputError(f"--labels names {unknown[0]}, but the structures are {listed(list(names))}.")
        return label_map.read(labels), []
    if named := label_map.by_name(study.described(names))[0]:
        return named, []
    present = [outline for outline in label_map.outlines if outline.mask.any()]
    if len(present) == 1 and label_map.background is None:
        return _by_overlap(present[0], label_map, ours())
    if label_map.is_named:
        return {}, []
    if not present:
        # A tool that finds nothing has an opinion too.
        return label_map.read(study.labels), []
    is_usual = not label_map.misfit(study.labels) and (
        not label_map.objection(study.labels) or _is_numbered_as_usual(label_map, ours())
    )
    (numbering,) = [study.labels] if is_usual else label_map.plausible([study.labels])
    drawn = drawn_in(numbering, label_map.values)
    # Within what is drawn, a structure that need not exist was looked for and not found.
    within = [
        name
        for name, values in numbering.items()
        if name in drawn or any(set(values) < set(numbering[outer]) for outer in drawn)
    ]
    return label_map.read({name: numbering[name] for name in within}), []


def kept_structures(
    known: Sequence[Structure], drawn: Collection[Collection[str]], sources: Iterable[MaskSource]
) -> tuple[list[Structure], list[Flag]]:
    """Return the structures that are `drawn` in every phase, and a note on the others."""
    if not (kept := [each for each in known if all(each.name in names for names in drawn)]):
        raise InputError(
            private(" or ".join(map(source_name, sources))),
            f" has none of the structures that these scans show ({listed([each.name for each in known])}). "
            "Name the segments so, or give their values with --labels NAME=VALUE.",
        )
    left_out = [each.label for each in known if each not in kept]
    message = f"Not drawn in the given segmentation, and so not measured: {listed(left_out)}."
    return kept, [Flag("not_drawn", message, Severity.NOTE)] * bool(left_out)


def _is_numbered_as_usual(label_map: LabelMap, samples: Samples) -> bool:
    """Say whether no exchange of its values would make the mask much more like our estimate."""
    usual = label_map.study.labels
    values = sorted({value for own in usual.values() for value in own})
    if not usual.keys() & samples.structures.keys() or len(values) > MOST_EXCHANGED_VALUES:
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
