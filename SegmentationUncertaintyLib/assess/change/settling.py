"""The fewest things that a reader can do to decide an indeterminate verdict."""

from collections.abc import Sequence

from SegmentationUncertaintyLib.assess.change.criteria import Criteria
from SegmentationUncertaintyLib.assess.change.summary import Response, Status, Task, TrackedLesion, Trend
from SegmentationUncertaintyLib.assess.change.tracking import PROBABLE
from SegmentationUncertaintyLib.assess.change.visits import Pairing, Visit
from SegmentationUncertaintyLib.assess.quality.proposals import proposed_slices


def tasks_for(
    response: Response, lesions: Sequence[TrackedLesion], pairs: Sequence[Pairing], criteria: Criteria
) -> list[Task]:
    """`lesions` are those that count in the verdict. Progression needs one proof, and all else needs all."""
    grown, shrunk, latest = response.growth_probability, response.response_probability, pairs[0].latest
    if response.verdict != Trend.INDETERMINATE or grown is None or shrunk is None:
        return []

    def decisions(chosen: Sequence[TrackedLesion]) -> list[Task]:
        return [Task(scan=latest.number - 1, lesion=own.id, too_small=not own.measurable) for own in chosen]

    new = [
        own for own in lesions if own.status == Status.NEW or (own.measurable and own.may_be_new(criteria))
    ]
    if proofs := [own for own in new if own.measurable and own.status == Status.NEW]:
        return decisions([max(proofs, key=lambda own: own.new_probability or 0)])

    doubt = 1 - criteria.certainty
    nadir = next((pair for pair in pairs if pair.earlier.number - 1 == response.nadir), pairs[0]).earlier
    # Once a new lesion is accepted, only growth can decide.
    if grown >= PROBABLE or any(own.accepted for own in new):
        return _checks([nadir, latest]) if grown > doubt else []
    unsure = [nadir] * (
        grown > doubt or any(own.may_progress() and own.status != Status.GROWN for own in lesions)
    )
    unsure += [pairs[0].earlier] * (doubt - grown < shrunk < criteria.certainty)
    return decisions(new) + (_checks([*unsure, latest]) if unsure else [])


def _checks(visits: Sequence[Visit]) -> list[Task]:
    return [
        Task(scan=visit.number - 1, slices=[own.address for own in proposed_slices(visit.prediction)])
        for visit in sorted(set(visits), key=lambda visit: visit.number)
    ]
