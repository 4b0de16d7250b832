"""A paragraph on how a cohort was analysed, from what its results and its study state."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

from SegmentationUncertaintyLib.core.declarations import Account
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.results.summary import Summary, bounds_label
from SegmentationUncertaintyLib.workflows.cohort.entries import Cohort, Decision

BOUNDS = {
    "confidence interval": "conformal confidence intervals",
    "estimated range": "estimated ranges, for which no calibration vouches",
    "sample range": "ranges of the samples, which often miss the true value",
}


class MethodsText:
    """Counts the ways in which results came about. A cohort that was resumed or edited may have several."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._versions: set[str] = set()
        self._populations: set[str] = set()
        self._methods: Counter[tuple[str, str | None, int | None]] = Counter()
        self._bounds: Counter[str] = Counter()
        self._verdicts: Counter[str] = Counter()
        self._is_adjusted = False

    def add(self, summary: Summary) -> None:
        conditions = summary.provenance.conditions
        self._versions.add(summary.provenance.version)
        self._populations |= {summary.intervals.population} if summary.intervals.population else set()
        self._methods[conditions.method, conditions.model, conditions.settings.get("samples")] += 1
        self._bounds.update({bounds_label(found) for found in summary.measurements})
        self._verdicts[summary.qc.verdict] += 1
        self._is_adjusted |= any(found.adjusted is not None for found in summary.measurements)

    def account(self, cohort: Cohort, counted: int) -> Account:
        """`counted` is the number of cases in the summary by group."""
        if not self._versions:
            return Account("No case has a result yet.")
        patients = len({case.patient for case in cohort.cases})
        opening = (
            f"We analysed {_count(len(cohort.cases), 'case')} of {_count(patients, 'patient')} with "
            f"SegmentationUncertainty {' and '.join(sorted(self._versions))}, which draws several plausible "
            "segmentations (samples) of each."
        )
        parts = [Account(opening), self._study.account, Account(self._study.convention), *self._sampling()]
        account = Account()
        for part in [
            *dict.fromkeys(parts),
            *map(Account, [*self._intervals(), *self._review(cohort, counted)]),
        ]:
            account = account.then(part)
        return Account(account.text, tuple(sorted(set(account.references))))

    def _sampling(self) -> Iterator[Account]:
        declared = {method.name: method for method in self._study.methods}
        for (name, model, samples), cases in self._methods.most_common():
            method = declared.get(name)
            facts = [f"model {model}" * bool(model), f"{samples} samples" * bool(samples)]
            stated = f" ({', '.join(filter(None, facts))})" * any(facts)
            yield Account(f'We used its method "{name}"{stated}{self._share(cases)}.')
            if method:
                yield method.account
                yield from method.training_of(model)

    def _intervals(self) -> Iterator[str]:
        for label, cases in sorted(self._bounds.items()):
            level, kind = label.split(" ", 1)
            yield f"Bounds{self._share(cases)} are {level} {BOUNDS[kind]}."
        for population in sorted(self._populations):
            yield f"Confidence intervals were calibrated on {population}."
        if self._is_adjusted:
            yield "Adjusted values are corrected for the offset from that calibration's readers."

    def _review(self, cohort: Cohort, counted: int) -> Iterator[str]:
        verdicts, decisions = self._verdicts, Counter(entry.decision for entry in cohort.entries.values())
        if missing := len(cohort.cases) - verdicts.total():
            yield f"{_count(missing, 'case')} gave no result."
        yield (
            f"Automatic quality control, repeated after any correction, passed {verdicts['pass']}, marked "
            f"{verdicts['review']} for review and failed {verdicts['fail']}."
        )
        if decisions.keys() - {None}:
            yield (
                f"On review, we accepted {decisions[Decision.ACCEPT]}, corrected "
                f"{decisions[Decision.EDITED]} and rejected {decisions[Decision.REJECT]}; "
                f"{decisions[None]} had no review."
            )
        else:
            yield "No result was reviewed."
        yield (
            f"The summary covers {_count(counted, 'case')}: it leaves out results that were rejected, or "
            "that failed and were not reviewed."
        )

    def _share(self, cases: int) -> str:
        return f" in {_count(cases, 'case')}" if cases < self._verdicts.total() else ""


@cache
def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
