"""Compare the results of one patient along time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib import __version__
from SegmentationUncertaintyLib.change.comparability import Pairing, Visit, pairings, visit_flags
from SegmentationUncertaintyLib.change.criteria import Criteria, criteria_for
from SegmentationUncertaintyLib.change.dates import scan_dates
from SegmentationUncertaintyLib.change.report import write_change
from SegmentationUncertaintyLib.change.summary import (
    Change,
    ChangeQuality,
    NewLesion,
    Response,
    Series,
    Trend,
)
from SegmentationUncertaintyLib.change.verdicts import differences, judged, nadir_of
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.flags import Flag, Severity
from SegmentationUncertaintyLib.progress import Progress, silent
from SegmentationUncertaintyLib.quality.verdict import judge
from SegmentationUncertaintyLib.results.folder import Output, check_destination
from SegmentationUncertaintyLib.results.result import read_sampled
from SegmentationUncertaintyLib.results.summary import Measurement, Summary, Verdict, read_summary
from SegmentationUncertaintyLib.studies.brain.new_lesions import APART_MM, new_lesions
from SegmentationUncertaintyLib.studies.cardiac.cutoffs import LVEF_CUTOFFS_PERCENT, cutoff_flags

MOST_RESULTS = 100
RANO_STRUCTURE = "enhancing_tumor"


def measure_change(
    results: Sequence[Path | str],
    *,
    dates: Sequence[date | str] | None = None,
    out: Path | str | None = None,
    overwrite: bool = False,
    ef_cutoffs_percent: Sequence[float] = LVEF_CUTOFFS_PERCENT,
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
        The fields of `Criteria`.
    """
    folders = [Path(results)] if isinstance(results, Path | str) else [Path(one) for one in results]
    summaries = _read_summaries(folders)
    study = summaries[0].study
    criteria = criteria_for(study, **thresholds)
    days = None if dates is None else [one.isoformat() for one in scan_dates(dates, len(folders))]
    if out is not None:
        check_destination(Path(out), Output.COMPARISON, overwrite=overwrite, inputs=folders)

    progress(0, "Reading the results")
    visits = [Visit(index + 1, summaries[index], read_sampled(one)) for index, one in enumerate(folders)]
    pairs = []
    for pair in pairings(visits):
        pairs.append(pair)
        progress(0.1 + 0.6 * len(pairs) / len(visits), "Matching the scans")
    repeated = [pair.repeated for pair in pairs]
    labels = {one.name: one.label for summary in summaries for one in summary.structures}
    series = list(_series(summaries))
    # A heart is judged at end diastole.
    volumes = [one for one in series if one.quantity == "volume" and one.phase == summaries[0].phases[0]]
    headline = RANO_STRUCTURE if study == "brain" and RANO_STRUCTURE in labels else None
    lesions = [one for each in volumes for one in _lesions(each, visits, pairs, criteria)]

    flags = [flag for visit in visits for flag in visit_flags(visit)]
    flags += [flag for pair in pairs for flag in pair.flags]
    flags += _absence_flags(summaries, labels)
    flags += _lesion_flags(lesions, labels, criteria)
    flags += cutoff_flags(summaries[-1].measurements, cutoffs_percent=ef_cutoffs_percent)
    verdict, risk = judge(0, flags)
    change = Change(
        study=study,
        labels=labels,
        dates=days,
        criteria=criteria,
        headline=headline,
        response=[_response(one, summaries, repeated, criteria, lesions) for one in volumes],
        measurements=[found for one in series for found in differences(one, repeated, criteria.level)],
        new_lesions=lesions,
        series=series,
        qc=ChangeQuality(
            verdict=verdict,
            risk=max(risk, *(one.qc.risk for one in summaries)),
            flags=sorted(flags, key=lambda flag: -list(Severity).index(flag.severity)),
        ),
        provenance={
            "version": __version__,
            "created": datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
            "results": [{key: one.provenance[key] for key in ("created", "conditions")} for one in summaries],
            "likeness_to_latest": [pair.match and pair.match.likeness for pair in pairs],
            "error_correlation_with_latest": repeated,
            "ef_cutoffs_percent": list(ef_cutoffs_percent) if study == "cardiac" else [],
        },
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


def _series(summaries: list[Summary]) -> Iterator[Series]:
    by_key: dict[tuple, list[Measurement | None]] = {}
    for scan, summary in enumerate(summaries):
        for one in summary.measurements:
            if one.quantity not in ("volume", "ejection_fraction"):
                continue
            # A label map cannot hold an empty segment, so one that appears has grown from nothing.
            before = replace(one, value=0.0, lower=0.0, upper=0.0, calibrated=False)
            blank = [before if summary.study == "mask" else None] * scan + [None] * (len(summaries) - scan)
            by_key.setdefault((one.structure, one.phase, one.quantity, one.unit), blank)[scan] = one
    for (structure, phase, quantity, unit), points in by_key.items():
        yield Series(structure=structure, phase=phase, quantity=quantity, unit=unit, points=points)


def _lesions(
    series: Series, visits: list[Visit], pairs: list[Pairing], criteria: Criteria
) -> list[NewLesion]:
    """Return the lesions of a brain that are new since the baseline or since the nadir, each once."""
    if visits[0].summary.study != "brain" or not (series.points[0] and series.points[-1]):
        return []
    found = [
        lesion
        for scan in {0, nadir_of(series)}
        if pairs[scan].same_patient and (match := pairs[scan].match)
        for lesion in new_lesions(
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
    response = judged(series, repeated, criteria, max(chances, default=0))
    for scan in (0, response.nadir or 0, len(summaries) - 1):
        if summaries[scan].qc.verdict == Verdict.FAIL:
            reason = f"Scan {scan + 1} failed its checks."
            return Response(structure=series.structure, verdict=Trend.INDETERMINATE, reason=reason)
    return response


def _absence_flags(summaries: list[Summary], labels: dict[str, str]) -> Iterator[Flag]:
    for number, summary in enumerate(summaries, 1):
        present = {one.name for one in summary.structures}
        if absent := [label for name, label in labels.items() if name not in present]:
            remedy = (
                "A segment counts as zero until it first appears. Check that none was renamed or left out."
                if summary.study == "mask"
                else "Analyse the same sequences at every date."
            )
            yield Flag("structure_absent", f"Scan {number} lacks {', '.join(absent)}. {remedy}")


def _lesion_flags(lesions: list[NewLesion], labels: dict[str, str], criteria: Criteria) -> Iterator[Flag]:
    """Point to each lesion once, by the innermost structure that shows it."""
    shown: list[NewLesion] = []
    for lesion in reversed(lesions):
        if lesion.probability <= 1 - criteria.certainty or any(
            math.dist(lesion.position_lps_mm, other.position_lps_mm) < APART_MM for other in shown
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
