"""Which structure, and which phase, each segment of an edited file stands for."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from SegmentationUncertaintyLib.core.boxes import placed
from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.options import Labels
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.io.labels import LabelMap, spelt_as, united
from SegmentationUncertaintyLib.io.outlines import (
    MaskSource,
    Outline,
    estimate_of,
    listed,
    overlap,
    shared_voxels,
    source_name,
)

CLEARLY_CLOSER = 0.7
# A reading this near to every structure of the result is its own segmentation, touched up.
FAMILIAR_DICE = 0.8
# A label this near to a structure that a reading would empty may well stand for it.
SUSPECT_DICE = 0.3


def matched(
    label_map: LabelMap, prediction: Prediction, phase: Phase, labels: Labels | None
) -> dict[str, Outline]:
    """Return the outlines by the name of their structure. One that is new to the result keeps its own."""
    if labels:
        stated = label_map.stated(spelt_as(labels, (part.name for part in prediction.structures)))
        return _with_the_rest(stated, prediction, phase)
    if not label_map.is_named:
        return _from_labels(label_map, prediction, phase)
    found, others = label_map.by_name(prediction.structures)
    return found | {new.structure.name: new for new in others}


def phase_of(label_map: LabelMap, prediction: Prediction, labels: Labels | None) -> Phase:
    """Return the phase that a file's name gives, or else the one whose segmentation it is clearly near."""
    phases = list(prediction.phases)
    words = re.findall("[a-z]+", Path(label_map.name).name.lower())
    if len(named := [phase for phase in phases if phase in words] or phases) == 1:
        return named[0]
    changes = {
        phase: _changed(matched(label_map, prediction, phase, labels), prediction.phases[phase])
        for phase in phases
    }
    nearest, other, *_ = sorted(phases, key=changes.__getitem__)
    if changes[nearest] >= CLEARLY_CLOSER * changes[other]:
        options = " or as ".join(f"--{phase}" for phase in phases)
        raise InputError(f"{label_map.name} could be of either phase. Give it as {options}.")
    return nearest


def require_match(source: MaskSource, found: Mapping[str, Outline], prediction: Prediction) -> None:
    names = [known.name for known in prediction.structures]
    if not found.keys() & names:
        raise InputError(
            f"{source_name(source)} has none of the result's segments. Name them {listed(names)}, or edit "
            "the result's own segmentation."
        )


def _from_labels(label_map: LabelMap, prediction: Prediction, phase: Phase) -> dict[str, Outline]:
    """Of the plausible numberings take the one that changes least: the data sets', the user's or Slicer's."""
    samples, study, structures = prediction.phases[phase], prediction.study, prediction.structures
    own = {known.name: known.value or place for place, known in enumerate(structures, 1)}
    in_order = {known.name: place for place, known in enumerate(structures, 1)}
    usual = [_with_enclosed(values, prediction, samples) for values in (own, in_order)]
    if own.keys() & study.labels.keys():
        usual.append(dict(study.labels))

    def reading(numbering: Labels) -> dict[str, Outline]:
        others = label_map.values.difference(*numbering.values())
        found = label_map.read({name: values for name, values in numbering.items() if name in own})
        found |= {new.structure.name: new for new in label_map.outlines if new.structure.value in others}
        return {name: outline for name, outline in found.items() if outline.mask.any()}

    def least_changing(numberings: Sequence[Labels]) -> Labels:
        return min(numberings, key=lambda numbering: _changed(reading(numbering), samples))

    found = reading(nearest := least_changing(usual))
    present = {name: estimate_of(part) for name, part in samples.structures.items() if part.estimate.any()}
    is_familiar = all(
        name in found and overlap(found[name], part) >= FAMILIAR_DICE for name, part in present.items()
    )
    if not (present and is_familiar) or label_map.misfit(nearest):
        found = reading(least_changing(label_map.plausible(usual)))
    for name in study.structures.keys() & present.keys() - found.keys():
        is_suspect = any(overlap(outline, present[name]) > SUSPECT_DICE for outline in label_map.outlines)
        if is_suspect or study.terms(name).always_exists:
            raise label_map.refusal(f"that would leave no {study.terms(name).label.lower()}")
    # A label map cannot hold an empty segment, so one without any label erases all.
    return found or label_map.read(dict.fromkeys(own, ()))


def _with_enclosed(values: Mapping[str, int], prediction: Prediction, samples: Samples) -> Labels:
    """Add to each structure's value those of the later structures that lie within it, and so cover it."""

    def encloses(outer: str, inner: str) -> bool:
        if {outer, inner} <= (known := prediction.study.labels).keys():
            return set(known[inner]) < set(known[outer])
        around, part = samples.structures[outer], samples.structures[inner]
        return bool(
            part.estimate.any() and placed(around.estimate, around.box, part.box).all(where=part.estimate)
        )

    names = list(samples.structures)
    return {
        name: (values[name], *(values[other] for other in names[place + 1 :] if encloses(name, other)))
        for place, name in enumerate(names)
    }


def _with_the_rest(drawn: Mapping[str, Outline], prediction: Prediction, phase: Phase) -> dict[str, Outline]:
    """Keep the structures that `--labels` leaves out, yielding to the drawn ones only where they must."""
    found, values = dict(drawn), {name: set(values) for name, values in prediction.study.labels.items()}
    for known in prediction.structures:
        if known.name not in drawn:
            part = prediction.phases[phase].structures[known.name]
            related = {name: drawn[name] for name in drawn if {name, known.name} <= values.keys()}
            inner = [outline for name, outline in related.items() if values[name] < values[known.name]]
            kept = united(known, [Outline(known, part.box, part.estimate.copy()), *inner])
            for name, outline in related.items():
                if outline not in inner:
                    shared = placed(outline.mask, outline.box, kept.box)
                    kept.mask[~shared if values[known.name] < values[name] else shared] = False
            found[known.name] = kept
    return found


def _changed(found: Mapping[str, Outline], samples: Samples) -> int:
    """Count the voxels in which the outlines differ from the estimates."""
    count = sum(np.count_nonzero(part.estimate) for part in samples.structures.values())
    for name, outline in found.items():
        part = samples.structures.get(name)
        count += np.count_nonzero(outline.mask) - (
            2 * shared_voxels(outline, estimate_of(part)) if part else 0
        )
    return int(count)
