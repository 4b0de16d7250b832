"""Compare the results of each patient of a cohort who was examined more than once."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from SegmentationUncertaintyLib.assess.change.dates import parse_date
from SegmentationUncertaintyLib.assess.change.summary import read_change
from SegmentationUncertaintyLib.core.errors import InputError, shareable
from SegmentationUncertaintyLib.io.cases.case import Case
from SegmentationUncertaintyLib.io.results.folder import untouched_files
from SegmentationUncertaintyLib.io.results.summary import SUMMARY_FILE
from SegmentationUncertaintyLib.io.stored import read_json
from SegmentationUncertaintyLib.workflows.cohort.entries import Cohort, Decision
from SegmentationUncertaintyLib.workflows.cohort.folder import CohortFolder, digest, save_json
from SegmentationUncertaintyLib.workflows.cohort.records import result_digests

Plan = dict[str, dict[str, dict[str, str]]]
"""By patient and case, the `date` or `visit` that puts it in order. Rejected cases keep their place."""


@dataclass(frozen=True)
class FollowUp:
    """A patient's `cases`, oldest first. `digest` is that of the results that were compared."""

    patient: str
    cases: list[str]
    digest: str = ""
    problem: str | None = None


@dataclass(frozen=True)
class FollowUps:
    """Release 0.2.0 stored no `plan`."""

    patients: list[FollowUp]
    plan: Plan = field(default_factory=dict)


def read_follow_ups(out: Path) -> list[FollowUp]:
    """List them as they stand. Each without a `problem` lies in `CohortFolder.follow_up`."""
    return _read(CohortFolder(out)).patients


def planned(cases: Sequence[Case]) -> Plan:
    plan: Plan = {}
    for case in cases:
        if order := {column: cell for column, cell in case.columns.items() if column in ("date", "visit")}:
            plan.setdefault(case.patient, {})[case.name] = order
    return {patient: own for patient, own in plan.items() if len(own) > 1}


def follow_patients(cohort: Cohort, plan: Plan | None = None) -> None:
    """Bring each patient's comparison up to date with the results and decisions. The plan may stay."""
    folder = CohortFolder(cohort.folder)
    with folder.lock("follow-ups"):
        earlier = _read(folder)
        if plan is None:
            plan = earlier.plan or _plan_of(earlier.patients, folder)
        counted = {name for name, entry in cohort.entries.items() if entry.decision != Decision.REJECT}
        followed = [
            _followed(cohort, patient, {name: own[name] for name in own if name in counted}, earlier.patients)
            for patient, own in plan.items()
            if len(own.keys() & counted) > 1
        ]
        # A comparison of results that are gone or rejected must not look current.
        current = {each.patient for each in followed if not each.problem}
        for patient in {each.patient for each in earlier.patients} - current:
            for file in untouched_files(folder.follow_up(patient)):
                file.unlink()
            with suppress(OSError):
                folder.follow_up(patient).rmdir()
        if FollowUps(followed, plan) != earlier:
            save_json(folder.follow_ups, FollowUps(followed, plan))


def _read(folder: CohortFolder) -> FollowUps:
    with suppress(InputError):
        return read_json(folder.follow_ups, FollowUps, "")
    return FollowUps([])


def _plan_of(followed: Sequence[FollowUp], folder: CohortFolder) -> Plan:
    """Read the plan off the comparisons themselves."""
    plan: Plan = {}
    for each in followed:
        with suppress(InputError):
            dates = read_change(folder.follow_up(each.patient)).dates
            plan[each.patient] = {
                case: {"date": dates[place]} if dates else {"visit": str(place + 1)}
                for place, case in enumerate(each.cases)
            }
    return plan


def _followed(
    cohort: Cohort, patient: str, cases: dict[str, dict[str, str]], earlier: Sequence[FollowUp]
) -> FollowUp:
    out, follow_up = CohortFolder(cohort.folder).follow_up(patient), FollowUp(patient, list(cases))
    try:
        names, dates = _in_order(cases)
        results = [cohort.entries[name].result for name in names]
        follow_up = FollowUp(patient, names, digest([dates, *map(result_digests, results)]))
        if follow_up not in earlier or not (out / SUMMARY_FILE).is_file():
            # Imported here because a cohort without follow-ups needs no numerical package for this.
            from SegmentationUncertaintyLib.workflows.change import measure_change

            measure_change(results, dates=dates, out=out, overwrite=True)
    except InputError as error:
        return replace(follow_up, digest="", problem=shareable(error.reason))
    return follow_up


def _in_order(cases: dict[str, dict[str, str]]) -> tuple[list[str], list[str] | None]:
    """Only the dates of a table are passed on: those of headers identify the patient."""
    if all("date" in order for order in cases.values()):
        dates = {name: parse_date(order["date"]).isoformat() for name, order in cases.items()}
        return sorted(cases, key=dates.__getitem__), sorted(dates.values())
    visits = [order.get("visit", "") for order in cases.values()]
    if not all(map(str.isdecimal, visits)) or len(set(visits)) < len(visits):
        raise InputError("The order of the examinations is unknown. Give each a `date` in a table of cases.")
    return sorted(cases, key=lambda name: int(cases[name]["visit"])), None
