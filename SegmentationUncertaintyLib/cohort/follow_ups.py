"""Compare the results of each patient of a cohort who was examined more than once."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from SegmentationUncertaintyLib.cases.case import Case
from SegmentationUncertaintyLib.change.dates import parse_date
from SegmentationUncertaintyLib.cohort.entries import Cohort, Decision
from SegmentationUncertaintyLib.cohort.folder import CohortFolder, digest, save_json
from SegmentationUncertaintyLib.cohort.index import without_paths
from SegmentationUncertaintyLib.cohort.records import result_digests
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.results.folder import untouched_files
from SegmentationUncertaintyLib.results.summary import SUMMARY_FILE
from SegmentationUncertaintyLib.stored import read_json


@dataclass(frozen=True)
class FollowUp:
    """A patient's `cases`, oldest first. `digest` is that of the results that were compared."""

    patient: str
    cases: list[str]
    digest: str = ""
    problem: str | None = None


@dataclass(frozen=True)
class FollowUps:
    patients: list[FollowUp]


def read_follow_ups(out: Path) -> list[FollowUp]:
    """List those of the last run. Each without a `problem` lies in `CohortFolder.follow_up`."""
    with suppress(InputError):
        return read_json(CohortFolder(out).follow_ups, FollowUps, "").patients
    return []


def follow_patients(cohort: Cohort, cases: Sequence[Case]) -> None:
    """Write a comparison for each patient with a `date` or `visit` in several cases, unless it stands."""
    folder, earlier = CohortFolder(cohort.folder), read_follow_ups(cohort.folder)
    by_patient: dict[str, list[Case]] = {}
    for case in cases:
        entry = cohort.entries.get(case.name)
        if entry and entry.decision != Decision.REJECT and case.columns.keys() & {"date", "visit"}:
            by_patient.setdefault(case.patient, []).append(case)
    followed = list(_followed(cohort, by_patient, earlier))
    # A comparison of results that are gone or rejected must not look current.
    for patient in {each.patient for each in earlier} - {
        each.patient for each in followed if not each.problem
    }:
        for file in untouched_files(folder.follow_up(patient)):
            file.unlink()
        with suppress(OSError):
            folder.follow_up(patient).rmdir()
    if followed or earlier:
        save_json(folder.follow_ups, FollowUps(followed))


def _followed(
    cohort: Cohort, by_patient: dict[str, list[Case]], earlier: Sequence[FollowUp]
) -> Iterator[FollowUp]:
    for patient, cases in by_patient.items():
        if len(cases) < 2:
            continue
        out = CohortFolder(cohort.folder).follow_up(patient)
        try:
            cases, dates = _in_order(cases)
            results = [cohort.entries[case.name].result for case in cases]
            names = [case.name for case in cases]
            follow_up = FollowUp(patient, names, digest([dates, *map(result_digests, results)]))
            if follow_up not in earlier or not (out / SUMMARY_FILE).is_file():
                # Imported here because a cohort without follow-ups needs no numerical package for this.
                from SegmentationUncertaintyLib.change.follow_up import measure_change

                measure_change(results, dates=dates, out=out, overwrite=True)
            yield follow_up
        except InputError as error:
            yield FollowUp(
                patient, [case.name for case in cases], problem=without_paths(cases[0], str(error))
            )


def _in_order(cases: list[Case]) -> tuple[list[Case], list[str] | None]:
    """Only the dates of a table are passed on: those of headers identify the patient."""
    if all("date" in case.columns for case in cases):
        dates = {case.name: parse_date(case.columns["date"]).isoformat() for case in cases}
        return sorted(cases, key=lambda case: dates[case.name]), sorted(dates.values())
    visits = [case.columns.get("visit", "") for case in cases]
    if not all(map(str.isdecimal, visits)) or len(set(visits)) < len(visits):
        raise InputError("The order of the examinations is unknown. Give each a `date` in a table of cases.")
    return sorted(cases, key=lambda case: int(case.columns["visit"])), None
