"""A cohort as it stands: each case with its result and its review. Cheap to import."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path

from SegmentationUncertaintyLib.core.catalogue import Phase, study_named
from SegmentationUncertaintyLib.core.errors import InputError, Reason
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.cases.case import Case
from SegmentationUncertaintyLib.io.results.summary import SUMMARY_FILE, Verdict
from SegmentationUncertaintyLib.io.stored import read_json
from SegmentationUncertaintyLib.workflows.cohort.folder import CohortFolder, save_json
from SegmentationUncertaintyLib.workflows.cohort.index import read_cases, read_index
from SegmentationUncertaintyLib.workflows.cohort.records import Record, read_record

UNFINISHED = Reason.of("Not analysed yet. Run the cohort again to resume.")
RESULT_GONE = Reason.of("The result is gone. Run the cohort again.")


class Decision(StrEnum):
    ACCEPT = "accept"
    EDITED = "edited"
    REJECT = "reject"


@dataclass(frozen=True)
class SavedDecision:
    """A decision, with the fingerprints of what the person saw: see `Record`."""

    case: str
    decision: Decision
    note: str
    inputs: str
    contours: str
    edited: bool


@dataclass(frozen=True, kw_only=True)
class Standing:
    """How the result with this `manifest` compares with the cohort's others.

    `reason` says what is unusual, and the position is that structure's. `usual_flags` do not count here.
    """

    manifest: str
    verdict: Verdict
    priority: float
    reason: str = ""
    usual_flags: list[str] = field(default_factory=list)
    phase: Phase = None
    position_lps_mm: list[float] | None = None


@dataclass(frozen=True)
class Standings:
    cases: dict[str, Standing] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A case that has a result. Verdict, risk and worst place are the automatic result's, even once edited.

    Attributes
    ----------
    result
        The folder that counts: the edited result if there is one, and otherwise the automatic one.
    contours
        The digest of the automatic segmentation.
    risk, priority
        The probability of a poor segmentation, and the urgency of a look, which flags also raise.
    standing
        What the comparison with the other cases found, which the verdict and the priority follow.
    decision, outdated
        What a person decided about this result, or about an earlier one with other images or contours.
    """

    case: Case
    result: Path
    edited: bool
    contours: str
    verdict: Verdict
    risk: float
    priority: float
    risk_fitted: bool
    standing: Standing | None
    worst_phase: Phase
    worst_position_lps_mm: tuple[float, ...] | None
    decision: Decision | None
    outdated: Decision | None
    note: str

    @property
    def name(self) -> str:
        return self.case.name

    @property
    def reason(self) -> str:
        """What is unusual about the automatic result."""
        return self.standing.reason if self.standing else ""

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
        """The cases that have a result, by falling priority. Decisions and edits leave the order alone."""
        return sorted(self.entries.values(), key=lambda entry: (-entry.priority, -entry.risk, entry.name))

    def entry(self, case: str) -> Entry:
        if case not in self.entries:
            raise InputError(
                f"{self.folder} has no result for a case {case!r}. Check the name and its status."
            )
        return self.entries[case]


def read_cohort(out: Path | str, *, only: str | None = None) -> Cohort:
    """Open the folder that `run_cohort` wrote, or is still writing. Reading `only` one case is quicker."""
    folder = CohortFolder(Path(out).absolute())
    index = read_index(folder)
    listed, calibration = read_cases(folder, index)
    cases, entries, standings = [], {}, Standings()
    # Without them each case keeps its own verdict, until the next run compares the cases again.
    with suppress(InputError):
        standings = read_json(folder.standings, Standings, "")
    for case in (case for case in listed if only in (None, case.name)):
        if not case.problem:
            record = read_record(folder, case.name)
            if record and (folder.result(case.name) / SUMMARY_FILE).is_file():
                entries[case.name] = _entry(folder, case, record, standings.cases.get(case.name))
            else:
                case = replace(case, problem=RESULT_GONE)
        cases.append(case)
    return Cohort(folder.path, study_named(index.study), cases, entries, calibration)


def save_decision(folder: CohortFolder, case: str, decision: Decision, note: str, *, edited: bool) -> None:
    record = read_record(folder, case)
    if record is None:
        raise InputError(f"{case}: {RESULT_GONE}")
    saved = SavedDecision(case, decision, note, record.inputs, record.contours, edited)
    save_json(folder.decision(case), saved)


def _entry(folder: CohortFolder, case: Case, record: Record, standing: Standing | None) -> Entry:
    standing = standing if standing and standing.manifest == record.manifest else None
    if standing:
        record = replace(record, verdict=standing.verdict, priority=standing.priority)
        if standing.position_lps_mm:
            record = replace(
                record, worst_phase=standing.phase, worst_position_lps_mm=standing.position_lps_mm
            )
    path, edited_result = folder.decision(case.name), folder.edited(case.name)
    saved = (
        read_json(path, SavedDecision, "Restore it, or delete it to decide anew.") if path.exists() else None
    )
    decision, stands, edited = None, False, False
    if saved:
        # A person's contours hold for the images that they were drawn on, whatever the model says later.
        same = (edited_result / SUMMARY_FILE).is_file() if saved.edited else saved.contours == record.contours
        decision, stands = saved.decision, same and saved.inputs == record.inputs
        edited = stands and saved.edited
    return Entry(
        case=case,
        result=edited_result if edited else folder.result(case.name),
        edited=edited,
        contours=record.contours,
        verdict=record.verdict,
        risk=record.risk,
        priority=record.risk if record.priority is None else record.priority,
        risk_fitted=record.risk_fitted,
        standing=standing,
        worst_phase=record.worst_phase,
        worst_position_lps_mm=tuple(record.worst_position_lps_mm or ()) or None,
        decision=decision if stands else None,
        outdated=None if stands else decision,
        note=saved.note if saved else "",
    )
