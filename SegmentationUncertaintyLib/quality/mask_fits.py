"""What real errors say about masks that others drew, where no calibration knows their maker."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtr

from SegmentationUncertaintyLib.catalogue import Part
from SegmentationUncertaintyLib.flags import Flag
from SegmentationUncertaintyLib.measures.agreement import Agreement
from SegmentationUncertaintyLib.measures.findings import Findings
from SegmentationUncertaintyLib.quality.risk import (
    UNFITTED_LOG_SD,
    QualityEstimate,
    RiskModel,
    log_shortfall,
)
from SegmentationUncertaintyLib.resources import RESOURCES
from SegmentationUncertaintyLib.stored import read_json

MASK_FITS = RESOURCES / "MaskFits"
SECOND_OPINION = "second-opinion"
WEAK_OPINION_RISK = 0.5
# Our samples' disagreement among themselves excuses a mask only so far.
LEAST_DICE, LEAST_PAIRWISE_DICE = 1e-3, 0.3


@dataclass(frozen=True)
class MaskFit(RiskModel):
    """A map from a mask's agreement with the samples to its true Dice. It belongs to no particular weights.

    Attributes
    ----------
    coefficients
        Of `dice_features`, for the logarithm of the expected Dice.
    part_log_sd
        As `log_sd`, for a single structure.
    range_factor
        Widens the estimated ranges, where no calibration gives them a start.
    """

    slices: dict[str, list[list[float]]] = field(default_factory=dict)
    wholes: dict[str, list[list[float]]] = field(default_factory=dict)
    coefficients: Sequence[float] = (0.0, 1.0, 0.0)
    part_log_sd: float = UNFITTED_LOG_SD
    range_factor: float = 1.0

    def estimates(self, findings: Findings) -> dict[Part, QualityEstimate]:
        study, estimates = findings.study, {}
        for part, agreement in findings.agreements.items():
            dice = np.where(agreement.dice == 1, 1, mapped_dice(dice_features(agreement), self.coefficients))
            low_dice = ndtr((log_shortfall(dice) - log_shortfall(study.poor_dice)) / self.part_log_sd)
            high_assd = ndtr(np.log(agreement.assd_mm / study.poor_assd_mm + 1e-6) / UNFITTED_LOG_SD)
            estimates[part] = QualityEstimate(dice, low_dice, high_assd, np.maximum(low_dice, high_assd))
        return estimates


def dice_features(agreement: Agreement) -> np.ndarray:
    scores = np.log([agreement.dice.clip(LEAST_DICE), agreement.pairwise_dice.clip(LEAST_PAIRWISE_DICE)])
    return np.column_stack([np.ones(len(agreement.dice)), *scores])


def mapped_dice(features: np.ndarray, coefficients: Sequence[float]) -> np.ndarray:
    """The first coefficient gives the Dice of a mask that agrees wholly, which no other exceeds."""
    return np.asarray(np.exp(np.minimum(features @ coefficients, min(coefficients[0], 0))))


def mask_fit(findings: Findings) -> MaskFit | None:
    """Return the shipped fit for this kind of run. A second opinion without one trusts the samples."""
    conditions, is_judged = findings.conditions, bool(findings.own_volumes_ml)
    path = MASK_FITS / f"{conditions.study}-{SECOND_OPINION if is_judged else conditions.method}.json"
    if path.exists():
        return read_json(path, MaskFit, "Install the package again.")
    return MaskFit() if is_judged else None


def weak_opinion_flags(findings: Findings) -> Iterator[Flag]:
    dice = np.mean([findings.agreements[part].pairwise_dice[-1] for part in findings.substantial])
    if findings.own_volumes_ml and dice < findings.study.poor_dice:
        yield Flag(
            "weak_second_opinion",
            f"Our own samples have a Dice of only {dice:.2f} with each other, so they are a weak judge of "
            "the given segmentation. Look at it yourself.",
        )
