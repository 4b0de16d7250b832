"""Taking the slices that a reader has checked as evidence on all the others."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from SegmentationUncertaintyLib.assess.measures.evidence import evidence_in
from SegmentationUncertaintyLib.assess.measures.profiles import fine_changes
from SegmentationUncertaintyLib.assess.quality.proposals import checks_of
from SegmentationUncertaintyLib.core.answers import truth_of
from SegmentationUncertaintyLib.core.boxes import enclosing_box, placed
from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.checked import Checks, Lesson
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.questions import MISSING_LESION
from SegmentationUncertaintyLib.core.samples import Samples, StructureSamples
from SegmentationUncertaintyLib.core.threads import in_threads
from SegmentationUncertaintyLib.workflows.correction.following import followed
from SegmentationUncertaintyLib.workflows.correction.learning import Learner, Ranks


def checked_by_phase(prediction: Prediction, given: Sequence[int | str]) -> dict[Phase, list[int]]:
    """Read slices such as 41, or "ed:2" where there are several phases."""
    found: dict[Phase, set[int]] = {}
    for text in (word for each in given for word in str(each).replace(",", " ").split()):
        name, _, number = text.casefold().rpartition(":")
        phase = name or None
        if phase not in prediction.phases or not number.isdecimal():
            examples = " or ".join(f"{own}:3" if own else "3" for own in prediction.phases)
            raise InputError(f"{text!r} names no slice of this result. Give each as in {examples}.")
        count = prediction.phases[phase].grid.shape[0]
        if not 1 <= int(number) <= count:
            raise InputError(f"There is no slice {text}: they count from 1 to {count}.")
        found.setdefault(phase, set()).add(int(number))
    return {phase: sorted(numbers) for phase, numbers in found.items()}


def with_checks(
    shown: Prediction, drawn: Prediction, checked: dict[Phase, list[int]], unchecked: Mapping[Phase, Samples]
) -> Prediction:
    """`drawn` is `shown` with the reader's corrections. Let all that they have not touched follow them.

    `unchecked` has the samples from before a phase's first check.
    """
    phases, all_checks = dict(drawn.phases), {checks.phase: checks for checks in shown.checks}
    for phase, numbers in checked.items():
        earlier, samples = checks_of(shown, phase), drawn.phases[phase]
        fine = {
            name: sorted({*earlier.fine.get(name, ()), *_finely(part, samples.structures[name], numbers)})
            for name, part in shown.phases[phase].structures.items()
        }
        slices = sorted({*earlier.slices, *numbers})
        learnt = _learnt(unchecked[phase], samples, shown.backdrops[phase].values(), slices)
        lessons = {name: lesson for name, (lesson, _) in learnt.items()}
        checks: Checks = replace(earlier, slices=slices, fine=fine, lessons=lessons)
        volumes_ml = {name: own.volumes_ml for name, own in evidence_in(checks, samples).items()}
        kept = {number - 1 for edit in drawn.edits if edit.phase == phase for number in edit.slices}
        kept |= {number - 1 for number in checks.slices}
        ranks = {name: own for name, (_, own) in learnt.items()}
        phases[phase], all_checks[phase] = followed(samples, drawn.study, volumes_ml, ranks, kept), checks
    return replace(drawn, phases=phases, checks=list(all_checks.values()))


def with_all_lesions(prediction: Prediction, is_missing: bool | str) -> Prediction:
    """Take the answer to the one question that no slice can settle."""
    if truth_of(MISSING_LESION, is_missing):
        raise InputError(
            f"Draw the missing lesion, give that file as --edited, and answer {MISSING_LESION}=no."
        )
    if not prediction.checks:
        raise InputError(f"The question {MISSING_LESION} comes with checked slices. Give those as --checked.")
    return replace(prediction, checks=[replace(own, has_all_lesions=True) for own in prediction.checks])


def _learnt(
    unchecked: Samples, drawn: Samples, images: Iterable[Image], numbers: Sequence[int]
) -> dict[str, tuple[Lesson, Ranks]]:
    def learn(name: str) -> tuple[Lesson, Ranks] | None:
        learner, part = Learner(unchecked.structures[name], drawn.grid, images), drawn.structures[name]
        return learner.learn(placed(part.estimate, part.box, learner.box), [n - 1 for n in numbers])

    names = list(unchecked.structures)
    return {name: own for name, own in zip(names, in_threads(learn, names), strict=True) if own}


def _finely(shown: StructureSamples, drawn: StructureSamples, numbers: Sequence[int]) -> list[int]:
    """Return the slices in which the reader has corrected something small."""
    _, *sides = enclosing_box([shown.box, drawn.box])
    found = []
    for number in numbers:
        planes = (
            placed(own.estimate, own.box, (slice(number - 1, number), *sides))[0] for own in (shown, drawn)
        )
        if fine_changes(*planes).any():
            found.append(number)
    return found
