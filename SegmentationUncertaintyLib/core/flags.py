"""A flag: one reason to doubt a result."""

from collections.abc import Iterable, Sequence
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

    The `code` is for users' programs, and steers nothing here: what later stages need stands in the fields.

    Attributes
    ----------
    volume_factors
        The least and the most by which every volume may have to be multiplied.
    within_scan
        The structure goes on beyond the image, and only the part within it is measured.
    at_edge
        The image ends within the `structure`, or without one, within the organ.
    may_show_face
        The scan is not what it should be, so that cropping or stripping it cannot be relied on.
    patch_share
        How large a patch of the outline runs through uniform tissue, beside the structure's size.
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
    at_edge: bool = False
    may_show_face: bool = False
    patch_share: float = 0.0


def about_segmentation(flags: Iterable[Flag]) -> list[Flag]:
    return [replace(flag, subject=Subject.SEGMENTATION) for flag in flags]


def worst_first(flags: Iterable[Flag]) -> list[Flag]:
    """Sort by severity, and drop repeats."""
    return sorted(dict.fromkeys(flags), key=lambda flag: -list(Severity).index(flag.severity))


LOOK_FIRST = "Look here first."


def first_to_look_at(flags: Sequence[Flag]) -> Flag | None:
    """Return the gravest flag that has a place, or else the note that asks to be first."""
    placed = (flag for flag in worst_first(flags) if flag.position_lps_mm)
    return next(
        (flag for flag in placed if flag.severity != Severity.NOTE or LOOK_FIRST in flag.message), None
    )
