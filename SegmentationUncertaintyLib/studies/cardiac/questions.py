"""Where the samples split on whether a basal slice is ventricle or atrium."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from SegmentationUncertaintyLib.core.answers import Answer, Fork
from SegmentationUncertaintyLib.core.boxes import enclosing_box, placed
from SegmentationUncertaintyLib.core.catalogue import Phase, phase_label
from SegmentationUncertaintyLib.core.grid import Box, box_shape
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.quantities import Derived, Key
from SegmentationUncertaintyLib.core.questions import Question
from SegmentationUncertaintyLib.core.samples import StructureSamples
from SegmentationUncertaintyLib.studies.cardiac import STUDY
from SegmentationUncertaintyLib.studies.cardiac.contours import VENTRICLES, Contours, base_first

# The base is the first slice with this share of the widest. It and the one above it can be in question.
BASE_SHARE = 0.5
# The samples split if one has under half of what another has, and that is no mere speck.
SPLIT_SHARE = 0.5
LEAST_SHARE_OF_NEXT = 0.1
# A contour this much smaller than another shows only part of it.
WHOLE_SHARE = 0.75
PARTIAL_SHARE_OF_NEXT = 0.6
LEAST_CHANGE_POINTS = 2.0


def questions(prediction: Prediction) -> Iterator[Fork]:
    """Ask about each ventricle's most disputed slice of either phase, and about that slice in both phases."""
    heart = Contours(prediction)
    ventricles = [
        name
        for name in VENTRICLES
        if (name, "ed") in heart.masks and all(heart.slices_ml[name, phase].any() for phase in STUDY.phases)
    ]
    for name in ventricles:
        order = base_first(np.sum([heart.slices_ml[other, "ed"] for other in ventricles], axis=0))
        yield from _about_ventricle([_Base(heart, name, phase, order) for phase in STUDY.phases])


def _about_ventricle(bases: Sequence["_Base"]) -> list[Fork]:
    """A reader may leave a slice out of both phases, and then one answer alone would mislead."""
    forks = [
        fork for base in bases if (place := base.most_disputed()) is not None and (fork := base.fork(place))
    ]
    ids = {fork.question.slice: fork.question.id for fork in forks}
    asked = {(fork.question.phase, fork.question.slice) for fork in forks}
    for number in sorted({*ids, *(number for base in bases for number in base.answered | base.overturned)}):
        for base in (base for base in bases if (base.phase, number) not in asked):
            if fork := base.fork(base.order.tolist().index(number - 1)):
                is_taken = any(other.question.id == fork.question.id for other in forks)
                name = fork.question.id + f"-{number}" * is_taken
                forks.append(
                    replace(fork, question=replace(fork.question, id=name, goes_with=ids.get(number)))
                )
    return sorted(forks, key=lambda fork: (fork.question.slice, str(fork.question.phase)))


@dataclass(frozen=True, eq=False)
class _Base:
    """One ventricle in one phase. Slices are counted by their place in `order`, from base to apex."""

    heart: Contours
    name: str
    phase: Phase
    order: np.ndarray

    @cached_property
    def parts(self) -> dict[str, StructureSamples]:
        structures = self.heart.prediction.phases[self.phase].structures
        return {name: structures[name] for name in VENTRICLES[self.name] if name in structures}

    @cached_property
    def estimate_ml(self) -> np.ndarray:
        return self.heart.slices_ml[self.name, self.phase][self.order]

    @cached_property
    def samples_ml(self) -> np.ndarray:
        """Of shape (samples, places)."""
        part, axis = self.parts[self.name], self.heart.prediction.slice_axis
        slices = np.unravel_index(part.varying, part.certain.shape)[axis]
        certain = np.moveaxis(part.certain, axis, 0).sum(axis=(1, 2))
        counts = np.zeros((len(part.draws), len(self.order)))
        counts[:, part.box[axis]] = [
            certain + np.bincount(slices[drawn], minlength=len(certain)) for drawn in part.draws
        ]
        return counts[:, self.order] * self.heart.grid.voxel_ml

    @cached_property
    def box(self) -> Box:
        return enclosing_box([part.box for part in self.parts.values()])

    @cached_property
    def answered(self) -> set[int]:
        """The numbers of the slices that the user was asked about."""
        own = (
            edit
            for edit in self.heart.prediction.edits
            if (edit.structure, edit.phase) == (self.name, self.phase)
        )
        return {edit.asked_slice for edit in own if edit.asked_slice}

    @property
    def overturned(self) -> set[int]:
        """The checked basal slices that the user has mostly cleared or filled, as an answer would."""
        prediction, now_ml = self.heart.prediction, self.heart.slices_ml[self.name, self.phase]
        basal = self.order[: self.estimate_ml.argmax()] + 1
        return {
            number
            for checks in prediction.checks
            if checks.phase == self.phase and prediction.slice_axis == 0
            for number in np.intersect1d(checks.slices, basal).tolist()
            if min(both := (now_ml[number - 1], checks.profiles[self.name].volume_ml[number - 1]))
            < SPLIT_SHARE * max(both)
        }

    def _is_settled(self, place: int) -> bool:
        prediction, number = self.heart.prediction, self.order[place] + 1
        checked = [n for checks in prediction.checks if checks.phase == self.phase for n in checks.slices]
        return number in self.answered or (prediction.slice_axis == 0 and number in checked)

    def most_disputed(self) -> int | None:
        base = int(np.argmax(self.estimate_ml > BASE_SHARE * self.estimate_ml.max()))
        least_ml, most_ml = self.samples_ml.min(axis=0), self.samples_ml.max(axis=0)
        split = [
            place
            for place in range(max(base - 1, 0), min(base + 1, len(self.order) - 1))
            if not self._is_settled(place)
            and least_ml[place] < SPLIT_SHARE * most_ml[place]
            and most_ml[place] > LEAST_SHARE_OF_NEXT * self.estimate_ml[place + 1] > 0
        ]
        return max(split, key=lambda place: most_ml[place] - least_ml[place], default=None)

    def fork(self, place: int) -> Fork | None:
        """Return None if the answer is known, or would hardly matter."""
        if self._is_settled(place) or not self.estimate_ml[place + 1 : place + 2].any():
            return None
        answers = {True: self._answer([place], self._whole(place)), False: self._answer(range(place + 1), {})}
        with_it, without_it = (self._ejection_percent(answers[choice]) for choice in (True, False))
        if abs(with_it - without_it) < LEAST_CHANGE_POINTS:
            return None
        index, cavity = int(self.order[place]), answers[True].masks[self.name]
        centre = np.argwhere(cavity).mean(axis=0) + [side.start for side in self.box]
        sizes_ml = self.samples_ml[:, place]
        ventricle = STUDY.terms(self.name).label.lower()
        question = Question(
            id=f"{self.name}-{self.phase}",
            structure=self.name,
            phase=self.phase,
            slice=index + 1,
            text=f"At {phase_label(self.phase)}, is slice {index + 1} {ventricle}, and not atrium?",
            counted_share=float(self.estimate_ml[place] / (cavity.sum() * self.heart.grid.voxel_ml)),
            sample_share=float(np.mean(sizes_ml > sizes_ml.max() / 2)),
            position_lps_mm=tuple(self.heart.grid.to_lps_mm(centre).tolist()),
            quantity="ejection_fraction",
            label=f"{self.name.upper()}EF",
            unit="%",
            with_it=with_it,
            without_it=without_it,
        )
        return Fork(question, answers)

    def _whole(self, place: int) -> dict[str, np.ndarray]:
        """Return the contours of the estimate, of the fullest sample, or else of the next slice."""
        fullest = int(self.samples_ml[:, place].argmax())
        fullest_ml, axis = self.samples_ml[fullest, place], self.heart.prediction.slice_axis
        borrows = (
            fullest_ml < PARTIAL_SHARE_OF_NEXT * self.estimate_ml[place + 1]
            and self.estimate_ml[place] < WHOLE_SHARE * fullest_ml
        )
        is_estimate = borrows or self.estimate_ml[place] >= WHOLE_SHARE * fullest_ml
        row = self.order[place + borrows] - self.box[axis].start
        return {
            name: placed(part.estimate if is_estimate else part.mask(fullest), part.box, self.box).take(
                [row], axis
            )
            for name, part in self.parts.items()
        }

    def _answer(self, places: Sequence[int], planes: dict[str, np.ndarray]) -> Answer:
        """Give these slices the contours of `planes`, and none that is not among them."""
        axis = self.heart.prediction.slice_axis
        chosen = np.isin(np.r_[self.box[axis]], self.order[list(places)])
        chosen = np.expand_dims(chosen, tuple({0, 1, 2} - {axis}))
        blank = np.zeros(box_shape(self.box), bool)
        masks = {name: planes.get(name, blank) & chosen for name in self.parts}
        return Answer(self.name, self.phase, int(self.order[places[-1]]) + 1, self.box, chosen, masks)

    def _ejection_percent(self, answer: Answer) -> float:
        part = self.parts[self.name]
        change = (
            answer.masks[self.name].sum() - (placed(part.estimate, part.box, self.box) & answer.slices).sum()
        )
        volumes_ml = {phase: self.heart.slices_ml[self.name, phase].sum() for phase in STUDY.phases}
        volumes_ml[self.phase] += change * self.heart.grid.voxel_ml
        ejection = cast(Derived, STUDY.quantity(Key(self.name, None, "ejection_fraction")))
        return float(ejection.formula(volumes_ml["ed"], volumes_ml["es"]))
