"""The `result.json` of a comparison. Cheap to import."""

import json
from dataclasses import asdict, dataclass
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.catalogue import Phase
from SegmentationUncertaintyLib.change.criteria import Criteria
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.flags import Flag
from SegmentationUncertaintyLib.results.summary import (
    FORMAT_VERSION,
    SUMMARY_FILE,
    Measurement,
    Verdict,
    flag_from_json,
)


class Trend(StrEnum):
    PROGRESSION = "progression"
    RESPONSE = "response"
    STABLE = "stable"
    INDETERMINATE = "indeterminate"


@dataclass(frozen=True, kw_only=True)
class Difference:
    """The latest scan against an earlier one. The numbers are None when starting from zero."""

    structure: str
    phase: Phase
    quantity: str
    unit: str
    value: float | None
    lower: float | None
    upper: float | None
    level: float
    calibrated: bool = False


@dataclass(frozen=True, kw_only=True)
class Series:
    """One quantity along time. `points` has an entry for each scan: None where its result lacks it."""

    structure: str
    phase: Phase
    quantity: str
    unit: str
    points: list[Measurement | None]

    def band(self, times: list[int]) -> list[tuple[float, float, float, float]]:
        """Return rows of time, value, lower and upper bound, for a plot."""
        known = zip(times, self.points, strict=True)
        return [(time, one.value, one.lower, one.upper) for time, one in known if one]


@dataclass(frozen=True, kw_only=True)
class Response:
    """The verdict on one structure at the latest scan. `nadir` is the smallest earlier scan, from 0.

    The probabilities are those of passing each threshold, and None where the scans cannot be compared.
    """

    structure: str
    verdict: Trend
    reason: str
    nadir: int | None = None
    progression_probability: float | None = None
    response_probability: float | None = None


@dataclass(frozen=True, kw_only=True)
class NewLesion:
    """A separate piece of the latest scan's structure, with the probability that it is real and new."""

    structure: str
    volume_ml: float
    position_lps_mm: list[float]
    probability: float


@dataclass(frozen=True, kw_only=True)
class ChangeQuality:
    verdict: Verdict
    risk: float
    flags: list[Flag]


@dataclass(frozen=True, kw_only=True)
class Change:
    """A comparison of results.

    Attributes
    ----------
    labels
        What a reader sees of each structure's name.
    dates
        Of the scans, as year-month-day, if the user gave them.
    headline
        The structure on which volumetric RANO is judged, if there is one.
    """

    study: str
    labels: dict[str, str]
    dates: list[str] | None
    criteria: Criteria
    headline: str | None
    response: list[Response]
    measurements: list[Difference]
    new_lesions: list[NewLesion]
    series: list[Series]
    qc: ChangeQuality
    provenance: dict[str, Any]

    @property
    def times(self) -> list[int]:
        """The days from the baseline to each scan, or without dates the scans' numbers, from 1."""
        if not self.dates:
            return list(range(1, len(self.series[0].points) + 1))
        return [(date.fromisoformat(one) - date.fromisoformat(self.dates[0])).days for one in self.dates]

    def response_of(self, structure: str) -> Response:
        return next(one for one in self.response if one.structure == structure)

    def to_json(self) -> str:
        stored = {"format_version": FORMAT_VERSION, **asdict(self)}
        return json.dumps(stored, indent=1, allow_nan=False) + "\n"


def read_change(folder: Path | str) -> Change:
    """Read the `result.json` that `change` wrote."""
    path = Path(folder) / SUMMARY_FILE
    try:
        stored = json.loads(path.read_bytes())
        if stored.pop("format_version") != FORMAT_VERSION:
            raise ValueError("another format")
        qc = stored["qc"]
        flags = [flag_from_json(**one) for one in qc["flags"]]
        typed = {
            "criteria": Criteria(**stored["criteria"]),
            "response": [Response(**one | {"verdict": Trend(one["verdict"])}) for one in stored["response"]],
            "measurements": [Difference(**one) for one in stored["measurements"]],
            "new_lesions": [NewLesion(**one) for one in stored["new_lesions"]],
            "series": [_series(**one) for one in stored["series"]],
            "qc": ChangeQuality(verdict=Verdict(qc["verdict"]), risk=qc["risk"], flags=flags),
        }
        return Change(**stored | typed)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} holds no comparison that can be read. Run `change` again.") from error


def _series(*, points: list[dict[str, Any] | None], **others: Any) -> Series:
    return Series(points=[Measurement(**one) if one else None for one in points], **others)
