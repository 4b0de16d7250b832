"""`result.json`: the numbers and words of a result. Cheap to import."""

import json
from dataclasses import KW_ONLY, asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.catalogue import Phase, Structure
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.flags import Flag, Severity

FORMAT_VERSION = 1
SUMMARY_FILE = "result.json"


class Verdict(StrEnum):
    PASS = "pass"
    REVIEW = "review"
    FAIL = "fail"


@dataclass(frozen=True)
class Measurement:
    """`lower` to `upper` is a confidence interval if `calibrated`, and otherwise a sample range."""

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


@dataclass(frozen=True, kw_only=True)
class PartQuality:
    """The quality of one structure in one phase: of slice `slice`, counted from 1, or with None of all."""

    structure: str
    phase: Phase
    slice: int | None
    volume_ml: float
    dice_to_samples: float
    assd_to_samples_mm: float
    pairwise_dice: float
    expected_dice: float
    risk: float


@dataclass(frozen=True, kw_only=True)
class Quality:
    """`risk_fitted` is false when no calibration knows the model: risk then ranks, but is no probability."""

    verdict: Verdict
    risk: float
    expected_dice: float
    risk_fitted: bool
    flags: list[Flag]
    structures: list[PartQuality]


@dataclass(frozen=True)
class IntervalBasis:
    """The `population` that the intervals were calibrated on, or the `reason` why they are sample ranges."""

    population: str | None
    reason: str | None


@dataclass(frozen=True, kw_only=True)
class VolumeCurve:
    """Each structure's volume per frame of a cine: rows of value, lower and upper end of the sample range."""

    times_ms: list[float] | None
    volumes_ml: dict[str, list[list[float]]]
    ed_frame: int
    es_frame: int


@dataclass(frozen=True, kw_only=True)
class Edit:
    """What a user did to one structure in update number `revision`, counted from 1."""

    revision: int
    structure: str
    phase: Phase
    added_ml: float
    removed_ml: float
    confirmed_ml: float


@dataclass(frozen=True, kw_only=True)
class Summary:
    study: str
    phases: list[Phase]
    structures: list[Structure]
    measurements: list[Measurement]
    intervals: IntervalBasis
    qc: Quality
    curve: VolumeCurve | None = None
    edits: list[Edit] = field(default_factory=list)
    provenance: dict[str, Any] = field(default_factory=dict)

    def label_of(self, structure: str) -> str:
        return next(one.label for one in self.structures if one.name == structure)

    def measurement(self, structure: str, quantity: str = "volume", phase: Phase = None) -> Measurement:
        by_key = {(one.structure, one.quantity, one.phase): one for one in self.measurements}
        return by_key[structure, quantity, phase]

    def to_json(self) -> str:
        return (
            json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, indent=1, allow_nan=False) + "\n"
        )


def read_summary(folder: Path | str) -> Summary:
    """Read the `result.json` of a result folder."""
    path = Path(folder) / SUMMARY_FILE
    if not path.is_file():
        raise InputError(f"{folder} is no result: it has no {SUMMARY_FILE}. Give the folder of an analysis.")
    try:
        stored = json.loads(path.read_bytes())
        if stored["format_version"] != FORMAT_VERSION:
            raise ValueError(f"its format is version {stored['format_version']}, not {FORMAT_VERSION}")
        qc = stored["qc"] | {
            "verdict": Verdict(stored["qc"]["verdict"]),
            "flags": [flag_from_json(**one) for one in stored["qc"]["flags"]],
            "structures": [PartQuality(**one) for one in stored["qc"]["structures"]],
        }
        return Summary(
            study=stored["study"],
            phases=stored["phases"],
            structures=[Structure(**one | {"color": tuple(one["color"])}) for one in stored["structures"]],
            measurements=[Measurement(**one) for one in stored["measurements"]],
            intervals=IntervalBasis(**stored["intervals"]),
            qc=Quality(**qc),
            curve=stored["curve"] and VolumeCurve(**stored["curve"]),
            edits=[Edit(**one) for one in stored.get("edits", [])],
            provenance=stored["provenance"],
        )
    except (ValueError, KeyError, TypeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path} cannot be used: {cause}. Run the analysis again, or update.") from error


def flag_from_json(*, severity: str, position_lps_mm: list[float] | None, **others: Any) -> Flag:
    position = tuple(position_lps_mm) if position_lps_mm else None
    return Flag(severity=Severity(severity), position_lps_mm=position, **others)
