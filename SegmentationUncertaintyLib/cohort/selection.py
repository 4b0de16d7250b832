"""Which cases to look at: the riskiest, an audit of those that passed, and a draw for calibration."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.cases.finder import CASES_FILE
from SegmentationUncertaintyLib.cases.roles import reference_role
from SegmentationUncertaintyLib.cohort.entries import UNFINISHED, Cohort, Decision, Entry
from SegmentationUncertaintyLib.cohort.folder import CohortFolder, digest
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.results.folder import Output, staged
from SegmentationUncertaintyLib.results.names import segmentation_file
from SegmentationUncertaintyLib.results.summary import Verdict, read_summary
from SegmentationUncertaintyLib.results.tables import write_table

CASES_PER_AUDIT = 10
MOST_NAMES_SHOWN = 8


@dataclass(frozen=True, kw_only=True)
class ReviewPlan:
    """What a budget buys.

    Attributes
    ----------
    expected_poor, expected_poor_remaining
        The summed risk of all results, and of those that are neither planned nor decided.
    risk_fitted
        False if some risks were fitted on no labelled cases: the sums are then only a rough guide.
    """

    riskiest: list[Entry]
    audit: list[Entry]
    expected_poor: float
    expected_poor_remaining: float
    risk_fitted: bool

    @property
    def outlook(self) -> str:
        """The plan in words, the same in the shell and the panel."""
        sentences = [
            f"About {self.expected_poor:.1f} results are expected to be poor. After reviewing the "
            f"{len(self.riskiest)} riskiest and auditing {len(self.audit)} that passed, about "
            f"{self.expected_poor_remaining:.1f} would remain."
        ]
        if not self.risk_fitted:
            sentences.append("This is a rough guide only: no calibration has fitted these risks.")
        if audited := [entry for entry in self.audit if entry.decision]:
            faulty = sum(entry.decision != Decision.ACCEPT for entry in audited)
            sentences.append(f"So far {faulty} of {len(audited)} audited cases were edited or rejected.")
        return " ".join(sentences)


def plan_review(cohort: Cohort, budget: int, *, audit: int | None = None, seed: int = 0) -> ReviewPlan:
    """Pick the `budget` riskiest cases, and add `audit` passed ones at random: by default one per ten.

    The picks stay the same as decisions are made.
    """
    audit = math.ceil(budget / CASES_PER_AUDIT) if audit is None else audit
    if min(budget, audit) < 0:
        raise InputError("The budget and the audit are numbers of cases. Give 0 or more.")
    worklist = cohort.worklist
    rest = worklist[budget:]
    audited = _shuffled((entry for entry in rest if entry.verdict == Verdict.PASS), "audit", seed)[:audit]
    names = {entry.name for entry in audited}
    return ReviewPlan(
        riskiest=worklist[:budget],
        audit=audited,
        expected_poor=sum(entry.risk for entry in worklist),
        expected_poor_remaining=sum(one.risk for one in rest if one.name not in names and not one.decision),
        risk_fitted=all(entry.risk_fitted for entry in worklist),
    )


def draw_for_calibration(cohort: Cohort, count: int, *, seed: int = 0) -> list[Entry]:
    """Draw from all results, flagged or not. A larger count extends the draw of a smaller one."""
    if any(case.problem == UNFINISHED for case in cohort.cases):
        raise InputError(f"{cohort.folder} is unfinished, and a draw must be from all cases. Run it again.")
    if not 1 <= count <= len(cohort.entries):
        raise InputError(f"{count} cases cannot be drawn. Give 1 to {len(cohort.entries)}.")
    return _shuffled(cohort.entries.values(), "calibration", seed)[:count]


def uncorrected(drawn: Iterable[Entry]) -> list[Entry]:
    """Return the cases whose contours nobody has vouched for."""
    return [entry for entry in drawn if entry.decision not in (Decision.ACCEPT, Decision.EDITED)]


def write_calibration_table(cohort: Cohort, count: int, *, seed: int = 0) -> Path:
    """Write the draw as a table for `calibrate`, with the reviewed contours as references.

    Raises
    ------
    InputError
        While a drawn case is unreviewed or rejected. Without the hard cases, intervals would be too narrow.
    """
    drawn = draw_for_calibration(cohort, count, seed=seed)
    if names := [entry.name for entry in uncorrected(drawn)]:
        shown = ", ".join(names[:MOST_NAMES_SHOWN]) + (", ..." if len(names) > MOST_NAMES_SHOWN else "")
        raise InputError(
            f"{len(names)} of the {count} drawn cases are unreviewed or rejected: {shown}. Accept or correct "
            "each. If a scan is unusable, remove it from the cohort's source and run the cohort again."
        )
    rows = [_calibration_row(entry) for entry in drawn]
    folder = CohortFolder(cohort.folder).calibration
    with staged(folder, Output.DRAW, overwrite=True) as staging:
        write_table(staging / CASES_FILE, rows, list(dict.fromkeys(column for row in rows for column in row)))
    return folder / CASES_FILE


def _calibration_row(entry: Entry) -> dict[str, Any]:
    summary = read_summary(entry.result)
    references = {reference_role(phase): entry.result / segmentation_file(phase) for phase in summary.phases}
    frames = {"ed_frame": summary.curve.ed_frame, "es_frame": summary.curve.es_frame} if summary.curve else {}
    return {"case": entry.name, **entry.case.inputs, **references, **frames, **entry.case.columns}


def _shuffled(entries: Iterable[Entry], purpose: str, seed: int) -> list[Entry]:
    """Order by a hash of each name, so that adding or removing a case leaves the others' order alone."""
    return sorted(entries, key=lambda entry: digest([purpose, seed, entry.name]))
