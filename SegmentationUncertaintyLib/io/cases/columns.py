"""The columns of a case that its analysis uses."""

import math
import re
from contextlib import suppress
from typing import Any

from SegmentationUncertaintyLib.core.declarations import Setting
from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.cases.case import Case

TRUTHS = dict.fromkeys(("yes", "y", "true", "1", "x"), True) | dict.fromkeys(("no", "n", "false", "0"), False)


def own_arguments(study: Study, case: Case) -> dict[str, Any]:
    """Turn the columns that the analysis uses into its arguments."""
    arguments: dict[str, Any] = {}
    if text := case.columns.get("post_operative"):
        if text.casefold() not in TRUTHS:
            raise InputError("post_operative is ", private(repr(text), "<text>"), ". Write yes or no.")
        if TRUTHS[text.casefold()]:
            arguments["post_operative"] = True
    for name, setting in study.settings.items():
        column = next((other for other in (name, *setting.other_columns) if other in case.columns), name)
        if {column, *setting.needs} <= {*case.columns, *case.inputs}:
            arguments[name] = _number(case.columns[column], column, setting)
    return arguments


def number_in(text: str, column: str, unit: str) -> float:
    """Read a cell with either decimal mark, and perhaps its unit."""
    digits = text.casefold().removesuffix(unit.casefold()).strip()
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", digits):
        raise InputError(
            f"{column} is ",
            private(repr(text), "<text>"),
            ", where the comma may mark thousands. Write it another way.",
        )
    with suppress(ValueError):
        if math.isfinite(number := float(digits.replace(",", "."))):
            return number
    raise InputError(f"{column} is ", private(repr(text), "<text>"), ". Write a plain number.")


def _number(text: str, column: str, setting: Setting) -> float:
    number = number_in(text, column, setting.unit)
    if setting.kind is int and not number.is_integer():
        raise InputError(
            f"{column} is ",
            private(repr(text), "<text>"),
            f". Write a whole number, from {setting.limits[0]:g}.",
        )
    return setting.kind(number)
