"""What counts as change. Cheap to import."""

import math
from dataclasses import dataclass
from typing import Any

from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.core.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Criteria:
    """The thresholds, by default those of volumetric RANO 2.0.

    Attributes
    ----------
    increase_percent, decrease_percent
        Progression is this much growth from the nadir, and response this much shrinkage from the baseline.
    diameter_increase_percent, diameter_decrease_percent
        The same for the sum of the target lesions' products of diameters.
    measurable_ml
        A structure progresses only to this size, and responds only from it.
    certainty
        A verdict needs this probability. Without one that has it, the verdict is indeterminate.
    level
        The share that a range of change is meant to hold.
    """

    increase_percent: float = 40.0
    decrease_percent: float = 65.0
    diameter_increase_percent: float = 25.0
    diameter_decrease_percent: float = 50.0
    measurable_ml: float = 0.0
    certainty: float = 0.9
    level: float = 0.9

    def __post_init__(self) -> None:
        for name, is_valid, remedy in (
            ("increase_percent", 0 < self.increase_percent < math.inf, "a percentage above 0, such as 40"),
            ("decrease_percent", 0 < self.decrease_percent < 100, "a percentage from 0 to 100, such as 65"),
            (
                "diameter_increase_percent",
                0 < self.diameter_increase_percent < math.inf,
                "a percentage above 0",
            ),
            ("diameter_decrease_percent", 0 < self.diameter_decrease_percent < 100, "a percentage below 100"),
            ("measurable_ml", 0 <= self.measurable_ml < math.inf, "a volume of 0 mL or more"),
            ("certainty", 0.5 <= self.certainty < 1, "a probability from 0.5 to below 1, such as 0.9"),
            ("level", 0 < self.level < 1, "a share between 0 and 1, such as 0.9"),
        ):
            if not is_valid:
                raise InputError(f"{name} is {getattr(self, name):g}. Give {remedy}.")


def criteria_for(study: str, **changed: Any) -> Criteria:
    """Return the study's defaults, with the fields that the user has `changed`."""
    return Criteria(**{**study_named(study).follow_up.criteria, **changed})
