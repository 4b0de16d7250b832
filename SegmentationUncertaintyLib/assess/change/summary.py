"""The `result.json` of a comparison. Cheap to import."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import date
from enum import StrEnum
from itertools import zip_longest
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib import __version__
from SegmentationUncertaintyLib.assess.change.criteria import Criteria
from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.conditions import Conditions
from SegmentationUncertaintyLib.core.flags import Flag
from SegmentationUncertaintyLib.core.quantities import Key
from SegmentationUncertaintyLib.io.migrations import COMPARISON_MIGRATIONS
from SegmentationUncertaintyLib.io.results.lesions import Bounds
from SegmentationUncertaintyLib.io.results.summary import SUMMARY_FILE, Measurement, Verdict, now
from SegmentationUncertaintyLib.io.stored import json_text, read_json

CHANGE_MAP_FILE = "change.nrrd"
ALIGNED_FILES = ("image.baseline.nrrd", "image.latest.nrrd")


class Trend(StrEnum):
    PROGRESSION = "progression"
    RESPONSE = "response"
    STABLE = "stable"
    INDETERMINATE = "indeterminate"


class Status(StrEnum):
    NEW = "new"
    GROWN = "grown"
    STABLE = "stable"
    SHRUNK = "shrunk"
    GONE = "gone"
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
class TimeCourse:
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
        return [(time, point.best, point.lower, point.upper) for time, point in known if point]


@dataclass(frozen=True, kw_only=True)
class Task:
    """At `scan`, from 0, a `lesion` to decide on, or `slices` to check, as `update` takes them.

    If it is `too_small` for progression, only rejecting the lesion settles anything.
    """

    scan: int
    lesion: int | None = None
    too_small: bool = False
    slices: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Response:
    """The verdict on one structure at the latest scan. `nadir` is the smallest earlier scan, from 0.

    The probabilities are those of passing each threshold, and None where the scans cannot be compared.
    `growth_probability` is that of progression by size alone. `to_settle` has the fewest things that could
    decide an indeterminate verdict.
    """

    structure: str
    verdict: Trend
    reason: str
    nadir: int | None = None
    progression_probability: float | None = None
    response_probability: float | None = None
    growth_probability: float | None = None
    to_settle: list[Task] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class DiameterResponse(Response):
    """The verdict on the target lesions, and on the `non_targets` that count because they have progressed.

    `products_mm2` is the sum over both at each scan from the baseline on.
    """

    targets: list[int] = field(default_factory=list)
    non_targets: list[int] = field(default_factory=list)
    products_mm2: list[float | None] = field(default_factory=list)
    change_percent: Bounds | None = None


@dataclass(frozen=True, kw_only=True)
class TrackedLesion:
    """One lesion at the latest scan and at scan `since`, from 0: the baseline, or a nadir that lacked it.

    Attributes
    ----------
    id
        Its number in the latest result. One that is not listed there gets a further number.
    position_lps_mm, earlier_position_lps_mm
        The same place in the latest scan and in the earlier one.
    shift_lps_mm
        How far the tissue there has moved since, once the scans are aligned rigidly.
    volume_if_real_ml
        `latest_ml` or, for a candidate that is not in the segmentation, what the samples give it.
    earlier_axes_mm, latest_axes_mm
        The long and the short axis of its largest piece.
    new_probability
        That it is real and new. None if the earlier segmentation had it, or if it is too small to tell.
    growth_probability
        That it has passed the threshold of progression, since the baseline or a nadir.
    within, accepted
        The `id` of its mass, and whether a user has vouched for it in the latest result.
    """

    id: int
    structure: str
    status: Status
    since: int
    position_lps_mm: list[float]
    earlier_position_lps_mm: list[float]
    shift_lps_mm: list[float]
    side: str | None = None
    lobe: str | None = None
    earlier_ml: float
    latest_ml: float
    volume_if_real_ml: float
    change_percent: Bounds | None
    earlier_axes_mm: list[float] | None
    latest_axes_mm: list[float] | None
    new_probability: float | None
    growth_probability: float | None = None
    measurable: bool
    target: bool
    within: int | None = None
    accepted: bool = False

    def may_be_new(self, criteria: Criteria) -> bool:
        return (self.new_probability or 0) > 1 - criteria.certainty

    def may_progress(self) -> bool:
        """It has surely grown, or it is measurable and more likely has than not."""
        return self.status == Status.GROWN or (self.measurable and (self.growth_probability or 0) >= 0.5)

    @property
    def cells(self) -> dict[str, Any]:
        """As a row of a table."""
        cells = asdict(self)
        for name, columns in {
            "position_lps_mm": ("left_mm", "posterior_mm", "superior_mm"),
            "earlier_axes_mm": ("earlier_long_axis_mm", "earlier_short_axis_mm"),
            "latest_axes_mm": ("latest_long_axis_mm", "latest_short_axis_mm"),
        }.items():
            cells |= zip_longest(columns, cells.pop(name) or ())
        del cells["earlier_position_lps_mm"], cells["shift_lps_mm"]
        change = cells.pop("change_percent") or {}
        return cells | {
            f"change_percent{end}": change.get(end[1:] or "value") for end in ("", "_lower", "_upper")
        }


def once_each(lesions: Sequence[TrackedLesion]) -> list[TrackedLesion]:
    """Leave out a new mass that tells no more than a lesion within it."""

    def tells(inner: TrackedLesion, mass: TrackedLesion) -> bool:
        is_as_new = (inner.status == Status.NEW) >= (mass.status == Status.NEW)
        return inner.within == mass.id and is_as_new and inner.measurable >= mass.measurable

    return [own for own in lesions if own.earlier_ml or not any(tells(inner, own) for inner in lesions)]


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
    baseline
        The scan that shrinkage is judged from, from 0. Earlier ones are only plotted.
    lesions, new_lesions
        All that were followed, and in short those that are or may be new.
    """

    study: str
    labels: dict[str, str]
    dates: list[str] | None
    criteria: Criteria
    headline: str | None
    baseline: int = 0
    spans_surgery: bool = False
    response: list[Response]
    by_diameters: DiameterResponse | None = None
    measurements: list[Difference]
    lesions: list[TrackedLesion] = field(default_factory=list)
    new_lesions: list[NewLesion]
    series: list[TimeCourse]
    qc: ChangeQuality
    provenance: ChangeProvenance

    @property
    def times(self) -> list[int]:
        """The days from the baseline to each scan, or without dates the scans' numbers, from 1."""
        if not self.dates:
            return list(range(1, len(self.series[0].points) + 1))
        return [
            (date.fromisoformat(day) - date.fromisoformat(self.dates[self.baseline])).days
            for day in self.dates
        ]

    def response_of(self, structure: str) -> Response:
        return next(response for response in self.response if response.structure == structure)

    def to_json(self) -> str:
        return json_text(self, COMPARISON_MIGRATIONS)


def read_change(folder: Path | str) -> Change:
    """Read the `result.json` that `change` wrote."""
    remedy = "Give a comparison, or run `change` again."
    return read_json(Path(folder) / SUMMARY_FILE, Change, remedy, COMPARISON_MIGRATIONS)
