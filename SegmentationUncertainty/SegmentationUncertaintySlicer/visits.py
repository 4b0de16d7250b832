"""Which results of the scene are the visits of one patient."""

from collections.abc import Mapping
from typing import Any

from SegmentationUncertaintyLib.io.identity import Identity, patient_difference
from SegmentationUncertaintySlicer import cases
from SegmentationUncertaintySlicer.examinations import dateOf, identityOf
from SegmentationUncertaintySlicer.result import SceneResult


def visitsOf(result: SceneResult) -> list[tuple[SceneResult, str]]:
    """Return the newest result of each of its patient's examinations with its date, oldest first.

    Where no header names the patient, only the examination that was analysed before it is a fair guess.
    """
    own, newest = _identity(result.inputs), {}
    for other in SceneResult.all():
        if other.summary.study == result.summary.study and not cases.linkOf(other):
            identity = _identity(other.inputs)
            if identity.is_named == own.is_named and not patient_difference(identity, own):
                examination = frozenset(other.inputs.values()) or other.node("original") or other.record
                date = dateOf(other.inputs.values())
                newest[date or examination] = other, date
    visits = list(newest.values())[0 if own.is_named else -2 :]
    if all(date for _, date in visits):
        return sorted(visits, key=lambda visit: visit[1])
    return [(other, "") for other, _ in visits]


def _identity(inputs: Mapping[str, Any]) -> Identity:
    return next(map(identityOf, inputs.values()), Identity())
