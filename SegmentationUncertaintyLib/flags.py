"""A flag: one reason to doubt a result."""

from dataclasses import dataclass
from enum import StrEnum


class Severity(StrEnum):
    """What a flag does to the verdict. A note leaves it alone."""

    NOTE = "note"
    REVIEW = "review"
    FAIL = "fail"


@dataclass(frozen=True)
class Flag:
    """`message` tells a clinician what is wrong, where, and what to do. It holds no path or identifier."""

    code: str
    message: str
    severity: Severity = Severity.REVIEW
    structure: str | None = None
    phase: str | None = None
    position_lps_mm: tuple[float, ...] | None = None
