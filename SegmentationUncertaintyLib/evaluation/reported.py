"""Reference numbers from a site's reports, which a table may give in place of contours."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from SegmentationUncertaintyLib.cases.case import Case
from SegmentationUncertaintyLib.cases.columns import number_in
from SegmentationUncertaintyLib.catalogue import Part
from SegmentationUncertaintyLib.declarations import Reported
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.measures.findings import with_derived
from SegmentationUncertaintyLib.quantities import VOLUME, Key
from SegmentationUncertaintyLib.study import Study

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.evaluation.trial import Trial

# Readers' habits stay within this factor. Beyond it lie other units, and values per body surface.
MOST_HABIT_FACTOR = 1.6
MOST_FACTOR = 5.0
# A report rounds to whole millilitres, or to tenths for what is small.
ROUNDING_SHARE = 0.005


def has_numbers(study: Study, case: Case) -> bool:
    return any(column.endswith("_ml") or _reported(study, column, ()) for column in case.columns)


def reported_values(study: Study, case: Case, parts: Iterable[Part]) -> dict[Key, float]:
    """Return the volumes that the case's columns state, and all that follows from them."""
    volumes_ml: dict[Key, np.ndarray] = {}
    for column, text in case.columns.items():
        if reported := _reported(study, column, list(parts)):
            key = Key(reported.structure, reported.phase, VOLUME.name)
            if key in volumes_ml or (number := number_in(text, column, reported.unit)) < 0:
                raise InputError(f"{column} is negative, or is given in two columns. Correct the table.")
            volumes_ml[key] = np.array(number / reported.per_ml)
    values = {key: float(value) for key, value in with_derived(study, volumes_ml).items()}
    for key, value in values.items():
        if value < study.quantity(key).limits[0]:
            raise InputError(f"its numbers make {key} {value:.0f}. Check that no two columns are exchanged.")
    return values


def require_comparable(trials: Sequence["Trial"]) -> None:
    """Refuse numbers that are in another unit, or that were copied from our own results."""
    pairs: dict[Key, list[tuple[float, float]]] = {}
    for trial in (trial for trial in trials if not trial.truth):
        for key, reported in trial.true_values.items():
            if key.quantity == VOLUME.name and reported and trial.findings.values[key][0]:
                pairs.setdefault(key, []).append((reported, trial.findings.values[key][0]))
    for key, numbers in pairs.items():
        reported, ours = np.transpose(numbers)
        most = MOST_HABIT_FACTOR if trials[0].findings.study.site_spreads else MOST_FACTOR
        if not 1 / most < (ratio := np.median(reported / ours)) < most:
            raise InputError(
                f"The table's numbers for {key} are typically {ratio:.2g} times ours. Check that they are in "
                "millilitres or grams, not per body surface, and in the right column."
            )
        if len(numbers) > 2 and np.mean(np.abs(reported - ours) <= ROUNDING_SHARE * ours) > 0.7:
            raise InputError(
                f"The table's numbers for {key} equal our own results, so they cannot show our error. Give "
                "numbers that were measured without this tool."
            )


def _reported(study: Study, column: str, parts: Sequence[Part]) -> Reported | None:
    """Know a report's heading with any spaces and case, and without its unit; and "Left kidney [ml]"."""
    known: Mapping[str, Reported] = {
        **{f"{name}_{phase or ''}_ml": Reported(name, phase) for name, phase in parts},
        **study.reported,
        **{name.rpartition("_")[0]: reported for name, reported in study.reported.items()},
    }
    return {_squeezed(name): reported for name, reported in known.items()}.get(_squeezed(column))


def _squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
