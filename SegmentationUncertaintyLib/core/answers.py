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
    """Whether `slices` hold `structure`, which was asked of the one numbered `slice`. All cover `box`.

    `masks` has contours for it and for the structures that go with it. They are empty for a no.
    """

    structure: str
    phase: Phase
    slice: int
    box: Box
    slices: np.ndarray
    masks: dict[str, np.ndarray]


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
        chosen.append(open_forks[name].answers[truth_of(name, answer)])
    return chosen


def truth_of(name: str, answer: bool | str) -> bool:
    if (truth := ANSWERS.get(answer.casefold()) if isinstance(answer, str) else answer) not in (True, False):
        raise InputError(f"The answer to {name} is {answer!r}. Give yes or no.")
    return bool(truth)
