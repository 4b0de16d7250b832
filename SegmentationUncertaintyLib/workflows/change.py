"""Compare the results of one patient along time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.assess.change.comparability import pairings
from SegmentationUncertaintyLib.assess.change.criteria import criteria_for
from SegmentationUncertaintyLib.assess.change.dates import scan_dates
from SegmentationUncertaintyLib.assess.change.flags import (
    absence_flags,
    growth_flags,
    lesion_flags,
    resection_flags,
    visit_flags,
)
from SegmentationUncertaintyLib.assess.change.judgement import judge
from SegmentationUncertaintyLib.assess.change.summary import (
    Change,
    ChangeProvenance,
    ChangeQuality,
    Compared,
    NewLesion,
    TimeCourse,
    once_each,
)
from SegmentationUncertaintyLib.assess.change.visits import Visit
from SegmentationUncertaintyLib.assess.quality.cutoffs import cutoff_flags, declared_cutoffs
from SegmentationUncertaintyLib.assess.quality.verdict import verdict_of
from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.flags import worst_first
from SegmentationUncertaintyLib.core.progress import Progress, silent
from SegmentationUncertaintyLib.core.quantities import VOLUME
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.results.folder import Output, check_destination
from SegmentationUncertaintyLib.io.results.summary import Measurement, Summary, read_summary
from SegmentationUncertaintyLib.report.change.page import write_change
from SegmentationUncertaintyLib.workflows.conclusion import reopened

MOST_RESULTS = 100


def measure_change(
    results: Sequence[Path | str],
    *,
    dates: Sequence[date | str] | None = None,
    baseline: int | Path | str = 1,
    same_patient: bool = False,
    out: Path | str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    **thresholds: Any,
) -> Change:
    """Say how each structure has changed by the latest scan, and how sure that is.

    Parameters
    ----------
    results
        Two or more result folders of one patient, oldest first.
    dates
        One for each result.
    baseline
        One of the results, or its place among them from 1. Earlier ones are only plotted.
    same_patient
        Vouches for scans whose anatomy does not match, which otherwise get no verdict.
    out
        The folder to write, if any.
    thresholds
        The fields of `Criteria`, and a quantity's cut-offs by the name of their setting.
    """
    folders = [Path(results)] if isinstance(results, Path | str) else list(map(Path, results))
    summaries = _read_summaries(folders)
    first = _baseline_of(baseline, folders)
    _require_common_structure(folders[first:], summaries[first:])
    study = study_named(summaries[0].study)
    cutoffs = {name: list(thresholds.pop(name, known.values)) for name, known in declared_cutoffs().items()}
    criteria = criteria_for(study.name, **thresholds)
    days = None if dates is None else [day.isoformat() for day in scan_dates(dates, len(folders))]
    if out is not None:
        check_destination(Path(out), Output.COMPARISON, overwrite=overwrite, inputs=folders)

    progress(0, "Reading the results")
    opened = [
        reopened(folder, summary, criteria.level) for folder, summary in zip(folders, summaries, strict=True)
    ]
    summaries = [summary for summary, _, _ in opened]
    visits = [Visit(number, *result) for number, result in enumerate(opened, 1)][first:]
    pairs = []
    for pair in pairings(visits, is_vouched_for=same_patient):
        pairs.append(pair)
        progress(0.1 + 0.5 * len(pairs) / len(visits), "Matching the scans")
    labels = {structure.name: structure.label for summary in summaries for structure in summary.structures}
    plotted = list(_series(study, summaries))
    progress(0.6, "Measuring the change")
    found = judge([replace(series, points=series.points[first:]) for series in plotted], pairs, criteria)
    lesions = [track.lesion for track in found.tracks]
    doubted = once_each([lesion for lesion in lesions if lesion.may_be_new(criteria)])

    flags = [
        *lesion_flags(doubted, labels, criteria),
        *growth_flags(lesions, found.responses, labels),
        *resection_flags(
            own for own in lesions if own.structure == found.headline and not pairs[0].spans_surgery
        ),
        *(flag for pair in pairs for flag in pair.flags),
        *(flag for visit in visits for flag in visit_flags(visit)),
        *absence_flags(visits, labels),
        *cutoff_flags(study, summaries[-1].measurements, **cutoffs),
    ]
    change = Change(
        study=study.name,
        labels=labels,
        dates=days,
        criteria=criteria,
        headline=found.headline,
        baseline=first,
        spans_surgery=pairs[0].spans_surgery,
        response=found.responses,
        by_diameters=found.by_diameters,
        measurements=found.changes,
        lesions=lesions,
        new_lesions=[
            NewLesion(
                structure=lesion.structure,
                volume_ml=lesion.volume_if_real_ml,
                position_lps_mm=lesion.position_lps_mm,
                probability=lesion.new_probability or 0,
            )
            for lesion in doubted
        ],
        series=plotted,
        qc=ChangeQuality(
            verdict=verdict_of(flags),
            risk=max(visit.summary.qc.risk for visit in visits),
            flags=worst_first(flags),
        ),
        provenance=ChangeProvenance(
            results=[
                Compared(summary.provenance.created, summary.provenance.conditions) for summary in summaries
            ],
            likeness_to_latest=[
                *[None] * first,
                *(pair.match.likeness if pair.match else None for pair in pairs),
            ],
            error_correlation_with_latest=[0.0] * first + [pair.correlation for pair in pairs],
            cutoffs=cutoffs,
        ),
    )
    if out is not None:
        progress(0.8, "Writing the comparison")
        write_change(change, pairs, found.tracks, Path(out), overwrite=overwrite)
    progress(1, "Done")
    return change


def _baseline_of(baseline: int | Path | str, folders: list[Path]) -> int:
    """A folder's name prevails over a number, which it may look like."""
    places = {str(number): number - 1 for number in range(1, len(folders))}
    resolved = [folder.resolve() for folder in folders[:-1]]
    if not isinstance(baseline, int) and Path(baseline).resolve() in resolved:
        return resolved.index(Path(baseline).resolve())
    if str(baseline) not in places:
        raise InputError(
            f"The baseline {baseline} is none of the earlier results. Give one of their folders, or a number "
            f"from 1 to {len(folders) - 1}."
        )
    return places[str(baseline)]


def _read_summaries(folders: list[Path]) -> list[Summary]:
    if not 2 <= len(folders) <= MOST_RESULTS:
        raise InputError(
            f"Give 2 to {MOST_RESULTS} results of one patient, oldest first, not {len(folders)}."
        )
    summaries = [read_summary(folder) for folder in folders]
    for folder, summary in zip(folders, summaries, strict=True):
        if summary.study != summaries[0].study:
            raise InputError(
                folders[0],
                f" is a {summaries[0].study} result and ",
                folder,
                f" a {summary.study} result. Give results of one kind.",
            )
    return summaries


def _require_common_structure(folders: list[Path], summaries: list[Summary]) -> None:
    first, last = ({part.name for part in summary.structures} for summary in (summaries[0], summaries[-1]))
    if not first & last:
        raise InputError(
            folders[0],
            " and ",
            folders[-1],
            " have no structure in common. Analyse the same sequences, or give the segments the same names.",
        )


def _series(study: Study, summaries: list[Summary]) -> Iterator[TimeCourse]:
    by_key: dict[tuple, list[Measurement | None]] = {}
    for scan, summary in enumerate(summaries):
        for point in summary.measurements:
            if point.quantity != VOLUME.name and study.quantity(point.key).rescan_sd is None:
                continue
            before = replace(point, value=0.0, lower=0.0, upper=0.0, sample_lower=0.0, sample_upper=0.0)
            before = replace(before, calibrated=False, adjusted=None)
            blank = [before if study.follow_up.absent_is_zero else None] * scan + [None] * (
                len(summaries) - scan
            )
            by_key.setdefault((point.structure, point.phase, point.quantity, point.unit), blank)[scan] = point
    for (structure, phase, quantity, unit), points in by_key.items():
        yield TimeCourse(structure=structure, phase=phase, quantity=quantity, unit=unit, points=points)
