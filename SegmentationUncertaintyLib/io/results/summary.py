"""`result.json`: the numbers and words of a result. Cheap to import."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, asdict, dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib import __version__
from SegmentationUncertaintyLib.core.catalogue import Phase, Structure
from SegmentationUncertaintyLib.core.checked import SliceToCheck
from SegmentationUncertaintyLib.core.conditions import Conditions
from SegmentationUncertaintyLib.core.cycle import VolumeCurve
from SegmentationUncertaintyLib.core.edit import Edit
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.flags import Flag
from SegmentationUncertaintyLib.core.quantities import Key
from SegmentationUncertaintyLib.core.questions import Question
from SegmentationUncertaintyLib.io.migrations import RESULT_MIGRATIONS
from SegmentationUncertaintyLib.io.results.lesions import Lesion
from SegmentationUncertaintyLib.io.stored import json_text, read_json

SUMMARY_FILE = "result.json"


class Verdict(StrEnum):
    PASS = "pass"
    REVIEW = "review"
    FAIL = "fail"

    @classmethod
    def worst(cls, verdicts: Iterable["Verdict"]) -> "Verdict":
        return max(verdicts, key=list(cls).index, default=cls.PASS)


@dataclass(frozen=True)
class Measurement:
    """`lower` to `upper` is a confidence interval if `calibrated`, and otherwise an estimated range.

    `sample_lower` to `sample_upper` is the samples' own spread. Results of format 1 lack it, and where they
    are not calibrated they have it as their bounds. Under a site's calibration, `adjusted` is the value
    without that site's offset. The bounds then lie around it, and may leave `value` out. `within_scan` says
    that the structure goes on beyond the image, and that all these are for the part within it. `below` is the
    chance that the true value lies under each of the quantity's cut-offs.
    """

    structure: str
    phase: Phase
    quantity: str
    _: KW_ONLY
    unit: str
    value: float
    lower: float
    upper: float
    level: float
    calibrated: bool
    sample_lower: float | None = None
    sample_upper: float | None = None
    adjusted: float | None = None
    within_scan: bool = False
    below: dict[str, float] | None = None

    @property
    def cells(self) -> dict[str, Any]:
        """As a row of a table."""
        cells = asdict(self)
        return cells | {f"below_{cutoff}": chance for cutoff, chance in (cells.pop("below") or {}).items()}

    @property
    def best(self) -> float:
        return self.value if self.adjusted is None else self.adjusted

    @property
    def is_sample_range(self) -> bool:
        return not self.calibrated and self.sample_lower is None

    @property
    def key(self) -> Key:
        return Key(self.structure, self.phase, self.quantity)


@dataclass(frozen=True, kw_only=True)
class PartQuality:
    """The quality of one structure in one phase: of slice `slice`, counted from 1, or with None of all.

    Only a whole structure has a `verdict`, and a `slice_to_look_at` if its own `risk` asks for a review.
    """

    structure: str
    phase: Phase
    slice: int | None
    volume_ml: float
    dice_to_samples: float
    assd_to_samples_mm: float
    pairwise_dice: float
    expected_dice: float
    risk: float
    verdict: Verdict | None = None
    slice_to_look_at: int | None = None


@dataclass(frozen=True, kw_only=True)
class Quality:
    """`risk` is the highest among the structures. `priority` orders a worklist, by verdict and then by risk.

    `risk_fitted` is false when no calibration knows the model: risk then ranks, but is no probability.
    """

    verdict: Verdict
    risk: float
    priority: float
    expected_dice: float
    risk_fitted: bool
    flags: list[Flag]
    structures: list[PartQuality]


@dataclass(frozen=True)
class IntervalBasis:
    """The `population` that confidence intervals were calibrated on, and the `reason` for other bounds."""

    population: str | None
    reason: str | None


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """How a result came about. `images` names its stored images; the rest is as in `Prediction`."""

    version: str = __version__
    created: str = field(default_factory=now)
    conditions: Conditions
    seed: int = 0
    details: dict[str, Any] = field(default_factory=dict)
    post_operative: bool = False
    image_quality: dict[str, float] = field(default_factory=dict)
    is_given: bool = False
    is_oriented: bool = True
    slice_axis: int = 0
    images: list[str] = field(default_factory=list)
    body_surface_m2: float | None = None
    cycles_per_minute: float | None = None


@dataclass(frozen=True, kw_only=True)
class Summary:
    """`title` is the user's name for the case. `before_checks` are its measurements as they were then."""

    study: str
    title: str = ""
    phases: list[Phase]
    structures: list[Structure]
    measurements: list[Measurement]
    lists_lesions: bool = False
    lesions: list[Lesion] = field(default_factory=list)
    intervals: IntervalBasis
    qc: Quality
    questions: list[Question] = field(default_factory=list)
    curve: VolumeCurve | None = None
    edits: list[Edit] = field(default_factory=list)
    slices_to_check: list[SliceToCheck] = field(default_factory=list)
    checked_slices: list[SliceToCheck] = field(default_factory=list)
    before_checks: list[Measurement] = field(default_factory=list)
    provenance: Provenance

    def label_of(self, structure: str) -> str:
        return next(known.label for known in self.structures if known.name == structure)

    def verdict_on(self, structure: str) -> Verdict:
        """Return the structure's worst verdict in any phase. Results of format 1 have only the study's."""
        own = [part.verdict for part in self.qc.structures if part.structure == structure and part.verdict]
        return Verdict.worst(own or [self.qc.verdict])

    def measurement(self, structure: str, quantity: str = "volume", phase: Phase = None) -> Measurement:
        return {found.key: found for found in self.measurements}[Key(structure, phase, quantity)]

    def to_json(self) -> str:
        return json_text(self, RESULT_MIGRATIONS)


def read_summary(folder: Path | str) -> Summary:
    """Read the `result.json` of a result folder."""
    path = Path(folder) / SUMMARY_FILE
    if not path.is_file():
        raise InputError(folder, f" is no result: it has no {SUMMARY_FILE}. Give the folder of an analysis.")
    return read_json(path, Summary, "Run the analysis again, or update.", RESULT_MIGRATIONS)


def bounds_label(measurement: Measurement) -> str:
    uncalibrated = "sample range" if measurement.is_sample_range else "estimated range"
    return f"{100 * measurement.level:g}% {'confidence interval' if measurement.calibrated else uncalibrated}"
