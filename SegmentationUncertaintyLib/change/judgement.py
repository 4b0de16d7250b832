"""From the series and the pairs of visits to every change and verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeVar

from SegmentationUncertaintyLib.change.criteria import Criteria
from SegmentationUncertaintyLib.change.error_model import (
    Contrast,
    bounded_contrast,
    paired_contrast,
    volume_of,
)
from SegmentationUncertaintyLib.change.summary import (
    DiameterResponse,
    Difference,
    Response,
    Series,
    Status,
    Trend,
)
from SegmentationUncertaintyLib.change.targets import by_diameters, choose_targets
from SegmentationUncertaintyLib.change.tracking import Track, tracks
from SegmentationUncertaintyLib.change.verdicts import (
    Contrasts,
    NewLesions,
    derived_changes,
    nadir_of,
    response_of,
    volume_changes,
)
from SegmentationUncertaintyLib.change.visits import Pairing, Visit
from SegmentationUncertaintyLib.flags import Severity
from SegmentationUncertaintyLib.quantities import VOLUME, Derived, Key
from SegmentationUncertaintyLib.results.summary import Verdict
from SegmentationUncertaintyLib.study import Study

AnyResponse = TypeVar("AnyResponse", bound=Response)


@dataclass(frozen=True, eq=False)
class Judgement:
    headline: str | None
    changes: list[Difference]
    responses: list[Response]
    by_diameters: DiameterResponse | None
    tracks: list[Track]


def judge(all_series: Sequence[Series], pairs: Sequence[Pairing], criteria: Criteria) -> Judgement:
    """The series and the pairs begin at the baseline."""
    latest = pairs[0].latest
    study, first = latest.prediction.study, pairs[0].earlier.number - 1
    contrasts = {series.key: _contrasts(series, pairs, criteria) for series in all_series}
    changes: list[Difference] = []
    for series in all_series:
        if (sd := rescan_sd(study, series.key)) is None:
            changes += volume_changes(series, contrasts[series.key], criteria.level)
        else:
            changes += derived_changes(series, pairs[0].error.correlation, sd, criteria.level)

    # Of several phases, the first is judged.
    volumes = {
        series.structure: series
        for series in all_series
        if (series.quantity, series.phase) == (VOLUME.name, latest.summary.phases[0])
    }
    headline = _headline(study, volumes, criteria)
    compared = [name for name, series in volumes.items() if series.points[0] and series.points[-1]]
    # Without a guideline, diameters are those of the only structure.
    followed = headline or (compared[0] if len(compared) == 1 and pairs[0].alignment else None)
    targets = choose_targets(pairs[0], followed)
    nadirs = {nadir_of(volumes[name]) for name in compared}
    found = tracks(pairs[0], [pairs[scan] for scan in sorted(nadirs - {0})], criteria, targets)

    responses = []
    for name, series in volumes.items():
        response = response_of(series, contrasts[series.key], criteria, _new_lesions(study, name, found))
        nadir = None if response.nadir is None else first + response.nadir
        responses.append(_if_sound(replace(response, nadir=nadir), pairs))
    diameters = None
    if followed and study.lesions:
        diameters = by_diameters(followed, targets, pairs, criteria, _new_lesions(study, followed, found))
        named = [track.lesion.id for track in found if track.lesion.target]
        diameters = _if_sound(replace(diameters, targets=named), pairs)
    return Judgement(headline, changes, responses, diameters, found)


def rescan_sd(study: Study, key: Key) -> float | None:
    quantity = study.quantity(key)
    return quantity.rescan_sd if isinstance(quantity, Derived) else None


def _contrasts(series: Series, pairs: Sequence[Pairing], criteria: Criteria) -> Contrasts:
    def contrast(scan: int) -> Contrast:
        pair, earlier, latest = pairs[scan], series.points[scan], series.points[-1]
        assert earlier and latest
        visits = pair.earlier, pair.latest
        if not pair.error.paired or any(_is_partly_unknown(visit, series.structure) for visit in visits):
            return bounded_contrast(earlier, latest, pair.error.correlation, criteria.measurable_ml)
        prediction = (visit.prediction.phases[series.phase] for visit in visits)
        before, now = (
            volume_of(samples.structures[series.structure], samples.grid) for samples in prediction
        )
        found = paired_contrast(before, now, pair.error, criteria.measurable_ml)
        # A site's calibration may have taken an offset out of each volume.
        then, since = (
            volume.best / volume.value if volume.best and volume.value else 1 for volume in (earlier, latest)
        )
        return found._replace(ratios=found.ratios * since / then)

    return cache(contrast)


def _is_partly_unknown(visit: Visit, structure: str) -> bool:
    """No sample shows what the image hides or scales wrongly. Only the bounds allow for that."""
    return any(
        flag.volume_factors
        or any(beyond.structure == structure and beyond.volume_ml for beyond in flag.unseen)
        for flag in visit.summary.qc.flags
    )


def _headline(study: Study, volumes: dict[str, Series], criteria: Criteria) -> str | None:
    """Take the first of the study's choices that is measurable at some scan, or else the first there is."""
    choices = [name for name in study.follow_up.headlines if name in volumes]
    compared = [name for name in choices if volumes[name].points[0] and volumes[name].points[-1]]
    measurable = [
        name
        for name in compared
        if any(
            point and point.value >= criteria.measurable_ml and point.value for point in volumes[name].points
        )
    ]
    return next(iter(measurable or compared or choices), None)


def _new_lesions(study: Study, structure: str, found: Sequence[Track]) -> NewLesions:
    """A new lesion of the guideline's own structure counts against all."""
    counted = (structure, *study.follow_up.headlines[:1])
    lesions = [track.lesion for track in found if track.lesion.structure in counted]
    return NewLesions(
        max((lesion.new_probability or 0 for lesion in lesions if lesion.measurable), default=0),
        sum(lesion.status == Status.NEW for lesion in lesions),
        sum(lesion.may_progress() for lesion in lesions),
    )


def _objections(structure: str, pairs: Sequence[Pairing]) -> Iterator[str]:
    for visit in (*(pair.earlier for pair in pairs), pairs[0].latest):
        if visit.summary.verdict_on(structure) == Verdict.FAIL:
            yield f"Scan {visit.number} failed its checks."
        for flag in visit.summary.qc.flags:
            if flag.within_scan and flag.structure == structure and flag.severity != Severity.NOTE:
                yield f"Scan {visit.number} shows only part of it."
    for pair in pairs:
        if pair.may_be_two_patients:
            yield f"Scans {pair.earlier.number} and {pair.latest.number} may be of different patients."


def _if_sound(response: AnyResponse, pairs: Sequence[Pairing]) -> AnyResponse:
    """Withhold a verdict that rests on scans which cannot be compared, or takes a resection for shrinkage."""
    used = [pairs[0], *(pair for pair in pairs if pair.earlier.number - 1 == response.nadir)]
    if reason := next(_objections(response.structure, used), None):
        return replace(
            response,
            verdict=Trend.INDETERMINATE,
            reason=reason,
            progression_probability=None,
            response_probability=None,
        )
    if response.verdict == Trend.RESPONSE and pairs[0].spans_surgery:
        reason = f"{response.reason} But the baseline seems to be from before surgery."
        return replace(response, verdict=Trend.INDETERMINATE, reason=reason)
    return response
