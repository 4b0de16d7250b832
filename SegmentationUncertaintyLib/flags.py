"""A flag: one reason to doubt a result."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum


class Severity(StrEnum):
    """What a flag does to the verdict. A note leaves it alone."""

    NOTE = "note"
    REVIEW = "review"
    FAIL = "fail"


class Subject(StrEnum):
    """A flag about the scan outlives a correction. One about the segmentation is checked afresh."""

    SCAN = "scan"
    SEGMENTATION = "segmentation"


@dataclass(frozen=True)
class Unseen:
    """The most of a structure that the image may fail to show."""

    structure: str
    phase: str | None
    volume_ml: float


@dataclass(frozen=True)
class Flag:
    """`message` tells a clinician what is wrong, where, and what to do. It holds no path or identifier.

    `volume_factors` are the least and the most by which every volume may have to be multiplied. With
    `within_scan`, the structure goes on beyond the image, and only the part within it is measured.
    """

    code: str
    message: str
    severity: Severity = Severity.REVIEW
    structure: str | None = None
    phase: str | None = None
    position_lps_mm: tuple[float, ...] | None = None
    subject: Subject = Subject.SCAN
    unseen: tuple[Unseen, ...] = ()
    volume_factors: tuple[float, float] | None = None
    within_scan: bool = False


def about_segmentation(flags: Iterable[Flag]) -> list[Flag]:
    return [replace(flag, subject=Subject.SEGMENTATION) for flag in flags]


def worst_first(flags: Iterable[Flag]) -> list[Flag]:
    """Sort by severity, and drop repeats."""
    return sorted(dict.fromkeys(flags), key=lambda flag: -list(Severity).index(flag.severity))
