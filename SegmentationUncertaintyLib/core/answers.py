"""The two segmentations between which a question decides."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.grid import Box
from SegmentationUncertaintyLib.core.questions import ANSWERS, Question


@dataclass(frozen=True, eq=False)
class Answer:
    """Within `settled`, each structure of `masks` is just that mask. All cover `box`."""

    phase: Phase
    box: Box
    settled: np.ndarray
    masks: dict[str, np.ndarray]

    def strokes(self, name: str) -> list[tuple[Box, np.ndarray, bool]]:
        """Return what to paint (True) or erase (False) in a structure. The others give way to `masks`."""
        if name in self.masks:
            return [(self.box, self.settled, False), (self.box, self.masks[name], True)]
        return [(self.box, mask, False) for mask in self.masks.values()]


@dataclass(frozen=True, eq=False)
class Fork:
    question: Question
    answers: dict[bool, Answer]


def chosen_answers(forks: Iterable[Fork], given: Mapping[str, bool | str]) -> list[Answer]:
    """`given` has True or "yes", or False or "no", by each question's id."""
    open_forks = {fork.question.id: fork for fork in forks}
    chosen = []
    for name, answer in given.items():
        if name not in open_forks:
            remedy = f"Answer {' or '.join(open_forks)}." if open_forks else "It has none that is open."
            raise InputError(f"The result asks no question {name!r}. {remedy}")
        if (truth := ANSWERS.get(answer.casefold()) if isinstance(answer, str) else answer) not in (
            True,
            False,
        ):
            raise InputError(f"The answer to {name} is {answer!r}. Give yes or no.")
        chosen.append(open_forks[name].answers[bool(truth)])
    return chosen
