"""Whose examination a file is of, and whether two files can be of the same one. Cheap to import."""

import re
from dataclasses import dataclass

_PLACEHOLDER = re.compile(r"anon\w*|unknown|none|patient|removed|deidentified|0*|x+")


@dataclass(frozen=True, repr=False)
class Identity:
    """What a header states. It only tells examinations apart, and never enters a result."""

    patient_id: str = ""
    patient_name: str = ""
    birth_date: str = ""
    accession: str = ""
    study_uid: str = ""
    date: str = ""

    @property
    def patient(self) -> tuple[str, str, str]:
        """Anonymisers may give all patients one ID, so the family name and the birth date must agree too."""
        family_name = re.split(r"[\^=, ]", self.patient_name.casefold())[0]
        return self.patient_id.casefold(), family_name, re.sub(r"\D", "", self.birth_date)

    @property
    def is_named(self) -> bool:
        """Say whether it tells its patient from others."""
        return not all(map(_PLACEHOLDER.fullmatch, self.patient[:2]))


def patient_difference(first: Identity, second: Identity) -> str:
    """Name what both state of the patient, and differently, without quoting it."""
    facts = zip(("patient ID", "patient name", "birth date"), first.patient, second.patient, strict=True)
    return " and ".join(
        fact
        for fact, mine, theirs in facts
        if mine != theirs and not (_PLACEHOLDER.fullmatch(mine) or _PLACEHOLDER.fullmatch(theirs))
    )


def difference(first: Identity, second: Identity) -> str:
    """Name what keeps two images from being of one visit. That may be stored as several studies of a day."""
    is_one_study = first.study_uid and first.study_uid == second.study_uid
    is_one_day = first.date == second.date or not (first.date and second.date)
    return patient_difference(first, second) or ("" if is_one_study or is_one_day else "study date")
