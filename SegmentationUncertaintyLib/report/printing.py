"""What of a report fits on its one printed sheet, and how small it must be set."""

import math
from dataclasses import dataclass

from SegmentationUncertaintyLib.core.quantities import INDEX_SUFFIX
from SegmentationUncertaintyLib.io.results.summary import Summary, Verdict
from SegmentationUncertaintyLib.report import wording
from SegmentationUncertaintyLib.report.places import MOST_SLICES

MOST_LISTED = 500
"""Rows of a table on the screen."""
# Each printed flag can then have its slice.
MOST_PRINTED_FLAGS = MOST_SLICES
MOST_PRINTED_ROWS, MOST_PRINTED_LESIONS = 32, 8
# Measured in Chromium with DejaVu Sans, the widest of the usual fonts, on US Letter, the shorter paper.
SHEET_MM = 255.0
LINE_MM, ROW_MM = 3.3, 3.9
CHARACTERS_PER_LINE, CHARACTERS_PER_CELL = 115, 26
# The heading, the pictures with their legend, the provenance and the signature.
FIXED_MM = 147.0
CURVE_MM, LESION_TABLE_MM, QUESTIONS_ROW_MM = 30.0, 22.0, 20.0


@dataclass(frozen=True)
class Sheet:
    """`rows` are indices of the measurements, `flags` and `lesions` are counts, and `zoom` is at most 1."""

    rows: frozenset[int]
    flags: int
    lesions: int
    zoom: float


def table_lines(summary: Summary) -> dict[int, int | None]:
    """Give the measurements that have a line of the table, each with its indexed form, by their indices."""
    numbers = {found.key: number for number, found in enumerate(summary.measurements)}
    lines = {
        number: numbers.get(key._replace(quantity=key.quantity + INDEX_SUFFIX))
        for key, number in numbers.items()
    }
    indexed = set(lines.values())
    return {number: index for number, index in lines.items() if number not in indexed}


def printed_sheet(summary: Summary) -> Sheet:
    """Where there are too many, the gravest flags and the doubtful structures' measurements are printed."""
    gravity = {
        known.name: -list(Verdict).index(summary.verdict_on(known.name)) for known in summary.structures
    }
    found = summary.measurements
    rows = sorted(table_lines(summary), key=lambda row: gravity[found[row].structure])[:MOST_PRINTED_ROWS]
    flags, lesions = summary.qc.flags[:MOST_PRINTED_FLAGS], summary.lesions[:MOST_PRINTED_LESIONS]
    texts = [
        *[summary.title] * 3,
        *(flag.message for flag in flags),
        *(row.note for number, row in enumerate(wording.rows(summary)) if number in rows),
        wording.headline(summary),
        wording.table_note(summary),
        str(summary.provenance.details),
    ]
    names = [found[row].structure for row in rows] + [lesion.structure for lesion in lesions]
    # A lesion's place and contents take a second line.
    texts += [lesion.lobe for lesion in lesions if lesion.lobe]
    height_mm = (
        FIXED_MM
        + CURVE_MM * bool(summary.curve)
        + QUESTIONS_ROW_MM * math.ceil(len(summary.questions) / 2)
        + LESION_TABLE_MM * bool(lesions)
        + LINE_MM * sum(math.ceil(len(text) / CHARACTERS_PER_LINE) for text in texts)
        + ROW_MM * sum(1 + len(summary.label_of(name)) // CHARACTERS_PER_CELL for name in names)
    )
    return Sheet(frozenset(rows), len(flags), len(lesions), round(min(SHEET_MM / height_mm, 1), 3))
