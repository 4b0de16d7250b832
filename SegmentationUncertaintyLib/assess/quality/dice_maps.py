"""The true Dice of masks that others drew, from their agreement with our samples. Fitted on real errors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.special import ndtr

from SegmentationUncertaintyLib.assess.measures.agreement import Agreement
from SegmentationUncertaintyLib.assess.measures.findings import Findings
from SegmentationUncertaintyLib.assess.quality.risk import UNFITTED_LOG_SD, QualityEstimate, log_shortfall
from SegmentationUncertaintyLib.core.catalogue import Part
from SegmentationUncertaintyLib.core.resources import FITS
from SegmentationUncertaintyLib.io.stored import read_json

# Our samples' disagreement among themselves excuses a mask only so far.
LEAST_DICE, LEAST_PAIRWISE_DICE = 1e-3, 0.3


@dataclass(frozen=True)
class DiceMap:
    """It belongs to no particular weights. By default it takes the samples for the truth.

    Attributes
    ----------
    coefficients
        Of `dice_features`, for the logarithm of the expected Dice.
    log_sd
        The spread of log((1 - true Dice) / (1 - expected Dice)).
    signs
        What each of `signs_of` adds to the logarithm of the expected Dice.
    """

    coefficients: Sequence[float] = (0.0, 1.0, 0.0)
    log_sd: float = UNFITTED_LOG_SD
    signs: Mapping[str, float] = field(default_factory=dict)

    def estimates(self, findings: Findings) -> dict[Part, QualityEstimate]:
        study, estimates = findings.study, {}
        for part, agreement in findings.agreements.items():
            dice = np.where(agreement.dice == 1, 1, mapped_dice(dice_features(agreement), self.coefficients))
            signs = signs_of(findings, part)
            dice[agreement.dice < 1] *= np.exp(
                sum(weight * signs[name] for name, weight in self.signs.items())
            )
            low_dice = ndtr((log_shortfall(dice) - log_shortfall(study.poor_dice)) / self.log_sd)
            high_assd = ndtr(np.log(agreement.assd_mm / study.poor_assd_mm + 1e-6) / UNFITTED_LOG_SD)
            estimates[part] = QualityEstimate(dice, low_dice, high_assd, np.maximum(low_dice, high_assd))
        return estimates


def signs_of(findings: Findings, part: Part) -> dict[str, float]:
    """Return the signs of faults that lie beyond the reach of samples around an outline."""
    patches = [flag.patch_share for flag in findings.flags if flag.structure == part[0]]
    return {
        "pieces": np.log(max(findings.piece_counts.get(part, 1), 1)),
        "patch": np.sqrt(max(patches, default=0)),
    }


def dice_features(agreement: Agreement) -> np.ndarray:
    scores = np.log([agreement.dice.clip(LEAST_DICE), agreement.pairwise_dice.clip(LEAST_PAIRWISE_DICE)])
    return np.column_stack([np.ones(len(agreement.dice)), *scores])


def mapped_dice(features: np.ndarray, coefficients: Sequence[float]) -> np.ndarray:
    """The first coefficient gives the Dice of a mask that agrees wholly, which no other exceeds."""
    return np.asarray(np.exp(np.minimum(features @ coefficients, min(coefficients[0], 0))))


def dice_map_file(name: str) -> Path:
    return FITS / f"{name}.json"


def dice_map(name: str) -> DiceMap:
    path = dice_map_file(name)
    return read_json(path, DiceMap, "Install the package again.") if path.exists() else DiceMap()
