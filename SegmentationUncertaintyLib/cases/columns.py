"""The columns of a case that its analysis uses."""

from typing import Any

from SegmentationUncertaintyLib.cases.case import Case
from SegmentationUncertaintyLib.catalogue import CARDIAC, Study
from SegmentationUncertaintyLib.errors import InputError

TRUTHS = dict.fromkeys(("yes", "y", "true", "1", "x"), True) | dict.fromkeys(("no", "n", "false", "0"), False)
BODY_COLUMNS = ("height_cm", "weight_kg")
FRAME_COLUMNS = ("ed_frame", "es_frame")


def own_arguments(study: Study, case: Case) -> dict[str, Any]:
    """Turn the columns that the analysis uses into its arguments."""
    arguments: dict[str, Any] = {}
    if text := case.columns.get("post_operative"):
        if text.casefold() not in TRUTHS:
            raise InputError(f"post_operative is {text!r}. Write yes or no.")
        if TRUTHS[text.casefold()]:
            arguments["post_operative"] = True
    if study == CARDIAC:
        if all(column in case.columns for column in BODY_COLUMNS):
            arguments |= {column: _number(case, column) for column in BODY_COLUMNS}
        for column in FRAME_COLUMNS if "cine" in case.inputs else ():
            if column in case.columns:
                if not (frame := _number(case, column)).is_integer():
                    raise InputError(f"{column} is {case.columns[column]!r}. Write a whole number, from 0.")
                arguments[column] = int(frame)
    return arguments


def _number(case: Case, column: str) -> float:
    # No height, weight or frame reaches a thousand, so a comma is a decimal mark.
    text = case.columns[column].casefold().removesuffix(column.rpartition("_")[2]).replace(",", ".")
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{column} is {case.columns[column]!r}. Write a plain number.") from None
