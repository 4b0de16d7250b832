"""Which lines a report's table has, and how much of each list is printed. `sheet.js` fits that on a sheet."""

from SegmentationUncertaintyLib.core.quantities import INDEX_SUFFIX
from SegmentationUncertaintyLib.io.results.summary import Summary, Verdict
from SegmentationUncertaintyLib.report.places import MOST_SLICES

MOST_LISTED = 500
"""Rows of a table on the screen."""
# Each printed flag can then have its slice.
MOST_PRINTED_FLAGS = MOST_SLICES
MOST_PRINTED_ROWS, MOST_PRINTED_LESIONS = 32, 8


def table_lines(summary: Summary) -> dict[int, int | None]:
    """Give the measurements that have a line of the table, each with its indexed form, by their indices."""
    numbers = {found.key: number for number, found in enumerate(summary.measurements)}
    lines = {
        number: numbers.get(key._replace(quantity=key.quantity + INDEX_SUFFIX))
        for key, number in numbers.items()
    }
    indexed = set(lines.values())
    return {number: index for number, index in lines.items() if number not in indexed}


def printed_lines(summary: Summary) -> set[int]:
    """Where there are too many, the doubtful structures' measurements are printed."""
    gravity = {
        known.name: -list(Verdict).index(summary.verdict_on(known.name)) for known in summary.structures
    }
    lines = sorted(table_lines(summary), key=lambda line: gravity[summary.measurements[line].structure])
    return set(lines[:MOST_PRINTED_ROWS])
