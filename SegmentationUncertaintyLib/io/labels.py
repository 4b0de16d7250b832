"""What the values of a label map mean. Every command that reads one comes here.

A label map names nothing, and the same anatomy is 1, 2, 3 in one tool and 3, 2, 1 in another. So each reading
is shown to the study, which knows the anatomy.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, permutations, product

import numpy as np

from SegmentationUncertaintyLib.core.boxes import enclosing_box, placed, relative_box, widened
from SegmentationUncertaintyLib.core.catalogue import Structure, folded
from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.core.grid import Box, Grid, box_shape
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.options import Labels
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.outlines import Outline, listed


@dataclass(frozen=True)
class LabelMap:
    """A segmentation on its image's `grid`. `scan` gives the image of an input, if it is at hand."""

    name: str
    outlines: Sequence[Outline]
    grid: Grid
    study: Study
    scan: Callable[[str], Image | None] = lambda name: None

    @cached_property
    def is_named(self) -> bool:
        """Say whether its segments have names of their own, as in a .seg.nrrd.

        A label map whose table means nothing to the study is read by its values.
        """
        structures = [outline.structure for outline in self.outlines]
        if any(given.identifier or given.value is None for given in structures):
            return True
        if not self.study.structures:
            return any(given.name != f"label_{given.value}" for given in structures)
        known = {name for structure in self.study.structures for name in self._names_within(structure)}
        present = {folded(outline.structure.name) for outline in self.outlines if outline.mask.any()}
        # A tool for the whole body has many labels that are not the study's.
        is_numbering = len(structures) <= len({value for own in self.study.labels.values() for value in own})
        return bool(present & known) and (present <= known or not is_numbering)

    @cached_property
    def background(self) -> int | None:
        """The value other than 0 that fills the corners and most of the image, if any."""
        for outline in () if self.is_named else self.outlines:
            mask = outline.mask
            if mask.shape == self.grid.shape and mask[np.ix_(*[[0, -1]] * 3)].all() and 0.5 < mask.mean() < 1:
                return outline.structure.value
        return None

    @cached_property
    def values(self) -> set[int]:
        given = {outline.structure.value for outline in self.outlines if outline.mask.any()}
        return {value for value in given if value is not None and value != self.background}

    def read(self, labels: Labels, *, by_value: bool = False) -> dict[str, Outline]:
        """Return an outline for each name: the segments called so, or else those with its values.

        With `by_value`, a name that groups several values means those, whatever they are called.
        """
        found = {}
        for described, values in zip(self.study.described(labels), labels.values(), strict=True):
            numbered = [outline for outline in self.outlines if outline.structure.value in values]
            parts = numbered if len(values) > 1 and by_value else self.called(described.name) or numbered
            # A segment that is only renamed keeps its colour, its terminology and its value.
            own = parts[0].structure if len(parts) == 1 else described
            found[described.name] = united(replace(own, name=described.name, label=described.label), parts)
        return found

    def by_name(self, structures: Sequence[Structure]) -> tuple[dict[str, Outline], list[Outline]]:
        """Return the outline of each of `structures` that it names, and the segments that are left over."""
        tests: list[Callable[[Structure, Structure], bool]] = [
            lambda given, known: given.name == known.name,
            lambda given, known: folded(given.name) in (folded(known.name), folded(known.label)),
            # Last, because IDs such as Segment_1 recur in segmentations that have nothing in common.
            lambda given, known: given.identifier == known.segment_id,
        ]
        found: dict[str, Outline] = {}
        for is_same, known, outline in product(tests, structures, self.outlines if self.is_named else ()):
            if (
                known.name not in found
                and outline not in found.values()
                and is_same(outline.structure, known)
            ):
                found[known.name] = outline
        used = list(found.values())
        for known in structures:
            if known.name not in found and (parts := self.called(known.name)):
                found[known.name] = united(known, parts)
                used += parts
        return found, [outline for outline in self.outlines if outline not in used]

    def called(self, name: str) -> list[Outline]:
        """Return the segment of that name, or else those that other tools divide the structure into."""
        terms = self.study.terms(name)
        if not (found := self._among({name, terms.label})) and self._among(terms.other_names):
            return self._among(self._names_within(name))
        return found

    def _among(self, names: Collection[str]) -> list[Outline]:
        wanted = set(map(folded, names))
        return [
            outline
            for outline in (self.outlines if self.is_named else ())
            if wanted & {folded(outline.structure.name), folded(outline.structure.identifier or "")}
        ]

    def _names_within(self, name: str) -> set[str]:
        values = set(self.study.terms(name).values)
        return {
            folded(other)
            for inner, terms in self.study.structures.items()
            if inner == name or set(terms.values) < values
            for other in (inner, terms.label, *terms.other_names)
        }

    def stated(self, labels: Labels) -> dict[str, Outline]:
        """Read it as the user says, unless the anatomy rules that out."""
        labels = spelt_as(labels, self.study.structures)
        if objection := self.objection(labels, stated=True):
            raise InputError(
                "With these --labels, ", private(self.name), f" cannot be right: {objection}. Check them."
            )
        return self.read(labels, by_value=not self.study.structures)

    def plausible(self, usual: Sequence[Labels]) -> list[Labels]:
        """Return those of the `usual` numberings that the anatomy allows, or else the one that it shows.

        Raises
        ------
        InputError
            If there is no such numbering.
        """
        objections = [self.misfit(labels) or self.objection(labels) for labels in usual]
        if allowed := [labels for labels, objection in zip(usual, objections, strict=True) if not objection]:
            return allowed
        names = list(self.study.labels)
        if len(self.values) == len(names) and all(len(own) == 1 for own in self.study.labels.values()):
            orders = permutations([value] for value in self.values)
            every = (dict(zip(names, order, strict=True)) for order in orders)
            if len(shown := [labels for labels in every if not self.objection(labels)]) == 1:
                return list(shown)
        raise self.refusal(objections[0] or "")

    def objection(self, labels: Labels, *, stated: bool = False) -> str | None:
        """Ask the study why this reading cannot be right."""
        known = {name: labels[name] for name in self.study.structures if name in labels}
        found = self.read(known if stated else {name: known[name] for name in drawn_in(known, self.values)})
        if not (found := {name: outline for name, outline in found.items() if outline.mask.any()}):
            return None
        around = enclosing_box([outline.box for outline in found.values()])
        box = widened(around, self.grid.spacing_mm, self.grid)
        masks = {name: placed(outline.mask, outline.box, box) for name, outline in found.items()}
        return self.study.misreading(masks, self.grid.cropped(box), self.scan, stated=stated)

    def refusal(self, reason: str) -> InputError:
        example = " ".join(f"{name}=VALUE" for name in self.study.structures or ["NAME"])
        return InputError(
            "The labels of ",
            private(self.name),
            f" ({listed([str(value) for value in sorted(self.values)])}) cannot be read in the usual "
            f"way: {reason}. Say what they mean with --labels {example}, with commas between several "
            "values.",
        )

    def misfit(self, labels: Labels) -> str | None:
        """Say why these values cannot be in that numbering, whatever their shapes."""
        if self.background is not None:
            return f"the background seems to be {self.background}, not 0"
        unknown = self.values.difference(*labels.values())
        for first, second in combinations(sorted(self.values - unknown), 2) if self.study.structures else ():
            if all((first in own) == (second in own) for own in labels.values()):
                return f"{first} and {second} would be merged"
        # Beside all the known structures, a further label is a further structure.
        if unknown and self.study.structures and len(drawn_in(labels, self.values)) < len(labels):
            return f"no structure has the label {min(unknown)}"
        return None


def spelt_as(labels: Labels, names: Iterable[str]) -> Labels:
    """Give each label the spelling of the name that it stands for, if any."""
    known = {folded(name): name for name in names}
    return {known.get(folded(name), name): values for name, values in labels.items()}


def drawn_in(labels: Labels, values: Collection[int]) -> list[str]:
    """Return the structures that these label values show to be drawn.

    A structure with none but an inner one's values is not, unless it lies between two that are.
    """
    sets = {name: set(own) for name, own in labels.items()}
    direct = [
        name
        for name, own in sets.items()
        if own.difference(*(inner for inner in sets.values() if inner < own)).intersection(values)
    ]
    return [
        name
        for name, own in sets.items()
        if any(sets[inner] <= own for inner in direct) and any(own <= sets[outer] for outer in direct)
    ]


def united(structure: Structure, parts: Sequence[Outline]) -> Outline:
    if len(parts) == 1:
        return replace(parts[0], structure=structure)
    box: Box = enclosing_box([part.box for part in parts] or [(slice(0, 1),) * 3])
    if parts and all(part.probability is not None for part in parts):
        shares = [placed(part.probability, part.box, box) for part in parts if part.probability is not None]
        probability = np.minimum(np.sum(shares, axis=0), 1)
        return Outline(structure, box, probability >= 0.5, probability)
    mask = np.zeros(box_shape(box), bool)
    for part in parts:
        mask[relative_box(part.box, box)] |= part.mask
    return Outline(structure, box, mask)
