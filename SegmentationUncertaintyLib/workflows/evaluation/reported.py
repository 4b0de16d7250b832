"""Reference numbers from a site's reports, which a table may give in place of contours."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from SegmentationUncertaintyLib.assess.measures.findings import with_derived
from SegmentationUncertaintyLib.core.catalogue import Part
from SegmentationUncertaintyLib.core.declarations import Reported
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.quantities import VOLUME, Key
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.cases.case import Case
from SegmentationUncertaintyLib.io.cases.columns import number_in

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.workflows.evaluation.trial import Trial

# Readers' habits stay within this factor. Beyond it lie other units, and values per body surface.
MOST_HABIT_FACTOR = 1.6
MOST_FACTOR = 5.0
# A report rounds to whole millilitres, or to tenths for what is small.
ROUNDING_SHARE = 0.005
FEWEST_TO_COMPARE = 6
LEAST_SUSPECT_SCATTER, MOST_USUAL_SCATTER = 0.08, 0.15
CLEARLY_CLOSER = 0.5
MOST_BLANK_SHARE = 0.1


def has_numbers(study: Study, case: Case) -> bool:
    return any(column.endswith("_ml") or _reported(study, column, ()) for column in case.columns)


def reported_columns(study: Study, case: Case, parts: Sequence[Part]) -> dict[Key, str]:
    found = ((_reported(study, column, parts), column) for column in case.columns)
    return {Key(own.structure, own.phase, VOLUME.name): column for own, column in found if own}


def reported_values(study: Study, case: Case, parts: Iterable[Part]) -> dict[Key, float]:
    """Return the volumes that the case's columns state, and all that follows from them."""
    volumes_ml: dict[Key, np.ndarray] = {}
    for column, text in case.columns.items():
        if reported := _reported(study, column, list(parts)):
            key = Key(reported.structure, reported.phase, VOLUME.name)
            if key in volumes_ml or (number := number_in(text, column, reported.unit)) < 0:
                raise InputError(f"{column} is negative, or is given in two columns. Correct the table.")
            if not number and study.terms(key.structure).always_exists:
                raise InputError(f"{column} is 0, which it cannot be. Leave the cell empty if it is unknown.")
            volumes_ml[key] = np.array(number / reported.per_ml)
    values = {key: float(value) for key, value in with_derived(study, volumes_ml).items()}
    for key, value in values.items():
        if value < study.quantity(key).limits[0]:
            own = (
                column
                for other, column in reported_columns(study, case, list(parts)).items()
                if other[0] == key[0]
            )
            raise InputError(
                f"{' and '.join(own)} make {key} {value:.0f}. Check that no two columns are exchanged."
            )
    return values


def require_comparable(trials: Sequence["Trial"]) -> None:
    """Refuse numbers that are of something else, in another unit, or copied from our own results."""
    columns = {key: column for trial in trials for key, column in trial.columns.items()}
    for key, column in columns.items():
        stating = [trial for trial in trials if key in trial.columns and key in trial.true_values]
        if stating and (fault := _fault(key, stating)):
            raise InputError(f"The column {column} {fault}")


def _fault(key: Key, trials: Sequence["Trial"]) -> str | None:
    study, reported = trials[0].findings.study, np.array([trial.true_values[key] for trial in trials])
    ours = {
        other: np.array([trial.findings.values[other][0] for trial in trials])
        for other in trials[0].findings.values
        if all(other in trial.findings.values for trial in trials)
    }
    own = np.array([trial.findings.values[key][0] for trial in trials])
    blanks = [trial.case for trial in trials if _is_blank(trial)]
    if len(blanks) > MOST_BLANK_SHARE * len(trials):
        return f"is 0 for {blanks[0]} and others, like their whole rows. Leave a cell empty if it is unknown."
    if not (both := (reported > 0) & (own > 0)).any():
        return "is 0 wherever we find something. Leave a cell empty if it is unknown." if own.any() else None
    reported, own = reported[both], own[both]
    if len(own) >= FEWEST_TO_COMPARE and (misfit := _scatter(reported / own)) > LEAST_SUSPECT_SCATTER:
        rivals = {other: _scatter(reported / values[both].clip(1e-3)) for other, values in ours.items()}
        if rivals[best := min(rivals, key=rivals.__getitem__)] < CLEARLY_CLOSER * misfit:
            return f"does not follow our {key}, but our {best}. Check that it is under the right heading."
        if misfit > max(_scatter(reported), MOST_USUAL_SCATTER):
            return f"does not follow our {key}. Check its heading, and that each number is in its own row."
    most = MOST_HABIT_FACTOR if study.site_spreads else MOST_FACTOR
    if not 1 / most < (ratio := np.median(reported / own)) < most:
        return (
            f"is typically {ratio:.2g} times our {key}. Check that it is in millilitres or grams, not per "
            "body surface, and under the right heading."
        )
    if len(own) > 2 and np.mean(np.abs(reported - own) <= ROUNDING_SHARE * own) > 0.7:
        return (
            "has numbers that equal our own results, so they cannot show our error. Give numbers that were "
            "measured without this tool."
        )
    return None


def _is_blank(trial: "Trial") -> bool:
    """A patient with nothing at all, in whom we find something."""
    found = (trial.findings.values[key][0] > trial.findings.study.negligible_ml for key in trial.true_values)
    return not any(trial.true_values.values()) and any(found)


def _scatter(values: np.ndarray) -> float:
    """Return the factor, as a logarithm, within which three in four values lie around their median."""
    return float(np.quantile(np.abs(np.log(values / np.median(values))), 0.75))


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
