"""Dates as people type them. Cheap to import."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from itertools import pairwise

from SegmentationUncertaintyLib.core.errors import InputError, private

# Not the calendar module's names, which follow the locale.
MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
YEARS = range(1900, 2200)
_FILLERS = ("st", "nd", "rd", "th", "of", "年", "月", "日")
_TIME_OF_DAY = re.compile(r"[t ]\s*\d{1,2}:\d\d.*")


def scan_dates(given: Sequence[date | str], count: int) -> list[date]:
    """Read the dates of `count` scans, oldest first. Two scans may share a day."""
    if len(given) != count:
        raise InputError(
            f"There are {count} results but {len(given)} dates. Give one date for each result, and put "
            "quotes around a date that has spaces."
        )
    dates = [parse_date(day if isinstance(day, str) else day.isoformat()) for day in given]
    for earlier, later in pairwise(dates):
        if later < earlier:
            raise InputError(
                f"The dates are out of order: {later} is given after {earlier}. Give the results and their "
                "dates oldest first."
            )
    return dates


def parse_date(text: str) -> date:
    """Read a date with a year of four digits, and refuse one whose day and month could be exchanged."""
    parts = re.findall(r"\d+|[^\W\d_]+", _TIME_OF_DAY.sub("", text.strip().lower()))
    parts = [part for part in parts if part not in _FILLERS]
    if len(parts) == 1 and len(parts[0]) == 8:
        parts = [parts[0][:4], parts[0][4:6], parts[0][6:]]
    readings = set()
    for year, month, day in _orders(parts):
        with suppress(ValueError, OverflowError):
            if int(year) in YEARS:
                readings.add(date(int(year), _month(month), int(day)))
    if len(readings) > 1:
        first, second = sorted(readings)
        raise InputError(
            "The date ",
            private(repr(text), "<text>"),
            f" is ambiguous: its day and month could be exchanged. Write {first} or {second}, as "
            "year-month-day.",
        )
    if not readings:
        raise InputError(
            private(repr(text), "<text>"),
            " is no date that can be read. Write year-month-day, such as 2024-01-31.",
        )
    return readings.pop()


def _orders(parts: list[str]) -> list[tuple[str, str, str]]:
    """Return each way to read the parts as year, month and day."""
    if len(parts) != 3:
        return []
    first, second, third = parts
    if len(first) == 4 and first.isdecimal():
        return [(first, second, third)]
    return [(third, first, second), (third, second, first)]


def _month(part: str) -> int:
    named = (number for number, name in enumerate(MONTHS, 1) if len(part) >= 3 and name.startswith(part))
    return next(named, None) or int(part)
