"""Compare the results of one patient along time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import count
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.catalogue import study_named
from SegmentationUncertaintyLib.change.comparability import Pairing, Visit, pairings, visit_flags
from SegmentationUncertaintyLib.change.criteria import Criteria, criteria_for
from SegmentationUncertaintyLib.change.dates import scan_dates
from SegmentationUncertaintyLib.change.report import write_change
from SegmentationUncertaintyLib.change.summary import (
    Change,
    ChangeProvenance,
    ChangeQuality,
    Compared,
    NewLesion,
    Response,
    Series,
    Trend,
)
from SegmentationUncertaintyLib.change.verdicts import differences, nadir_of, response_of
from SegmentationUncertaintyLib.conclusion import with_estimated_ranges
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.flags import Flag, worst_first
from SegmentationUncertaintyLib.progress import Progress, silent
from SegmentationUncertaintyLib.quality.cutoffs import cutoff_flags, declared_cutoffs
from SegmentationUncertaintyLib.quality.verdict import verdict_of
from SegmentationUncertaintyLib.quantities import VOLUME, Derived, Key
from SegmentationUncertaintyLib.results.folder import Output, check_destination
from SegmentationUncertaintyLib.results.result import read_sampled
from SegmentationUncertaintyLib.results.summary import Measurement, Summary, Verdict, read_summary
from SegmentationUncertaintyLib.study import Study

MOST_RESULTS = 100
SAME_LESION_MM = 8.0


def measure_change(
    results: Sequence[Path | str],
    *,
    dates: Sequence[date | str] | None = None,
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
    out
        The folder to write, if any.
    thresholds
        The fields of `Criteria`, and a quantity's cut-offs by the name of their setting.
    """
    folders = [Path(results)] if isinstance(results, Path | str) else [Path(one) for one in results]
    summaries = _read_summaries(folders)
    study = study_named(summaries[0].study)
    cutoffs = {name: list(thresholds.pop(name, known.values)) for name, known in declared_cutoffs().items()}
    criteria = criteria_for(study.name, **thresholds)
    days = None if dates is None else [one.isoformat() for one in scan_dates(dates, len(folders))]
    if out is not None:
        check_destination(Path(out), Output.COMPARISON, overwrite=overwrite, inputs=folders)

    progress(0, "Reading the results")
    predictions = list(map(read_sampled, folders))
    summaries = list(map(with_estimated_ranges, folders, summaries, predictions))
    visits = list(map(Visit, count(1), summaries, predictions))
    pairs = []
    for pair in pairings(visits):
        pairs.append(pair)
        progress(0.1 + 0.6 * len(pairs) / len(visits), "Matching the scans")
    repeated = [pair.repeated for pair in pairs]
    labels = {one.name: one.label for summary in summaries for one in summary.structures}
    series = list(_series(study, summaries))
    # Of several phases, the first is judged.
    volumes = [one for one in series if one.quantity == "volume" and one.phase == summaries[0].phases[0]]
    headline = study.follow_up.headline if study.follow_up.headline in labels else None
    lesions = [one for each in volumes for one in _lesions(each, visits, pairs, criteria)]

    flags = [flag for visit in visits for flag in visit_flags(visit)]
    flags += [flag for pair in pairs for flag in pair.flags]
    flags += _absence_flags(study, summaries, labels)
    flags += _lesion_flags(lesions, labels, criteria)
    flags += cutoff_flags(study, summaries[-1].measurements, **cutoffs)
    verdict, _ = verdict_of(0, flags)
    change = Change(
        study=study.name,
        labels=labels,
        dates=days,
        criteria=criteria,
        headline=headline,
        response=[_response(one, summaries, repeated, criteria, lesions) for one in volumes],
        measurements=[
            found
            for one in series
            for found in differences(one, repeated, criteria.level, _rescan_sd(study, one.key))
        ],
        new_lesions=lesions,
        series=series,
        qc=ChangeQuality(
            verdict=verdict,
            risk=max(summary.qc.risk for summary in summaries),
            flags=worst_first(flags),
        ),
        provenance=ChangeProvenance(
            results=[
                Compared(summary.provenance.created, summary.provenance.conditions) for summary in summaries
            ],
            likeness_to_latest=[pair.match.likeness if pair.match else None for pair in pairs],
            error_correlation_with_latest=repeated,
            cutoffs=cutoffs,
        ),
    )
    if out is not None:
        progress(0.8, "Writing the comparison")
        write_change(change, Path(out), overwrite=overwrite)
    progress(1, "Done")
    return change


def _read_summaries(folders: list[Path]) -> list[Summary]:
    if not 2 <= len(folders) <= MOST_RESULTS:
        raise InputError(
            f"Give 2 to {MOST_RESULTS} results of one patient, oldest first, not {len(folders)}."
        )
    summaries = [read_summary(folder) for folder in folders]
    for folder, summary in zip(folders, summaries, strict=True):
        if summary.study != summaries[0].study:
            raise InputError(
                f"{folders[0]} is a {summaries[0].study} result and {folder} a {summary.study} result. Give "
                "results of one kind."
            )
    first, last = ({one.name for one in summary.structures} for summary in (summaries[0], summaries[-1]))
    if not first & last:
        raise InputError(
            f"{folders[0]} and {folders[-1]} have no structure in common. Analyse the same sequences, or "
            "give the segments the same names."
        )
    return summaries


def _rescan_sd(study: Study, key: Key) -> float | None:
    quantity = study.quantity(key)
    return quantity.rescan_sd if isinstance(quantity, Derived) else None


def _series(study: Study, summaries: list[Summary]) -> Iterator[Series]:
    by_key: dict[tuple, list[Measurement | None]] = {}
    for scan, summary in enumerate(summaries):
        for one in summary.measurements:
            if one.quantity != VOLUME.name and _rescan_sd(study, one.key) is None:
                continue
            before = replace(
                one, value=0.0, lower=0.0, upper=0.0, calibrated=False, sample_lower=0.0, sample_upper=0.0
            )
            blank = [before if study.follow_up.absent_is_zero else None] * scan + [None] * (
                len(summaries) - scan
            )
            by_key.setdefault((one.structure, one.phase, one.quantity, one.unit), blank)[scan] = one
    for (structure, phase, quantity, unit), points in by_key.items():
        yield Series(structure=structure, phase=phase, quantity=quantity, unit=unit, points=points)


def _lesions(
    series: Series, visits: list[Visit], pairs: list[Pairing], criteria: Criteria
) -> list[NewLesion]:
    """Return the lesions that are new since the baseline or since the nadir, each once."""
    if not (series.points[0] and series.points[-1]):
        return []
    found = [
        lesion
        for scan in {0, nadir_of(series)}
        if pairs[scan].same_patient and (match := pairs[scan].match)
        for lesion in visits[-1].sampled.study.new_lesions(
            visits[scan].sampled, visits[-1].sampled, match, series.structure, criteria.measurable_ml
        )
    ]
    found.sort(key=lambda lesion: lesion.probability)
    return list({tuple(lesion.position_lps_mm): lesion for lesion in found}.values())


def _response(
    series: Series,
    summaries: list[Summary],
    repeated: list[float],
    criteria: Criteria,
    lesions: list[NewLesion],
) -> Response:
    chances = [lesion.probability for lesion in lesions if lesion.structure == series.structure]
    response = response_of(series, repeated, criteria, max(chances, default=0))
    for scan in (0, response.nadir or 0, len(summaries) - 1):
        if summaries[scan].qc.verdict == Verdict.FAIL:
            reason = f"Scan {scan + 1} failed its checks."
            return Response(structure=series.structure, verdict=Trend.INDETERMINATE, reason=reason)
    return response


def _absence_flags(study: Study, summaries: list[Summary], labels: dict[str, str]) -> Iterator[Flag]:
    for number, summary in enumerate(summaries, 1):
        present = {one.name for one in summary.structures}
        if absent := [label for name, label in labels.items() if name not in present]:
            remedy = (
                "A segment counts as zero until it first appears. Check that none was renamed or left out."
                if study.follow_up.absent_is_zero
                else "Analyse the same sequences at every date."
            )
            yield Flag("structure_absent", f"Scan {number} lacks {', '.join(absent)}. {remedy}")


def _lesion_flags(lesions: list[NewLesion], labels: dict[str, str], criteria: Criteria) -> Iterator[Flag]:
    """Point to each lesion once, by the innermost structure that shows it."""
    shown: list[NewLesion] = []
    for lesion in reversed(lesions):
        if lesion.probability <= 1 - criteria.certainty or any(
            math.dist(lesion.position_lps_mm, other.position_lps_mm) < SAME_LESION_MM for other in shown
        ):
            continue
        shown.append(lesion)
        left, back, up = lesion.position_lps_mm
        yield Flag(
            "new_lesion",
            f"{labels[lesion.structure]}: a separate lesion of {lesion.volume_ml:.1f} mL "
            f"{'is' if lesion.probability >= criteria.certainty else 'may be'} new. Confirm it on the latest "
            f"scan, at R {-left:.0f}, A {-back:.0f}, S {up:.0f} mm.",
            structure=lesion.structure,
            position_lps_mm=tuple(lesion.position_lps_mm),
        )
