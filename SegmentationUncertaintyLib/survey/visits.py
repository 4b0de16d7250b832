"""Whose examinations an export holds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from SegmentationUncertaintyLib.images.frames import Identity, grouped, moments
from SegmentationUncertaintyLib.images.series import Series

# Converters write OT, or nothing.
MR_MODALITIES = ("MR", "OT", "")


@dataclass(frozen=True, eq=False, repr=False)
class Visit:
    """One examination, with its series in the order of acquisition."""

    series: list[Series]

    @property
    def identity(self) -> Identity:
        return self.series[0].frames[0].identity

    @property
    def patient(self) -> tuple[str, ...]:
        return patient_of(self.identity)

    @property
    def is_mr(self) -> bool:
        return any(series.acquisition.modality in MR_MODALITIES for series in self.series)


def patient_of(identity: Identity) -> tuple[str, ...]:
    """Anonymisers may give all patients one ID, so the family name and the birth date must agree too."""
    family_name = re.split(r"[\^=, ]", identity.patient_name.casefold())[0]
    return identity.patient_id.casefold(), family_name, identity.birth_date


def visits_of(series: Sequence[Series]) -> list[Visit]:
    """Part series by patient and examination, oldest first."""
    visits = []
    for of_day in grouped(series, lambda each: (patient_of(own := each.frames[0].identity), own.date)):
        studies = grouped(of_day, lambda each: each.frames[0].identity.study_uid)
        # Some anonymisers and converters make a study of each series.
        visits += [of_day] if len(studies) == len(of_day) else studies
    return sorted((Visit(_in_order(own)) for own in visits), key=lambda visit: visit.identity.date)


def _in_order(series: list[Series]) -> list[Series]:
    firsts = [min(each.frames, key=lambda frame: frame.clocks[0] or 0) for each in series]
    return [series[index] for index in sorted(range(len(series)), key=moments(firsts).__getitem__)]
