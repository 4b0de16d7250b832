"""Estimate a cohort's group means from all its automatic values and the few cases that a reader contoured."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from itertools import compress, islice
from pathlib import Path

import numpy as np

from SegmentationUncertaintyLib.assess.cohort import ALL_GROUPS, NO_GROUP
from SegmentationUncertaintyLib.assess.cohort.means import LEAST_REFERENCES, Mean, Patients, group_means
from SegmentationUncertaintyLib.core.catalogue import Structure
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.options import Labels, Options
from SegmentationUncertaintyLib.io.outlines import listed
from SegmentationUncertaintyLib.io.results.folder import Output, staged
from SegmentationUncertaintyLib.io.results.names import safe_stems
from SegmentationUncertaintyLib.io.results.summary import read_summary
from SegmentationUncertaintyLib.report import wording
from SegmentationUncertaintyLib.report.cohort_figures import agreement_figure, means_figure, save
from SegmentationUncertaintyLib.workflows.cohort.contoured import contoured_cases, reference_values
from SegmentationUncertaintyLib.workflows.cohort.draw import require_finished
from SegmentationUncertaintyLib.workflows.cohort.entries import Cohort, Decision, read_cohort
from SegmentationUncertaintyLib.workflows.cohort.estimates import (
    Estimate,
    Estimates,
    read_estimates,
    state_of,
)
from SegmentationUncertaintyLib.workflows.cohort.folder import CohortFolder, save_json
from SegmentationUncertaintyLib.workflows.cohort.tables import write_tables
from SegmentationUncertaintyLib.workflows.cohort.values import column_name

MOST_FIGURES = 24


@dataclass(frozen=True)
class _Column:
    """One quantity's values, with NaN for the cases that have none."""

    title: str
    unit: str
    automatic: np.ndarray
    reference: np.ndarray


def estimate_means(
    out: Path | str,
    *,
    labels: Labels | None = None,
    level: float = Options.level,
    widths: Mapping[str, float] | None = None,
    tool: str | None = None,
) -> Estimates:
    """Write `estimates.csv`, the figures and the methods paragraph.

    Parameters
    ----------
    labels
        Each structure's values in the reader's label maps, if those are not the usual ones.
    widths
        The wanted width of some quantities' intervals. The advice says how many more cases that takes.
    tool
        The name and version of what made the masks, for the paragraph. It is remembered.
    """
    cohort, widths, level = read_cohort(out), widths or {}, Options(level=level).level
    require_finished(cohort)
    drawn, (columns, structures) = contoured_cases(cohort), _automatic_values(cohort)
    for name, width in widths.items():
        if name not in columns or not width > 0:
            raise InputError(
                f"Give a width above 0, for one of {listed(list(columns))}. {name}={width:g} is not."
            )
    places = {name: place for place, name in enumerate(cohort.entries)}
    for case, values in zip(drawn, reference_values(cohort, drawn, structures, labels), strict=True):
        for name in values.keys() & columns.keys():
            columns[name].reference[places[case.name]] = values[name]

    cases = [entry.case for entry in cohort.entries.values()]
    groups = np.array([case.group or NO_GROUP for case in cases])
    patients = np.unique([case.patient for case in cases], return_inverse=True)[1]
    is_rejected = np.array([entry.decision == Decision.REJECT for entry in cohort.entries.values()])
    rows, advice = [], []
    for name, column in columns.items():
        for group, mean in _means(_with_stand_ins(column, is_rejected, groups), groups, patients).items():
            ends = mean.value - mean.half_width(level), mean.value + mean.half_width(level)
            rows.append(Estimate(group, name, mean.value, *ends, level, mean.patients, mean.references))
            if name in widths:
                advice.append(_advice(rows[-1], mean, widths[name]))
    if not rows:
        raise InputError(f"A mean needs the contours of at least {LEAST_REFERENCES} patients. Draw more.")
    if lacking := sorted({*groups.tolist()} - {row.group for row in rows}) * (len(set(groups)) > 1):
        advice.append(
            f"Draw more to estimate {listed(lacking)}: a group needs {LEAST_REFERENCES} contoured patients."
        )

    earlier = read_estimates(cohort)
    estimates = Estimates(
        rows=rows,
        state=state_of(cohort),
        tool=tool or (earlier.tool if earlier else ""),
        contoured=[case.name for case in drawn],
        rejected=[case.name for case in compress(cases, is_rejected)],
        failed=[case.name for case in cohort.failed],
        advice=advice,
    )
    folder = CohortFolder(cohort.folder)
    with staged(folder.figures, Output.FIGURES, overwrite=True) as staging:
        shown = list(islice(dict.fromkeys([*widths, *(row.quantity for row in rows)]), MOST_FIGURES))
        for name, stem in safe_stems(shown).items():
            kept = replace(columns[name], automatic=np.where(is_rejected, np.nan, columns[name].automatic))
            _draw(staging / stem, kept, groups, [row for row in rows if row.quantity == name])
    save_json(folder.estimates, estimates)
    write_tables(folder.path)
    return estimates


def _automatic_values(cohort: Cohort) -> tuple[dict[str, _Column], dict[str, Structure]]:
    """Read the unedited results. An edit began as the result, and only the doubtful cases get one."""
    folder, count = CohortFolder(cohort.folder), len(cohort.entries)
    columns: dict[str, _Column] = {}
    structures: dict[str, Structure] = {}
    for place, name in enumerate(cohort.entries):
        summary = read_summary(folder.result(name))
        structures = {own.name: own for own in summary.structures} | structures
        for found in summary.measurements:
            if (column := column_name(found)) not in columns:
                title = f"{summary.label_of(found.structure)}: {wording.quantity_text(found)}"
                columns[column] = _Column(title, found.unit, *np.full((2, count), np.nan))
            columns[column].automatic[place] = found.value
    for own in columns.values() if cohort.study.follow_up.absent_is_zero else ():
        np.nan_to_num(own.automatic, copy=False)
    return columns, structures


def _with_stand_ins(column: _Column, is_rejected: np.ndarray, groups: np.ndarray) -> _Column:
    """The references correct any stand-in, so a rejected patient can count without its number."""
    automatic, is_known = column.automatic.copy(), np.isfinite(column.automatic)
    for group in set(groups[is_rejected]):
        usual = automatic[is_known & ~is_rejected & (groups == group)]
        automatic[is_known & is_rejected & (groups == group)] = np.median(usual) if len(usual) else 0
    return replace(column, automatic=automatic)


def _means(column: _Column, groups: np.ndarray, patients: np.ndarray) -> dict[str, Mean]:
    def of(chosen: np.ndarray) -> Patients:
        known = chosen & np.isfinite(column.automatic)
        drawn = known & np.isfinite(column.reference)
        pairs = ((column.automatic, known), (column.automatic, drawn), (column.reference, drawn))
        return Patients(*(_by_patient(values[own], patients[own]) for values, own in pairs))

    named = {name: of(groups == name) for name in set(groups.tolist())}
    named = {name: own for name, own in named.items() if len(own.automatic) and named.keys() != {NO_GROUP}}
    return group_means(named, of(np.ones(len(groups), bool)))


def _by_patient(values: np.ndarray, patients: np.ndarray) -> np.ndarray:
    counts = np.bincount(patients)
    return np.bincount(patients, values)[counts > 0] / counts[counts > 0]


def _advice(row: Estimate, mean: Mean, width: float) -> str:
    def width_with(count: int) -> float:
        return 2 * mean.half_width(row.level, count / mean.references)

    subject, counts = f"{row.quantity} of {row.group}", range(mean.references, mean.patients + 1)
    needed = next((count for count in counts if width_with(count) <= width), None)
    if needed is None:
        return (
            f"{subject}: a width of {width:g} needs more patients. Contouring all {mean.patients} would give "
            f"about {wording.number_text(width_with(mean.patients))}."
        )
    if needed == mean.references:
        return f"{subject}: the width is already within {width:g}."
    return f"{subject}: about {needed - mean.references} more contoured patients give a width of {width:g}."


def _draw(stem: Path, column: _Column, groups: np.ndarray, rows: Sequence[Estimate]) -> None:
    if not rows:
        return
    values = {name: column.automatic[groups == name] for name in sorted(set(groups.tolist()) - {NO_GROUP})}
    values = {ALL_GROUPS: column.automatic} | values
    means = {row.group: (row.mean, row.lower, row.upper) for row in rows if row.group in values}
    title, unit, automatic, reference = astuple(column)
    save(means_figure(title, unit, values, means, rows[0].level), f"{stem}-means")
    if np.isfinite(automatic - reference).sum() >= LEAST_REFERENCES:
        save(agreement_figure(title, unit, automatic, reference, groups), f"{stem}-agreement")
