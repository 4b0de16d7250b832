"""A cohort as it stands: each case with its result and its review. Cheap to import."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.cases.case import Case
from SegmentationUncertaintyLib.catalogue import Phase, study_named
from SegmentationUncertaintyLib.cohort.folder import CohortFolder, load_json, save_json
from SegmentationUncertaintyLib.cohort.records import Record, read_record
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.results.summary import SUMMARY_FILE, Verdict
from SegmentationUncertaintyLib.study import Study

UNFINISHED = "Not analysed yet. Run the cohort again to resume."
RESULT_GONE = "The result is gone. Run the cohort again."
KEPT_COLUMNS = ("patient", "group", "cohort", "post_operative")


class Decision(StrEnum):
    ACCEPT = "accept"
    EDITED = "edited"
    REJECT = "reject"


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A case that has a result. Verdict, risk and worst place are the automatic result's, even once edited.

    Attributes
    ----------
    result
        The folder that counts: the edited result if there is one, and otherwise the automatic one.
    decision, outdated
        What a person decided about this result, or about an earlier one with other images or contours.
    """

    case: Case
    result: Path
    edited: bool
    verdict: Verdict
    risk: float
    risk_fitted: bool
    worst_phase: Phase
    worst_position_lps_mm: tuple[float, ...] | None
    decision: Decision | None
    outdated: Decision | None
    note: str

    @property
    def name(self) -> str:
        return self.case.name

    @property
    def decision_text(self) -> str:
        return f"outdated {self.outdated}" if self.outdated else self.decision or ""


@dataclass(frozen=True)
class Cohort:
    """`cases` are all, in the order of their source. Each is among `entries`, or has its `problem`.

    `calibration` is the folder of the site's own, which also judges the edits.
    """

    folder: Path
    study: Study
    cases: list[Case]
    entries: dict[str, Entry]
    calibration: str | None

    @property
    def failed(self) -> list[Case]:
        return [case for case in self.cases if case.problem]

    @property
    def worklist(self) -> list[Entry]:
        """The cases that have a result, by falling risk. Decisions and edits leave the order alone."""
        return sorted(self.entries.values(), key=lambda entry: (-entry.risk, entry.name))

    def entry(self, case: str) -> Entry:
        if case not in self.entries:
            raise InputError(
                f"{self.folder} has no result for a case {case!r}. Check the name and its status."
            )
        return self.entries[case]


def save_index(
    folder: CohortFolder,
    study: Study,
    cases: Sequence[Case],
    reasons: Mapping[str, str | None],
    calibration: str | None,
) -> None:
    """List the cases of a run, each with the reason why it has no result if it has none."""
    listed = [
        {
            "name": case.name,
            "inputs": {role: str(path) for role, path in case.inputs.items()},
            "columns": {column: case.columns[column] for column in KEPT_COLUMNS if column in case.columns},
            "problem": reasons[case.name],
        }
        for case in cases
    ]
    save_json(folder.index, {"study": study.name, "calibration": calibration, "cases": listed})


def read_cohort(out: Path | str) -> Cohort:
    """Open the folder that `run_cohort` wrote, or is still writing."""
    folder = CohortFolder(Path(out).absolute())
    if not folder.index.is_file():
        raise InputError(f"{out} is no cohort. Give the folder that the cohort command wrote.")
    index = load_json(folder.index)
    cases, entries = [], {}
    for listed in index["cases"]:
        name, problem = listed["name"], listed["problem"]
        record = None if problem else read_record(folder, name)
        if not problem and not (record and (folder.result(name) / SUMMARY_FILE).is_file()):
            record, problem = None, RESULT_GONE
        inputs = {role: Path(path) for role, path in listed["inputs"].items()}
        cases.append(Case(name, inputs, {}, listed["columns"], problem))
        if record:
            entries[name] = _entry(folder, cases[-1], record)
    return Cohort(folder.path, study_named(index["study"]), cases, entries, index["calibration"])


def save_decision(folder: CohortFolder, case: str, decision: Decision, note: str, *, edited: bool) -> None:
    """Save a decision with the fingerprints of what the person saw."""
    record = read_record(folder, case)
    if record is None:
        raise InputError(f"{case}: {RESULT_GONE}")
    seen = {"inputs": record.inputs, "contours": record.contours, "edited": edited}
    save_json(folder.decision(case), {"case": case, "decision": decision, "note": note, **seen})


def _entry(folder: CohortFolder, case: Case, record: Record) -> Entry:
    saved: dict[str, Any] = load_json(folder.decision(case.name)) or {}
    decision = Decision(saved["decision"]) if saved else None
    # A person's contours hold for the images that they were drawn on, whatever the model says later.
    stands = saved.get("inputs") == record.inputs and (
        (folder.edited(case.name) / SUMMARY_FILE).is_file()
        if saved["edited"]
        else saved["contours"] == record.contours
    )
    edited = stands and saved["edited"]
    return Entry(
        case=case,
        result=folder.edited(case.name) if edited else folder.result(case.name),
        edited=edited,
        verdict=Verdict(record.verdict),
        risk=record.risk,
        risk_fitted=record.risk_fitted,
        worst_phase=record.worst_phase,
        worst_position_lps_mm=tuple(record.worst_position_lps_mm or ()) or None,
        decision=decision if stands else None,
        outdated=None if stands else decision,
        note=saved.get("note", ""),
    )
