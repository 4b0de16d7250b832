"""A calibration, its file, and finding the one that fits a run."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from SegmentationUncertaintyLib.calibration.conformal import ErrorModel
from SegmentationUncertaintyLib.calibration.reliability import Reliability
from SegmentationUncertaintyLib.conditions import Conditions
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.quality.risk import RiskModel

FORMAT_VERSION = 1
FILE_PATTERN = "calibration*.json"


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """What was learnt from comparing results with reference segmentations.

    Attributes
    ----------
    population
        Who the `patients` were, in words for the report.
    errors
        By the text of each quantity's key.
    trait_limits
        Beyond these, an image is unlike those of the patients.
    """

    conditions: Conditions
    population: str
    patients: list[str]
    errors: dict[str, ErrorModel]
    reliability: dict[str, Reliability]
    risk: RiskModel
    trait_limits: dict[str, float]

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, allow_nan=False) + "\n"

    def exceeded(self, traits: Mapping[str, float]) -> list[str]:
        return [name for name, value in traits.items() if value > self.trait_limits.get(name, value)]


def read_calibration(path: Path) -> Calibration:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format_version"] != FORMAT_VERSION:
            raise ValueError(f"its format is version {stored['format_version']}, not {FORMAT_VERSION}")
        return Calibration(
            conditions=Conditions(**stored["conditions"]),
            population=stored["population"],
            patients=stored["patients"],
            errors={key: ErrorModel(**one) for key, one in stored["errors"].items()},
            reliability={name: Reliability(**one) for name, one in stored["reliability"].items()},
            risk=RiskModel(**stored["risk"]),
            trait_limits=stored["trait_limits"],
        )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path} cannot be used: {cause}. Copy it again, or run `calibrate`.") from error


def read_calibrations(folder: Path) -> list[Calibration]:
    return [read_calibration(path) for path in sorted(folder.glob(FILE_PATTERN))]


def nearest(calibrations: Sequence[Calibration], conditions: Conditions) -> Calibration | None:
    """Return the calibration that departs least from `conditions`."""
    return min(
        calibrations,
        key=lambda one: (
            not conditions.same_model(one.conditions),
            len(conditions.differences(one.conditions)),
            len({*conditions.inputs} ^ {*one.conditions.inputs}),
        ),
        default=None,
    )
