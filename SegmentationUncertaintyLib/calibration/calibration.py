"""A calibration, its file, and finding the one that fits a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from SegmentationUncertaintyLib.calibration.conformal import ErrorModel
from SegmentationUncertaintyLib.calibration.reliability import Reliability
from SegmentationUncertaintyLib.conditions import Conditions
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.migrations import CALIBRATION_MIGRATIONS
from SegmentationUncertaintyLib.options import Options
from SegmentationUncertaintyLib.quality.risk import RiskModel
from SegmentationUncertaintyLib.resources import RESOURCES
from SegmentationUncertaintyLib.stored import json_text, read_json

SHIPPED_CALIBRATIONS = RESOURCES / "Calibrations"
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
    quality_limits
        Beyond these, an image is unlike those of the patients.
    """

    conditions: Conditions
    population: str
    patients: list[str]
    errors: dict[str, ErrorModel]
    reliability: dict[str, Reliability]
    risk: RiskModel
    quality_limits: dict[str, float]

    def to_json(self) -> str:
        return json_text(self, CALIBRATION_MIGRATIONS, indent=None)

    def exceeded(self, image_quality: Mapping[str, float]) -> list[str]:
        return [name for name, value in image_quality.items() if value > self.quality_limits.get(name, value)]


def read_calibration(path: Path) -> Calibration:
    return read_json(path, Calibration, "Copy it again, or run `calibrate`.", CALIBRATION_MIGRATIONS)


def read_calibrations(folder: Path) -> list[Calibration]:
    return [read_calibration(path) for path in sorted(folder.glob(FILE_PATTERN))]


def available_calibrations(options: Options) -> list[Calibration]:
    """Read the user's calibration if one is named, and otherwise the model's own and the shipped ones."""
    if options.calibration:
        if found := read_calibrations(Path(options.calibration)):
            return found
        raise InputError(f"{options.calibration} holds no calibration. Give a folder made by `calibrate`.")
    own = read_calibrations(Path(options.model)) if options.model else []
    return own + read_calibrations(SHIPPED_CALIBRATIONS)


def nearest(calibrations: Sequence[Calibration], conditions: Conditions) -> Calibration | None:
    """Return the calibration that departs least from `conditions`."""
    return min(
        calibrations,
        key=lambda known: (
            not conditions.same_model(known.conditions),
            len(conditions.differences(known.conditions)),
            len({*conditions.inputs} ^ {*known.conditions.inputs}),
        ),
        default=None,
    )
