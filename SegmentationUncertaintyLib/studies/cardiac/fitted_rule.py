"""A check that weighs a few signs, as `Scripts/validation/stacks.py` has fitted it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from SegmentationUncertaintyLib.io.stored import read_json


@dataclass(frozen=True)
class FittedRule:
    weights: list[float]
    least_score: float

    def fires(self, signs: np.ndarray) -> bool:
        """`signs` has a row for each place that is looked at."""
        return bool((signs @ self.weights >= self.least_score).any())


def read_rule(path: Path) -> FittedRule:
    return read_json(path, FittedRule, "Install the package again.")
