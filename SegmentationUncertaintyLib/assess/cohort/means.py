"""Population means from every patient's automatic value and a few patients' references.

This is prediction-powered inference with power tuning (Angelopoulos et al. 2023). The tuned weight comes from
the slope of the references on their own automatic values, and the variance allows for fitting that slope.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from SegmentationUncertaintyLib.assess.cohort import ALL_GROUPS

LEAST_REFERENCES = 2
# A group with fewer references takes the slope of all groups together.
REFERENCES_FOR_A_SLOPE = 8
LEAST_FREEDOM = 0.01


class Patients(NamedTuple):
    """Every patient's `automatic` value, and for those that were drawn, that value and their reference."""

    automatic: np.ndarray
    drawn: np.ndarray
    references: np.ndarray


class Term(NamedTuple):
    """One independent part of a mean's variance. One that `shrinks` does so with more references."""

    variance: float
    degrees: float
    shrinks: bool


@dataclass(frozen=True)
class Mean:
    """It rests on so many `patients`, and `references` among them."""

    value: float
    terms: Sequence[Term]
    patients: int = 0
    references: int = 0

    def half_width(self, level: float, times_as_many: float = 1) -> float:
        """Use Student's t with Satterthwaite's degrees of freedom, at `times_as_many` references."""
        variances, degrees, shrinks = np.transpose(self.terms)
        factors = np.where(shrinks, times_as_many, 1)
        variances, degrees = variances / factors, degrees * factors
        if not variances.any():
            return 0.0
        shares = variances / variances.sum()
        return float(stdtrit(1 / np.sum(shares**2 / degrees), (1 + level) / 2) * np.sqrt(variances.sum()))

    def times(self, factor: float) -> "Mean":
        terms = [term._replace(variance=factor**2 * term.variance) for term in self.terms]
        return replace(self, value=factor * self.value, terms=terms)

    def __add__(self, other: "Mean") -> "Mean":
        counts = self.patients + other.patients, self.references + other.references
        return Mean(self.value + other.value, [*self.terms, *other.terms], *counts)


def group_means(groups: Mapping[str, Patients], everyone: Patients) -> dict[str, Mean]:
    """Return the mean of `everyone`, of each group, and of each later group less an earlier one.

    What has too few references is left out.
    """
    known = {name: own for name, own in sorted(groups.items()) if len(own.references) >= LEAST_REFERENCES}
    means = {}
    for name, own in known.items():
        others = [known[other] for other in known if other != name]
        means[name] = mean_of(own, others if len(own.references) < REFERENCES_FOR_A_SLOPE else ())
    overall = {}
    if len(known) == len(groups) > 1 and sum(own.patients for own in means.values()) == len(
        everyone.automatic
    ):
        overall[ALL_GROUPS] = _stratified(list(means.values()))
    elif len(everyone.references) >= LEAST_REFERENCES:
        overall[ALL_GROUPS] = mean_of(everyone)
    differences = {f"{b} - {a}": means[b] + means[a].times(-1) for a, b in combinations(means, 2)}
    return overall | means | differences


def mean_of(patients: Patients, others: Sequence[Patients] = ()) -> Mean:
    """The slope is fitted within this group and the `others`."""
    automatic, drawn, references = patients
    total, count, sloped = len(automatic), len(references), [patients, *others]
    offsets = np.concatenate([own.drawn - own.drawn.mean() for own in sloped])
    targets = np.concatenate([own.references - own.references.mean() for own in sloped])
    shift, slope, pulls = automatic.mean() - drawn.mean(), 0.0, np.zeros_like(offsets)
    if total > count and len(offsets) - len(sloped) > 2 and np.ptp(offsets) and offsets @ targets > 0:
        pulls = offsets / (offsets @ offsets)
        # The limit keeps the weight of the undrawn patients at 1 or less.
        slope = min(float(pulls @ targets), total / (total - count))
    # Errors grow with size, so each residual counts by its own weight in the mean (as in a jackknife).
    weights = (np.arange(len(offsets)) < count) / count + shift * pulls
    sizes = [len(own.drawn) for own in sloped]
    unsloped = 1 - 1 / np.repeat(sizes, sizes)
    freedoms = np.maximum(unsloped - pulls * offsets, LEAST_FREEDOM)
    variance = unsloped @ (weights * (targets - slope * offsets) / freedoms) ** 2
    terms = [
        Term(variance, freedoms[:count].sum(), shrinks=True),
        Term(slope**2 * automatic.var(ddof=1) / total, total - 1, shrinks=False),
    ]
    return Mean(float(references.mean() + slope * shift), terms, total, count)


def _stratified(means: Sequence[Mean]) -> Mean:
    """The groups' shares of the population are themselves only estimated."""
    counts, values = np.transpose([(mean.patients, mean.value) for mean in means])
    shares, total = counts / counts.sum(), counts.sum()
    between = Term(shares @ (values - shares @ values) ** 2 / total, total - 1, shrinks=False)
    return sum(map(Mean.times, means, shares.tolist()), Mean(0, [between]))
