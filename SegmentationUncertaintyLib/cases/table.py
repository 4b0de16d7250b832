"""Tables as people save them from a spreadsheet."""

import csv
import io
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from SegmentationUncertaintyLib.cases.roles import words
from SegmentationUncertaintyLib.errors import InputError

SEPARATORS = ",;\t|"
MAX_TABLE_MB = 50
MAX_TITLE_ROWS = 100
OTHER_HEADINGS = {
    "case_id": "case",
    "case_name": "case",
    "patient_id": "patient",
    "postoperative": "post_operative",
}
NO_VALUE = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null"}
# The two ways to make a spreadsheet keep text as it is: ="007" and '007.
_PROTECTED = re.compile(r"""^="(.*)"$|^'([-=+@\d].*)$""")


@dataclass(frozen=True)
class Row:
    """`cells` are those that hold a value, by heading."""

    line: int
    name: str
    cells: dict[str, str]
    problem: str | None


def read_rows(path: Path, known_headings: Mapping[str, str]) -> list[Row]:
    """Read the rows below the header, which has a `case` column. `known_headings` renames columns."""
    lines = io.StringIO(_read_text(path)).readlines()
    line, separator, header = _find_header(path, lines, OTHER_HEADINGS | dict(known_headings))
    # Strict, because a quotation mark that is never closed would swallow the rows below it.
    reader = csv.reader(lines[line:], delimiter=separator, skipinitialspace=True, strict=True)
    rows, start = [], line + 1
    try:
        for record in reader:
            cells = [_PROTECTED.sub(r"\1\2", cell.strip()) for cell in record]
            if any(cells) and not _repeats(header, cells):
                rows.append(_row(path, start, header, cells))
            start = line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {start}: {error}. Check the quotation marks there.") from error
    return rows


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TABLE_MB * 2**20:
            raise InputError(f"{path} is over {MAX_TABLE_MB} MB, too large for a table of cases. Split it.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f'{path} is not UTF-8 text. Save the table as "CSV UTF-8".') from error
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the path.") from error


def _find_header(path: Path, lines: list[str], renamed: Mapping[str, str]) -> tuple[int, str, list[str]]:
    """Return the number, separator and headings of the line that has `case` and most other known ones."""
    known = set(renamed.values())
    candidates = []
    for separator in SEPARATORS:
        reader = csv.reader(lines[:MAX_TITLE_ROWS], delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            for cells in reader:
                headings = [renamed.get(heading, heading) for heading in map(words, cells)]
                candidates.append((reader.line_num, separator, headings))
    best = max(
        (candidate for candidate in candidates if "case" in candidate[2]),
        key=lambda candidate: (len(known & set(candidate[2])), sum(map(bool, candidate[2]))),
        default=None,
    )
    if best is None:
        raise InputError(f"{path} has no column named case. Add a header row such as: case,ed,es")
    for heading in known:
        if best[2].count(heading) > 1:
            raise InputError(f"{path} has more than one column for {heading}. Remove or rename the others.")
    return best


def _repeats(header: list[str], cells: list[str]) -> bool:
    return sum(words(cell) == heading != "" for heading, cell in zip(header, cells, strict=False)) > 1


def _row(path: Path, line: int, header: list[str], cells: list[str]) -> Row:
    by_heading = {heading: cell for heading, cell in zip(header, cells, strict=False) if heading}
    name = by_heading.pop("case", "")
    problem = None
    if any(cells[len(header) :]):
        problem = f"Line {line} of {path.name} has more cells than the header. Quote cells with a separator."
    elif "\n" in name:
        problem = f"The case name on line {line} of {path.name} spans lines. Check its quotes."
    values = {heading: cell for heading, cell in by_heading.items() if cell.casefold() not in NO_VALUE}
    return Row(line, name, values, problem)
