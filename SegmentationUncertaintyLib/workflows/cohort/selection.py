"""Which cases to look at: the riskiest, and an audit of those that passed."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.io.results.summary import Verdict
from SegmentationUncertaintyLib.workflows.cohort.entries import Cohort, Decision, Entry
from SegmentationUncertaintyLib.workflows.cohort.folder import digest

CASES_PER_AUDIT = 10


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
    """Pick the first `budget` of the worklist, and add `audit` passed ones at random: by default one per ten.

    The picks stay the same as decisions are made.
    """
    audit = math.ceil(budget / CASES_PER_AUDIT) if audit is None else audit
    if min(budget, audit) < 0:
        raise InputError("The budget and the audit are numbers of cases. Give 0 or more.")
    worklist = cohort.worklist
    rest = worklist[budget:]
    audited = shuffled((entry for entry in rest if entry.verdict == Verdict.PASS), "audit", seed)[:audit]
    names = {entry.name for entry in audited}
    return ReviewPlan(
        riskiest=worklist[:budget],
        audit=audited,
        expected_poor=sum(entry.risk for entry in worklist),
        expected_poor_remaining=sum(
            entry.risk for entry in rest if not (entry.name in names or entry.decision)
        ),
        risk_fitted=all(entry.risk_fitted for entry in worklist),
    )


def shuffled(entries: Iterable[Entry], purpose: str, seed: int) -> list[Entry]:
    """Order by a hash of each name, so that adding or removing a case leaves the others' order alone."""
    return sorted(entries, key=lambda entry: digest([purpose, seed, entry.name]))
