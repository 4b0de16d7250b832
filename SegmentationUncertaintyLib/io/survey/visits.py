"""Whose examinations an export holds."""

from collections.abc import Sequence
from dataclasses import dataclass

from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.identity import Identity
from SegmentationUncertaintyLib.io.images.frames import grouped, moments
from SegmentationUncertaintyLib.io.images.series import Series

# Converters write OT, or nothing.
MR_MODALITIES = ("MR", "OT", "")


@dataclass(frozen=True, eq=False, repr=False)
class Visit:
    """One examination, with its series in the order of acquisition."""

    series: list[Series]

    @property
    def identity(self) -> Identity:
        return self.series[0].identity

    @property
    def patient(self) -> tuple[str, ...]:
        return self.identity.patient

    @property
    def mr_series(self) -> list[Series]:
        return [series for series in self.series if series.acquisition.modality in MR_MODALITIES]


def visits_of(series: Sequence[Series], study: Study | None = None) -> list[Visit]:
    """Part series by patient and examination, oldest first. A `study` can tell more from what they show."""
    visits = []
    for of_day in grouped(series, lambda each: (each.identity.patient, each.identity.date)):
        studies, joined = grouped(of_day, lambda each: each.identity.study_uid), Visit(_in_order(of_day))
        # Some anonymisers and converters make a study of each series.
        if len(studies) == 1 or (len(studies) == len(of_day) and not (study and _may_be_two(joined, study))):
            visits.append(joined)
        else:
            visits += [Visit(_in_order(own)) for own in studies]
    return sorted(visits, key=lambda visit: visit.identity.date)


def _may_be_two(visit: Visit, study: Study) -> bool:
    """Where no header shows that studies belong together, they do so only if they complement each other."""
    references = {series.frames[0].reference_uid for series in visit.series}
    if (visit.identity.is_named and visit.identity.date) or (len(references) == 1 and all(references)):
        return False
    return bool(study.choose_series(visit.mr_series, {}).rivals)


def _in_order(series: list[Series]) -> list[Series]:
    firsts = [min(each.frames, key=lambda frame: frame.clocks[0] or 0) for each in series]
    return [series[index] for index in sorted(range(len(series)), key=moments(firsts).__getitem__)]
