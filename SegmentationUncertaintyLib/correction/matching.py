"""Which structure, and which phase, each segment of an edited file stands for."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from SegmentationUncertaintyLib.catalogue import Phase, Structure
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.images.boxes import enclosing_box, placed, relative_box
from SegmentationUncertaintyLib.images.grid import box_shape
from SegmentationUncertaintyLib.outlines import MaskSource, Outline, listed, source_name
from SegmentationUncertaintyLib.results.prediction import Prediction
from SegmentationUncertaintyLib.samples import Samples

CLEARLY_CLOSER = 0.7


def matched(outlines: Sequence[Outline], sampled: Prediction, phase: Phase) -> dict[str, Outline]:
    """Return the outlines by the name of their structure. One that is new to the result keeps its own."""
    if all(_is_bare_label(one.structure) for one in outlines):
        return _from_labels(outlines, sampled, phase)
    found: dict[str, Outline] = {}
    # Names come first: IDs such as Segment_1 recur in segmentations that have nothing in common.
    for is_same in (_same_name, _similar_name, _same_id):
        for known in sampled.structures:
            free = (one for one in outlines if one not in found.values() and is_same(one.structure, known))
            if known.name not in found and (outline := next(free, None)):
                found[known.name] = outline
    return found | {one.structure.name: one for one in outlines if one not in found.values()}


def phase_of(source: MaskSource, outlines: Sequence[Outline], sampled: Prediction) -> Phase:
    """Return the phase that a file's name gives, or else the one whose segmentation it is clearly near."""
    phases = list(sampled.phases)
    words = re.findall("[a-z]+", Path(source_name(source)).name.lower())
    if len(named := [phase for phase in phases if phase in words] or phases) == 1:
        return named[0]
    changes = {phase: _changed(matched(outlines, sampled, phase), sampled.phases[phase]) for phase in phases}
    nearest, other = sorted(phases, key=changes.__getitem__)
    if changes[nearest] >= CLEARLY_CLOSER * changes[other]:
        raise InputError(f"{source_name(source)} could be of either phase. Give it as --ed or as --es.")
    return nearest


def require_match(source: MaskSource, found: Mapping[str, Outline], sampled: Prediction) -> None:
    names = [one.name for one in sampled.structures]
    if not found.keys() & names:
        raise InputError(
            f"{source_name(source)} has none of the result's segments. Name them {listed(names)}, or edit "
            "the result's own segmentation."
        )


def _same_name(given: Structure, known: Structure) -> bool:
    return given.name == known.name


def _similar_name(given: Structure, known: Structure) -> bool:
    return _folded(given.name) in (_folded(known.name), _folded(known.label))


def _same_id(given: Structure, known: Structure) -> bool:
    return given.identifier == known.segment_id


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.casefold())


def _is_bare_label(given: Structure) -> bool:
    return given.identifier is None and given.name == f"label_{given.value}"


def _from_labels(outlines: Sequence[Outline], sampled: Prediction, phase: Phase) -> dict[str, Outline]:
    """A label map names nothing, and the same heart is 1, 2, 3 in one tool and 3, 2, 1 in another.

    So take the numbering that changes least: the data sets' own, the user's, or that of Slicer's export.
    """
    samples, structures = sampled.phases[phase], sampled.structures
    own = {one.name: one.value or place for place, one in enumerate(structures, 1)}
    in_order = {one.name: place for place, one in enumerate(structures, 1)}
    numberings = [_with_enclosed(values, samples) for values in (own, in_order)]
    if public := sampled.study.labels:
        numberings.append({one.name: public.get(one.name, ()) for one in structures})
    candidates = []
    for numbering in numberings:
        found = {
            known.name: _united(
                known, [one for one in outlines if one.structure.value in numbering[known.name]]
            )
            for known in structures
        }
        used = {value for values in numbering.values() for value in values}
        candidates.append(
            {one.structure.name: one for one in outlines if one.structure.value not in used} | found
        )
    return min(candidates, key=lambda found: _changed(found, samples))


def _with_enclosed(values: Mapping[str, int], samples: Samples) -> dict[str, tuple[int, ...]]:
    """Add to each structure's value those of the later structures that lie within it, and so cover it."""
    numbering = {}
    structures = list(samples.structures.items())
    for place, (name, outer) in enumerate(structures):
        enclosed = [
            values[other]
            for other, inner in structures[place + 1 :]
            if inner.estimate.any() and placed(outer.estimate, outer.box, inner.box).all(where=inner.estimate)
        ]
        numbering[name] = (values[name], *enclosed)
    return numbering


def _united(structure: Structure, parts: Sequence[Outline]) -> Outline:
    box = enclosing_box([one.box for one in parts] or [(slice(0, 1),) * 3])
    mask = np.zeros(box_shape(box), bool)
    for one in parts:
        mask[relative_box(one.box, box)] |= one.mask
    return Outline(structure, box, mask)


def _changed(found: Mapping[str, Outline], samples: Samples) -> int:
    """Count the voxels in which the outlines differ from the estimates."""
    count = 0
    for name, outline in found.items():
        count += int(np.count_nonzero(outline.mask))
        if one := samples.structures.get(name):
            shared = one.estimate & placed(outline.mask, outline.box, one.box)
            count += int(np.count_nonzero(one.estimate) - 2 * np.count_nonzero(shared))
    return count
