"""Bounds that leave a treatment decision open. Cheap to import."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from SegmentationUncertaintyLib.core.catalogue import studies
from SegmentationUncertaintyLib.core.flags import Flag, Severity, Subject
from SegmentationUncertaintyLib.core.quantities import Cutoffs, Key
from SegmentationUncertaintyLib.core.questions import Question
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.results.summary import Measurement, bounds_label


def declared_cutoffs() -> dict[str, Cutoffs]:
    """Return those of every study, by their setting."""
    declared = (quantity.cutoffs for study in studies().values() for quantity in study.quantities)
    return {cutoffs.setting: cutoffs for cutoffs in declared if cutoffs}


def cutoff_flags(
    study: Study, measurements: Iterable[Measurement], **changed: Sequence[float]
) -> Iterator[Flag]:
    """Note when bounds lie on both sides of a cut-off. `changed` replaces cut-offs, by their setting."""
    for found in measurements:
        if not (cutoffs := study.quantity(found.key).cutoffs):
            continue
        values, unit = changed.get(cutoffs.setting, cutoffs.values), study.quantity(found.key).unit
        if straddled := [f"{value:g}{unit}" for value in values if found.lower < value < found.upper]:
            message = (
                f"The {cutoffs.label} is {found.best:.1f}{unit}, but its {bounds_label(found)}, "
                f"{found.lower:.1f} to {found.upper:.1f}{unit}, straddles the treatment cut-off of "
                f"{' and that of '.join(straddled)}. Check the contours before deciding on this number."
            )
            yield Flag(cutoffs.flag_code, message, Severity.NOTE, found.structure)


def question_flags(
    study: Study, questions: Iterable[Question], measurements: Mapping[Key, Measurement]
) -> Iterator[Flag]:
    """Ask for a review if the two answers lie on two sides of a cut-off, with or without a site's offset."""
    for question in (question for question in questions if not question.goes_with):
        cutoffs, found = study.quantity(question.key).cutoffs, measurements[question.key]
        least, most = sorted([question.with_it, question.without_it])
        if between := [
            f"{value:g}{question.unit}"
            for value in (cutoffs.values if cutoffs else ())
            if any(least <= value - offset <= most for offset in (0, found.best - found.value))
        ]:
            message = (
                f"Whether slice {question.slice} counts decides on which side of {' and '.join(between)} the "
                f"{question.label} lies. Answer the question about it."
            )
            place = question.structure, question.phase, question.position_lps_mm
            yield Flag("open_question", message, Severity.REVIEW, *place, Subject.SEGMENTATION)
