"""Tables that any spreadsheet opens as they were meant."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_table(path: Path, rows: Iterable[Mapping[str, Any]], columns: Sequence[str] | None = None) -> None:
    """Write CSV, by default of every column. Truth values are spelt as in JSON, and None is an empty cell."""
    if columns is None:
        rows = list(rows)
        columns = list(dict.fromkeys(column for row in rows for column in row))
    # Without the byte-order mark, Excel takes the text for the system's code page.
    with path.open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    # The apostrophe keeps a spreadsheet from running a user's text as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


def text_rows(rows: Sequence[Mapping[str, Any]]) -> list[list[str]]:
    """Return a header and the rows as text for a reader, with numbers to three significant digits."""
    header = [column.replace("_", " ") for column in rows[0]]
    return [header, *([_text(value) for value in row.values()] for row in rows)]


def markdown_table(rows: Sequence[Mapping[str, Any]]) -> str:
    header, *body = [[re.sub(r"([|<>\\\[`])", r"\\\1", cell) for cell in row] for row in text_rows(rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body])


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 100 else f"{value:#.3g}"
    return "" if value is None else str(value)
