"""Tables as people save them from a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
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
    "height": "height_cm",
    "weight": "weight_kg",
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
    text = _read_text(path)
    try:
        header, records = _find_header(path, text, OTHER_HEADINGS | dict(known_headings))
        return [
            _row(path, line, header, cells)
            for line, cells in records
            if any(cells) and not _repeats(header, cells)
        ]
    except csv.Error as error:
        raise InputError(f"{path} is no CSV table ({error}). Check its quotation marks.") from error


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TABLE_MB * 2**20:
            raise InputError(f"{path} is over {MAX_TABLE_MB} MB, too large for a table of cases. Split it.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f'{path} is not UTF-8 text. Save the table as "CSV UTF-8".') from error
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the path.") from error


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, [_PROTECTED.sub(r"\1\2", cell.strip()) for cell in cells]


def _find_header(
    path: Path, text: str, renamed: Mapping[str, str]
) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """Try each separator on the first rows. The header is the fullest row with a `case` cell."""
    candidates = []
    for separator in SEPARATORS:
        for _, (line, cells) in zip(range(MAX_TITLE_ROWS), _records(text, separator), strict=False):
            header = [renamed.get(heading, heading) for heading in map(words, cells)]
            if "case" in header:
                known = len(set(header) & set(renamed.values()))
                candidates.append((known, sum(map(bool, header)), -line, separator, header))
    if not candidates:
        raise InputError(f"{path} has no column named case. Add a header row such as: case,ed,es")
    *_, negative_line, separator, header = max(candidates)
    for heading in filter(None, header):
        if header.count(heading) > 1 and heading in renamed.values():
            raise InputError(f"{path} has more than one column for {heading}. Remove or rename the others.")
    return header, (record for record in _records(text, separator) if record[0] > -negative_line)


def _repeats(header: list[str], cells: list[str]) -> bool:
    return sum(words(cell) == heading != "" for heading, cell in zip(header, cells, strict=False)) > 1


def _row(path: Path, line: int, header: list[str], cells: list[str]) -> Row:
    by_heading = {heading: cell for heading, cell in zip(header, cells, strict=False) if heading}
    name = by_heading.pop("case", "")
    problem = None
    if any(cells[len(header) :]):
        problem = f"Line {line} of {path.name} has more cells than the header. Quote cells with a separator."
    elif "\n" in name:
        problem = f"The case name that ends on line {line} of {path.name} spans lines. Check its quotes."
    values = {heading: cell for heading, cell in by_heading.items() if cell.casefold() not in NO_VALUE}
    return Row(line, name, values, problem)
