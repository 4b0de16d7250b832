"""The `result.json` of a comparison. Cheap to import."""

from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from pathlib import Path

from SegmentationUncertaintyLib import __version__
from SegmentationUncertaintyLib.catalogue import Phase
from SegmentationUncertaintyLib.change.criteria import Criteria
from SegmentationUncertaintyLib.conditions import Conditions
from SegmentationUncertaintyLib.flags import Flag
from SegmentationUncertaintyLib.migrations import COMPARISON_MIGRATIONS
from SegmentationUncertaintyLib.quantities import Key
from SegmentationUncertaintyLib.results.summary import SUMMARY_FILE, Measurement, Verdict, now
from SegmentationUncertaintyLib.stored import json_text, read_json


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

    @property
    def key(self) -> Key:
        return Key(self.structure, self.phase, self.quantity)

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


@dataclass(frozen=True)
class Compared:
    created: str
    conditions: Conditions


@dataclass(frozen=True, kw_only=True)
class ChangeProvenance:
    """The two lists after `results` have an entry for each earlier scan. `cutoffs` are by their setting."""

    version: str = __version__
    created: str = field(default_factory=now)
    results: list[Compared]
    likeness_to_latest: list[float | None]
    error_correlation_with_latest: list[float]
    cutoffs: dict[str, list[float]]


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
        The structure on which the study's guideline is judged, if there is one.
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
    provenance: ChangeProvenance

    @property
    def times(self) -> list[int]:
        """The days from the baseline to each scan, or without dates the scans' numbers, from 1."""
        if not self.dates:
            return list(range(1, len(self.series[0].points) + 1))
        return [(date.fromisoformat(one) - date.fromisoformat(self.dates[0])).days for one in self.dates]

    def response_of(self, structure: str) -> Response:
        return next(one for one in self.response if one.structure == structure)

    def to_json(self) -> str:
        return json_text(self, COMPARISON_MIGRATIONS)


def read_change(folder: Path | str) -> Change:
    """Read the `result.json` that `change` wrote."""
    remedy = "Give a comparison, or run `change` again."
    return read_json(Path(folder) / SUMMARY_FILE, Change, remedy, COMPARISON_MIGRATIONS)
