"""The chance that a slice or a structure is segmented poorly, from how its samples agree."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, ndtr

from SegmentationUncertaintyLib.assess.measures.agreement import Agreement
from SegmentationUncertaintyLib.assess.measures.findings import Findings
from SegmentationUncertaintyLib.core.catalogue import Part
from SegmentationUncertaintyLib.core.study import Study

OUTCOMES = ("dice", "low_dice", "high_assd", "poor")
RIDGE = 1.0
NEWTON_STEPS = 12
LEAST_SHORTFALL = 0.005
WHOLE_FEATURES = 5
UNFITTED_LOG_SD = 0.5


@dataclass(frozen=True, eq=False)
class QualityEstimate:
    """Expected Dice and chances of being poor, laid out as `Agreement` is: slices, then the whole."""

    dice: np.ndarray
    low_dice: np.ndarray
    high_assd: np.ndarray
    poor: np.ndarray


@dataclass(frozen=True)
class RiskModel:
    """Logistic regressions for slices and wholes: by structure, a row of coefficients for each outcome."""

    slices: dict[str, list[list[float]]]
    wholes: dict[str, list[list[float]]]

    @classmethod
    def fit(cls, study: Study, cases: Sequence[tuple[Findings, Mapping[Part, Agreement]]]) -> "RiskModel":
        """Fit to each case's findings and its agreement with the reference, where that was drawn."""
        slices, wholes = {}, {}
        for name in dict.fromkeys(name for _, truth in cases for name, _ in truth):
            tables = [
                (_features(agreement, findings.members), true_outcomes(study, truth[part], agreement.indices))
                for findings, truth in cases
                for part, agreement in findings.agreements.items()
                if part[0] == name and part in truth
            ]
            features, outcomes = zip(*tables, strict=True)
            slices[name] = logistic_regressions(
                np.vstack([f[:-1] for f in features]), np.vstack([o[:-1] for o in outcomes])
            )
            wholes[name] = logistic_regressions(
                np.array([f[-1, :WHOLE_FEATURES] for f in features]), np.array([o[-1] for o in outcomes])
            )
        return cls(slices, wholes)

    def completed(self, other: "RiskModel") -> "RiskModel":
        """Take from `other` the structures that were not drawn here."""
        return RiskModel(other.slices | self.slices, other.wholes | self.wholes)

    def estimates(self, findings: Findings) -> dict[Part, QualityEstimate]:
        estimates = {}
        for (name, phase), agreement in findings.agreements.items():
            if name in self.slices:
                features = _features(agreement, findings.members)
                logits = [
                    features[:-1] @ np.transpose(self.slices[name]),
                    features[-1:, :WHOLE_FEATURES] @ np.transpose(self.wholes[name]),
                ]
                estimates[name, phase] = QualityEstimate(*expit(np.vstack(logits)).T)
            else:
                estimates[name, phase] = _unfitted_estimate(findings.study, agreement)
        return estimates


UNFITTED = RiskModel({}, {})


def part_risk(findings: Findings, part: Part, estimate: QualityEstimate) -> float:
    """Return the chance that a whole structure is poor: its Dice is low, and more than a trifle is wrong."""
    agreement = findings.agreements[part]
    both_ml = agreement.volume_ml[-1] + findings.centres_ml[part] + agreement.pairwise_ml[-1]
    wrong_ml = both_ml * np.exp(log_shortfall(estimate.dice[-1]))
    matters = ndtr(np.log((wrong_ml + 1e-12) / (findings.negligible_ml + 1e-9)) / UNFITTED_LOG_SD)
    return float(estimate.low_dice[-1] * matters)


def remaining_shares(now: Agreement, unedited: Agreement) -> np.ndarray:
    """Return how much of its doubt each row of `now` still has after a user's corrections."""
    before = unedited.at(now.indices, unedited.pairwise_ml, blank=0)
    return np.minimum(np.divide(now.pairwise_ml, before, out=np.zeros(len(before)), where=before > 0), 1)


def no_better_than(
    estimate: QualityEstimate, earlier: QualityEstimate, now: Agreement, unedited: Agreement
) -> QualityEstimate:
    """Let a correction lower a risk only by the share of the doubt that it settled.

    What is painted agrees in all samples, and would otherwise dilute the doubt everywhere else.
    """
    shares = remaining_shares(now, unedited)

    def kept(before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return np.maximum(after, shares * unedited.at(now.indices, before, blank=0))

    return QualityEstimate(
        1 - kept(1 - earlier.dice, 1 - estimate.dice),
        kept(earlier.low_dice, estimate.low_dice),
        kept(earlier.high_assd, estimate.high_assd),
        kept(earlier.poor, estimate.poor),
    )


def true_outcomes(study: Study, truth: Agreement, indices: np.ndarray) -> np.ndarray:
    """Return `OUTCOMES` for the slices at `indices` and then for the whole. `truth` is with the reference."""
    dice, assd_mm = truth.at(indices, truth.dice, blank=1), truth.at(indices, truth.assd_mm, blank=0)
    low_dice, high_assd = dice < study.poor_dice, assd_mm > study.poor_assd_mm
    return np.column_stack([dice, low_dice, high_assd, low_dice | high_assd])


def _unfitted_estimate(study: Study, agreement: Agreement) -> QualityEstimate:
    """Take the reference for one more sample. That is optimistic, but it ranks."""
    low_dice = expit(
        (log_shortfall(agreement.pairwise_dice) - log_shortfall(study.poor_dice)) * 2 / UNFITTED_LOG_SD
    )
    high_assd = expit(
        np.log(math.sqrt(2) * agreement.assd_mm / study.poor_assd_mm + 1e-6) * 2 / UNFITTED_LOG_SD
    )
    return QualityEstimate(agreement.pairwise_dice, low_dice, high_assd, np.maximum(low_dice, high_assd))


def log_shortfall(dice: Any) -> Any:
    return np.log(1 - dice + LEAST_SHORTFALL)


def _features(agreement: Agreement, members: np.ndarray | None) -> np.ndarray:
    """Return a row per slice and one for the whole, which uses only the first `WHOLE_FEATURES` columns."""
    # Samples lie closer to the mean of few members than to that of many, as a standard deviation does.
    member_count = 1 if members is None else len(set(members.tolist()))
    bessel = math.sqrt(member_count / (member_count - 1)) if member_count > 1 else 1.0
    shortfall = log_shortfall(agreement.pairwise_dice)
    common = [
        shortfall,
        log_shortfall(1 - bessel * (1 - agreement.dice)),
        np.log(bessel * agreement.assd_mm + 0.05),
        np.log(agreement.volume_ml + 0.05),
    ]

    slices_ml = np.pad(agreement.volume_ml[:-1], 1)
    thinner_ml, thicker_ml = np.sort([slices_ml[:-2], slices_ml[2:]], axis=0)
    present = agreement.volume_ml > 0
    along_stack = [
        np.r_[thinner_ml == 0, 0] * present,
        np.r_[np.log(thicker_ml + 0.05), 0],
        np.r_[np.abs(slices_ml[1:-1] - (thinner_ml + thicker_ml) / 2) / (slices_ml.max() or 1), 0],
        np.full(len(present), shortfall[-1]) * present,
        ~present,
        agreement.presence * ~present,
    ]
    return np.column_stack([np.ones(len(present)), *common, *along_stack])


def logistic_regressions(features: np.ndarray, outcomes: np.ndarray) -> list[list[float]]:
    """Fit a ridge logistic regression to each column of `outcomes`, which may hold fractions."""
    centre = np.r_[0, features[:, 1:].sum(axis=0) / max(len(features), 1)]
    centred = features - centre
    rows = []
    # A Dice score varies far less than a yes or no does, so it needs less holding back.
    for outcome, ridge in zip(outcomes.T, RIDGE * np.array([0.05, 1, 1, 1]), strict=True):
        penalty = np.diag(np.r_[0.01, np.full(len(centre) - 1, ridge)])
        weights = np.zeros(len(centre))
        for _ in range(NEWTON_STEPS):
            chance = expit(centred @ weights)
            curvature = (centred.T * (chance * (1 - chance))) @ centred + penalty
            weights += np.linalg.solve(curvature, centred.T @ (outcome - chance) - penalty @ weights)
        weights[0] -= weights @ centre
        rows.append(weights.tolist())
    return rows
