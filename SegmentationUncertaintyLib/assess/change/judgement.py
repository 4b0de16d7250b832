"""From the series and the pairs of visits to every change and verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeVar

from SegmentationUncertaintyLib.assess.change.contrasts import Contrast, contrast, differences_of
from SegmentationUncertaintyLib.assess.change.criteria import Criteria
from SegmentationUncertaintyLib.assess.change.settling import tasks_for
from SegmentationUncertaintyLib.assess.change.summary import (
    DiameterResponse,
    Difference,
    Response,
    Status,
    TimeCourse,
    TrackedLesion,
    Trend,
    once_each,
)
from SegmentationUncertaintyLib.assess.change.targets import by_diameters, choose_targets, progressed
from SegmentationUncertaintyLib.assess.change.tracking import Track, tracks
from SegmentationUncertaintyLib.assess.change.verdicts import (
    Contrasts,
    NewLesions,
    derived_change,
    nadir_of,
    response_of,
    volume_changes,
)
from SegmentationUncertaintyLib.assess.change.visits import Pairing
from SegmentationUncertaintyLib.assess.truths.draws import NOTHING, Truth
from SegmentationUncertaintyLib.core.flags import Severity
from SegmentationUncertaintyLib.core.quantities import VOLUME, Key
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.results.summary import Verdict

AnyResponse = TypeVar("AnyResponse", bound=Response)


@dataclass(frozen=True, eq=False)
class Judgement:
    headline: str | None
    changes: list[Difference]
    responses: list[Response]
    by_diameters: DiameterResponse | None
    tracks: list[Track]


def judge(all_series: Sequence[TimeCourse], pairs: Sequence[Pairing], criteria: Criteria) -> Judgement:
    """The series and the pairs begin at the baseline."""
    latest = pairs[0].latest
    study, first = latest.prediction.study, pairs[0].earlier.number - 1
    contrasts = {series.key: _contrasts(series, pairs, criteria) for series in all_series}
    changes: list[Difference] = []
    for series in all_series:
        if (sd := study.quantity(series.key).rescan_sd) is None:
            changes += volume_changes(series, contrasts[series.key], criteria.level)
        elif series.points[0] and series.points[-1]:
            draws = differences_of(*_truths(pairs[0], series.key), pairs[0].correlation, sd)
            changes.append(derived_change(series, draws, criteria.level))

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

    def concluded(response: AnyResponse) -> AnyResponse:
        sound = _if_sound(response, pairs)
        return replace(
            sound, to_settle=tasks_for(sound, _counted(study, sound.structure, found), pairs, criteria)
        )

    responses = []
    for name, series in volumes.items():
        response = response_of(series, contrasts[series.key], criteria, _new_lesions(study, name, found))
        nadir = None if response.nadir is None else first + response.nadir
        responses.append(concluded(replace(response, nadir=nadir)))
    diameters = None
    if followed and study.lesions:
        others = [link for link in progressed(pairs[0], followed, criteria) if link not in targets]
        diameters = by_diameters(
            followed, targets + others, pairs, criteria, _new_lesions(study, followed, found)
        )
        named = [track.lesion.id for track in found if track.lesion.target]
        added = [track.lesion.id for track in found if track.link in others]
        diameters = concluded(replace(diameters, targets=named, non_targets=added))
    return Judgement(headline, changes, responses, diameters, found)


def _truths(pair: Pairing, key: Key) -> tuple[Truth, Truth]:
    return pair.earlier.truths.quantities.get(key, NOTHING), pair.latest.truths.quantities[key]


def _contrasts(series: TimeCourse, pairs: Sequence[Pairing], criteria: Criteria) -> Contrasts:
    @cache
    def against(scan: int) -> Contrast:
        return contrast(*_truths(pairs[scan], series.key), pairs[scan].correlation, criteria.measurable_ml)

    return against


def _headline(study: Study, volumes: dict[str, TimeCourse], criteria: Criteria) -> str | None:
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


def _counted(study: Study, structure: str, found: Sequence[Track]) -> list[TrackedLesion]:
    """The lesions of the guideline's own structure count against all."""
    counted = (structure, *study.follow_up.headlines[:1])
    return once_each([track.lesion for track in found if track.lesion.structure in counted])


def _new_lesions(study: Study, structure: str, found: Sequence[Track]) -> NewLesions:
    lesions = _counted(study, structure, found)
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
            growth_probability=None,
        )
    if response.verdict == Trend.RESPONSE and pairs[0].spans_surgery:
        reason = f"{response.reason} But the baseline seems to be from before surgery."
        return replace(response, verdict=Trend.INDETERMINATE, reason=reason)
    return response
