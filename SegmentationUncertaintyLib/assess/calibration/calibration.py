"""A calibration, its file, and finding those that fit a run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path

from SegmentationUncertaintyLib.assess.calibration.conformal import ErrorModel
from SegmentationUncertaintyLib.assess.calibration.reliability import Reliability
from SegmentationUncertaintyLib.assess.quality.risk import RiskModel
from SegmentationUncertaintyLib.core.conditions import Conditions
from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.resources import CALIBRATION_FILES, SHIPPED_CALIBRATIONS
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.migrations import CALIBRATION_MIGRATIONS
from SegmentationUncertaintyLib.io.stored import json_text, read_json


class Origin(StrEnum):
    """How a calibration came to a run: named by the user, with their model, or with this package."""

    SITE = "site"
    MODEL = "model"
    SHIPPED = "shipped"


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """What was learnt from comparing results with reference segmentations, for the structures drawn in them.

    Attributes
    ----------
    population
        Who the `patients` were, in words for the report.
    errors
        By the text of each quantity's key.
    quality_limits
        Beyond these, an image is unlike those of the patients.
    size_limits_ml
        The same for each structure's volume in the first phase, where the study's sizes vary little.
    removes_offset
        It is one site's, so its bounds follow that site's readers even where they leave our value out.
    usually_cut
        The structures that reach the image's edge in many of the patients.
    usual_patches
        By structure, up to which `patch_share` an outline through uniform tissue is usual.
    """

    conditions: Conditions
    post_operative: bool = False
    origin: Origin = Origin.SITE
    population: str
    patients: list[str]
    errors: dict[str, ErrorModel]
    reliability: dict[str, Reliability]
    risk: RiskModel
    quality_limits: dict[str, float]
    size_limits_ml: dict[str, tuple[float, float]] = field(default_factory=dict)
    removes_offset: bool = False
    usually_cut: list[str] = field(default_factory=list)
    usual_patches: dict[str, float] = field(default_factory=dict)

    def to_json(self) -> str:
        return json_text(self, CALIBRATION_MIGRATIONS, indent=None)

    def exceeded(self, image_quality: Mapping[str, float]) -> list[str]:
        return [name for name, value in image_quality.items() if value > self.quality_limits.get(name, value)]


def read_calibration(path: Path) -> Calibration:
    return read_json(path, Calibration, "Copy it again, or run `calibrate`.", CALIBRATION_MIGRATIONS)


def read_calibrations(folder: Path, pattern: str = CALIBRATION_FILES) -> list[Calibration]:
    return [read_calibration(path) for path in sorted(folder.glob(pattern))]


def calibration_folders(options: Options) -> dict[Origin, Path]:
    folders = {
        Origin.SITE: options.calibration,
        Origin.MODEL: options.model,
        Origin.SHIPPED: SHIPPED_CALIBRATIONS,
    }
    return {origin: Path(folder) for origin, folder in folders.items() if folder}


def available_calibrations(study: Study, options: Options) -> list[Calibration]:
    """Read the study's calibrations: the one that the user names, their model's, and the shipped ones."""
    found = [
        replace(calibration, origin=origin)
        for origin, folder in calibration_folders(options).items()
        for calibration in read_calibrations(folder)
        if calibration.conditions.study == study.name
    ]
    if options.calibration and not any(calibration.origin == Origin.SITE for calibration in found):
        raise InputError(
            private(options.calibration),
            f" holds no calibration for {study.name}. Give a folder made by `calibrate {study.name}`.",
        )
    return found


def with_calibrated_count(study: Study, options: Options, calibrations: Iterable[Calibration]) -> Options:
    """Unless told otherwise, draw as many samples as the user's own calibration was made with."""
    method = study.method(options).name
    own = (known.conditions for known in calibrations if known.origin != Origin.SHIPPED)
    count = next((made.settings["samples"] for made in own if made.method == method), None)
    return replace(options, samples=options.samples or count)


def nearest_first(
    calibrations: Sequence[Calibration], conditions: Conditions, *, post_operative: bool
) -> list[Calibration]:
    """Sort the site's calibrations first, and then by how far each departs from the run."""
    return sorted(
        (known for known in calibrations if known.conditions.study == conditions.study),
        key=lambda known: (
            known.origin != Origin.SITE,
            not conditions.same_model(known.conditions),
            len({*conditions.inputs} ^ {*known.conditions.inputs}),
            conditions.method != known.conditions.method,
            sum(value != known.conditions.settings.get(name) for name, value in conditions.settings.items()),
            known.post_operative != post_operative,
        ),
    )
