"""A paragraph on how a cohort was analysed, from what its results and its study state."""

from collections import Counter
from collections.abc import Iterator, Sequence

from SegmentationUncertaintyLib.core.declarations import Account
from SegmentationUncertaintyLib.core.resources import cited
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.results.summary import Summary, Verdict, bounds_label
from SegmentationUncertaintyLib.workflows.cohort.entries import Cohort, Decision
from SegmentationUncertaintyLib.workflows.cohort.estimates import Estimates

BOUNDS = {
    "confidence interval": "conformal confidence intervals",
    "estimated range": "estimated ranges, which are not calibrated",
    "sample range": "ranges of the samples, which often miss the true value",
}

MOST_STRUCTURES_NAMED = 20
UNNAMED_TOOL = "[the tool that made the masks, and its version]"
POWERED_INFERENCE = cited("Angelopoulos 2023", "Angelopoulos 2023b")


class MethodsText:
    """Counts the ways in which results came about. A cohort that was resumed or edited may have several."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._versions: set[str] = set()
        self._populations: set[str] = set()
        self._methods: Counter[tuple[str, str | None, int | None]] = Counter()
        self._bounds: Counter[str] = Counter()
        self._verdicts: Counter[str] = Counter()
        self._structures: dict[str, None] = {}
        self._is_adjusted = self._is_given = False

    def add(self, summary: Summary, verdict: Verdict) -> None:
        conditions = summary.provenance.conditions
        self._versions.add(summary.provenance.version)
        self._populations |= {summary.intervals.population} if summary.intervals.population else set()
        self._methods[conditions.method, conditions.model, conditions.settings.get("samples")] += 1
        self._bounds.update({bounds_label(found) for found in summary.measurements})
        self._verdicts[verdict] += 1
        self._structures |= dict.fromkeys(structure.label for structure in summary.structures)
        method = self._study.method_named(conditions.method)
        self._is_given |= summary.provenance.is_given or method.pools_masks or bool(method.dice_map)
        self._is_adjusted |= any(found.adjusted is not None for found in summary.measurements)

    def account(
        self, cohort: Cohort, counted: int, estimates: Estimates | None = None, tool: str = ""
    ) -> Account:
        """`counted` is the number of cases in the summary by group."""
        if not self._versions:
            return Account("No case has a result yet.")
        patients = len({case.patient for case in cohort.cases})
        opening = (
            f"We analysed {_count(len(cohort.cases), 'case')} of {_count(patients, 'patient')} with "
            f"SegmentationUncertainty {' and '.join(sorted(self._versions))}, which draws several plausible "
            "segmentations (samples) of each."
        )
        names = list(self._structures)
        if len(names) > MOST_STRUCTURES_NAMED:
            names[MOST_STRUCTURES_NAMED:] = [_count(len(names) - MOST_STRUCTURES_NAMED, "other")]
        opening += f" We measured {_and(names)}." * bool(names)
        opening += f" The segmentations came from {tool or UNNAMED_TOOL}." * bool(tool or self._is_given)
        parts = [Account(opening), self._study.account, Account(self._study.convention), *self._sampling()]
        account = Account()
        for part in [
            *dict.fromkeys(parts),
            *map(Account, [*self._intervals(), *self._review(cohort, counted)]),
            *(_estimation(cohort, estimates) if estimates else ()),
        ]:
            account = account.then(part)
        return Account(account.text, tuple(sorted(set(account.references))))

    def _sampling(self) -> Iterator[Account]:
        declared = {method.name: method for method in self._study.methods}
        for (name, model, samples), cases in self._methods.most_common():
            method = declared.get(name)
            facts = [f"model {model}" * bool(model), f"{samples} samples" * bool(samples)]
            stated = f" ({', '.join(filter(None, facts))})" * any(facts)
            yield Account(f'We drew the samples by the method "{name}"{stated}{self._share(cases)}.')
            if method:
                yield method.account
                yield from method.training_of(model)

    def _intervals(self) -> Iterator[str]:
        for label, cases in sorted(self._bounds.items()):
            level, kind = label.split(" ", 1)
            yield f"The bounds of single cases{self._share(cases)} are {level} {BOUNDS[kind]}."
        for population in sorted(self._populations):
            yield f"Confidence intervals were calibrated on {population}."
        if self._is_adjusted:
            yield "Adjusted values are corrected for the offset from that calibration's readers."

    def _review(self, cohort: Cohort, counted: int) -> Iterator[str]:
        verdicts, decisions = self._verdicts, Counter(entry.decision for entry in cohort.entries.values())
        if missing := len(cohort.cases) - verdicts.total():
            yield f"{_count(missing, 'case')} gave no result."
        if compared := [entry for entry in cohort.entries.values() if entry.standing]:
            yield (
                "The presence, volume, shape, intensity and position of each structure were compared with "
                "the median of its group, which singled out "
                f"{_count(sum(bool(entry.reason) for entry in compared), 'case')} as unusual."
            )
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


def _estimation(cohort: Cohort, estimates: Estimates) -> Iterator[Account]:
    drawn = len({cohort.entries[name].case.patient for name in estimates.contoured})
    patients = len({entry.case.patient for entry in cohort.entries.values()})
    has_groups = len({entry.case.group for entry in cohort.entries.values()}) > 1
    yield Account(
        f"A reader contoured {drawn} of the {patients} patients, drawn at random"
        f"{' within groups' * has_groups}, without seeing the automatic segmentation. Population means"
        f"{' and differences between groups' * has_groups} combine these contours with the unedited "
        "automatic values, by prediction-powered inference with power tuning (Angelopoulos et al. 2023). "
        f"Each patient counted once, and the {100 * estimates.rows[0].level:g}% confidence intervals use "
        "Student's t.",
        POWERED_INFERENCE,
    )
    if names := estimates.rejected:
        yield Account(
            f"In these means, the group's median stood in for the automatic values of "
            f"{_count(len(names), 'rejected case')} ({', '.join(names)})."
        )
    if names := estimates.failed:
        yield Account(
            f"The means leave out {_count(len(names), 'case')} without a result ({', '.join(names)}), which "
            "may bias them."
        )


def _and(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
