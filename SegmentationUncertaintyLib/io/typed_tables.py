"""The one reader of tables that people type or save from a spreadsheet. Cheap to import."""

import csv
import io
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from SegmentationUncertaintyLib.core.errors import InputError, Reason, private
from SegmentationUncertaintyLib.io.held_files import remedy_for

SEPARATORS = ",;\t|"
MAX_TABLE_MB = 50
MAX_TITLE_ROWS = 100
NO_VALUE = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null"}
# The two ways to make a spreadsheet keep text as it is: ="007" and '007.
_PROTECTED = re.compile(r"""^="(.*)"$|^'([-=+@\d].*)$""")


@dataclass(frozen=True)
class Row:
    """`name` is the cell of the key column. `cells` are the others that hold a value, by heading."""

    line: int
    name: str
    cells: dict[str, str]
    problem: Reason | None


class NoSuchColumnError(InputError):
    """The table is of something else."""


def words(text: str) -> str:
    """Spell "Height (cm)" as "height_cm"."""
    return re.sub(r"[\W_]+", "_", text.casefold()).strip("_")


def read_rows(path: Path, key: str, known_headings: Mapping[str, str]) -> list[Row]:
    """Read the rows below the header, which has a column `key`. `known_headings` renames columns."""
    lines = io.StringIO(read_text(path)).readlines()
    line, separator, header = _find_header(path, lines, key, known_headings)
    # Strict, because a quotation mark that is never closed would swallow the rows below it.
    reader = csv.reader(lines[line:], delimiter=separator, skipinitialspace=True, strict=True)
    rows, start = [], line + 1
    try:
        for record in reader:
            cells = [_PROTECTED.sub(r"\1\2", cell.strip()) for cell in record]
            if any(cells) and not _repeats(header, cells):
                rows.append(_row(path, start, header, cells, key))
            start = line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(path, f", line {start}: {error}. Check the quotation marks there.") from error
    return rows


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TABLE_MB * 2**20:
            raise InputError(path, f" is over {MAX_TABLE_MB} MB, too large for a table. Split it.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(path, ' is not UTF-8 text. Save the table as "CSV UTF-8".') from error
    except OSError as error:
        remedy = remedy_for(error, "Check the path.")
        raise InputError(path, f" cannot be read ({error.strerror}). {remedy}") from error


def _find_header(
    path: Path, lines: list[str], key: str, renamed: Mapping[str, str]
) -> tuple[int, str, list[str]]:
    """Return the number, separator and headings of the line that has `key` and most other known ones."""
    known = set(renamed.values())
    candidates = []
    for separator in SEPARATORS:
        reader = csv.reader(lines[:MAX_TITLE_ROWS], delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            for cells in reader:
                headings = [renamed.get(heading, heading) for heading in map(words, cells)]
                candidates.append((reader.line_num, separator, headings))
    best = max(
        (candidate for candidate in candidates if key in candidate[2]),
        key=lambda candidate: (len(known & set(candidate[2])), sum(map(bool, candidate[2]))),
        default=None,
    )
    if best is None:
        raise NoSuchColumnError(path, f" has no column named {key}. Add a header row that names the columns.")
    for heading in known:
        if best[2].count(heading) > 1:
            raise InputError(path, f" has more than one column for {heading}. Remove or rename the others.")
    return best


def _repeats(header: list[str], cells: list[str]) -> bool:
    return sum(words(cell) == heading != "" for heading, cell in zip(header, cells, strict=False)) > 1


def _row(path: Path, line: int, header: list[str], cells: list[str], key: str) -> Row:
    by_heading = {heading: cell for heading, cell in zip(header, cells, strict=False) if heading}
    name, place, problem = by_heading.pop(key, ""), Reason.of(f"Line {line} of ", private(path.name)), None
    if any(cells[len(header) :]):
        problem = Reason.of(place, " has more cells than the header. Quote cells with a separator.")
    elif "\n" in name:
        problem = Reason.of(place, f" has a {key} name that spans lines. Check its quotes.")
    values = {heading: cell for heading, cell in by_heading.items() if cell.casefold() not in NO_VALUE}
    return Row(line, name, values, problem)
