"""What has become of each lesion: new, grown, stable, shrunk or gone."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from SegmentationUncertaintyLib.assess.change.appearance import chance_of_absence, thinned
from SegmentationUncertaintyLib.assess.change.contrasts import contrast, percent_range
from SegmentationUncertaintyLib.assess.change.criteria import Criteria, criteria_for
from SegmentationUncertaintyLib.assess.change.links import Link
from SegmentationUncertaintyLib.assess.change.summary import Status, TrackedLesion
from SegmentationUncertaintyLib.assess.change.visits import Pairing
from SegmentationUncertaintyLib.assess.lesions.listing import is_measurable, true_volume
from SegmentationUncertaintyLib.assess.lesions.pieces import HELD_SHARE, Piece

PROBABLE = 0.5
LEAST_NEW_ML, SPECK_ML = 0.05, 0.02
# What the samples alone say counts this much, where the images cannot confirm it.
UNCONFIRMED = 0.45


@dataclass(frozen=True, eq=False)
class Track:
    lesion: TrackedLesion
    link: Link
    pair: Pairing


def tracks(
    baseline: Pairing, nadirs: Sequence[Pairing], criteria: Criteria, targets: Collection[Link]
) -> list[Track]:
    """Follow each lesion from the baseline. One that a nadir lacked is new as well."""
    found = list(_tracks(baseline, criteria, targets))
    for recent in (track for nadir in nadirs for track in _tracks(nadir, criteria, ())):
        if recent.lesion.may_progress():
            found = [_with_growth_of(recent, track) for track in found]
        if recent.lesion.may_be_new(criteria):
            same = [track for track in found if recent.link.later[0] in track.link.later]
            if all(track.lesion.status != Status.NEW for track in same) and (
                recent.lesion.status == Status.NEW or not same
            ):
                is_target = any(track.lesion.target and len(track.link.later) == 1 for track in same)
                found = [track for track in found if track not in same or len(track.link.later) > 1]
                found.append(replace(recent, lesion=replace(recent.lesion, target=is_target)))
    if not found:
        return []

    latest = baseline.latest
    numbers, further = dict(latest.numbers), count(len(latest.numbers) + 1)
    places = latest.prediction.study.places(
        latest.prediction, [_points_now_mm(track.link, track.pair) for track in found]
    )
    ids = [
        next((numbers.pop(piece) for piece in track.link.later[:1] if piece in numbers), 0) or next(further)
        for track in found
    ]
    holding: dict[Piece | None, int] = {
        piece: number
        for track, number in zip(found, ids, strict=True)
        for piece in (*track.link.earlier, *track.link.later)
    }
    numbered = []
    for track, number, (side, lobe) in zip(found, ids, places, strict=True):
        within = holding.get((track.link.later or track.link.earlier)[0].within)
        lesion = replace(track.lesion, id=number, side=side, lobe=lobe, within=within)
        numbered.append(replace(track, lesion=lesion))
    return sorted(numbered, key=lambda track: track.lesion.id)


def _with_growth_of(recent: Track, track: Track) -> Track:
    """A lesion that shrank from the baseline may have grown again since a nadir."""
    if recent.link.later[0] not in track.link.later:
        return track
    chance = max(each.lesion.growth_probability or 0 for each in (recent, track))
    return replace(track, lesion=replace(track.lesion, growth_probability=chance))


def _tracks(pair: Pairing, criteria: Criteria, targets: Collection[Link]) -> list[Track]:
    listed = {*pair.earlier.listed, *pair.latest.listed} if pair.links else set()
    found = [
        Track(_lesion(link, pair, criteria, is_target=link in targets), link, pair)
        for link in pair.links
        if link in targets or listed & {*link.earlier[:1], *link.later[:1]}
    ]
    # A user's own outlines are all meant, however small.
    speck_ml = 0 if pair.latest.prediction.study.follow_up.absent_is_zero else SPECK_ML
    return [
        track
        for track in found
        if max(track.lesion.earlier_ml, track.lesion.latest_ml) > speck_ml
        or track.lesion.may_be_new(criteria)
    ]


def _lesion(link: Link, pair: Pairing, criteria: Criteria, *, is_target: bool) -> TrackedLesion:
    before_ml, now_ml = (sum(piece.volumes_ml[0] for piece in side) for side in (link.earlier, link.later))
    status, change, chance_new, chance_grown = Status.INDETERMINATE, None, None, None
    is_accepted = any(map(pair.latest.has_accepted, link.later[:1]))
    if before_ml and now_ml:
        before, now = (
            true_volume([piece for piece in side if piece.is_segmented], visit.truths)
            for side, visit in ((link.earlier, pair.earlier), (link.later, pair.latest))
        )
        ratios = contrast(before, now, pair.correlation).ratios
        change = percent_range(now_ml / before_ml, ratios, criteria.level)
        grown, shrunk = (
            ratios >= 1 + criteria.increase_percent / 100,
            ratios <= 1 - criteria.decrease_percent / 100,
        )
        chance_grown = float(grown.mean())
        outcomes = {Status.GROWN: grown, Status.SHRUNK: shrunk, Status.STABLE: ~grown & ~shrunk}
        status = next((name for name, met in outcomes.items() if met.mean() >= criteria.certainty), status)
    elif before_ml and _lacking(link.earlier[0], link.later, pair, earlier=False) >= PROBABLE:
        status = Status.GONE
    # A speck in the earlier segmentation does not make a lesion old.
    if link.later and before_ml < LEAST_NEW_ML <= (piece := link.later[0]).shape_ml:
        lacking = _lacking(piece, link.earlier, pair, earlier=True)
        # A reader has seen the lesion, which leaves to us only whether it was there before.
        chance_new = float(lacking >= PROBABLE) if is_accepted else piece.probability * lacking
        status = Status.NEW if chance_new >= PROBABLE else status

    centre_mm = (
        link.later[0].position_lps_mm
        if link.later
        else pair.forward(link.earlier[0].position_lps_mm[None])[0]
    )
    points_mm = _points_now_mm(link, pair)
    assert pair.alignment
    shift_mm = (pair.alignment.rigid.to_later_mm(pair.back(points_mm)) - points_mm).mean(axis=0)
    earlier_axes, latest_axes = (
        side[0].diameters.lengths_mm[0].tolist() if side and (side[0].is_segmented or shown) else None
        for side, shown in ((link.earlier, False), (link.later, status == Status.NEW))
    )
    return TrackedLesion(
        id=0,
        structure=link.structure,
        status=status,
        since=pair.earlier.number - 1,
        position_lps_mm=centre_mm.tolist(),
        earlier_position_lps_mm=pair.alignment.rigid.to_earlier_mm(centre_mm + shift_mm).tolist(),
        shift_lps_mm=(-shift_mm).tolist(),
        earlier_ml=float(before_ml),
        latest_ml=float(now_ml),
        volume_if_real_ml=float(now_ml or sum(piece.shape_ml for piece in link.later)),
        change_percent=change,
        earlier_axes_mm=earlier_axes,
        latest_axes_mm=latest_axes,
        new_probability=chance_new,
        growth_probability=chance_grown,
        measurable=bool(link.later) and _is_measurable(link.later[0], pair.latest.summary.study, criteria),
        target=is_target,
        accepted=is_accepted,
    )


def _is_measurable(piece: Piece, study: str, criteria: Criteria) -> bool:
    """A candidate counts as it would if real. A least volume of the user's own replaces the diameters."""
    if criteria.measurable_ml != criteria_for(study).measurable_ml:
        return piece.shape_ml >= criteria.measurable_ml
    return is_measurable(
        piece if piece.is_segmented else replace(piece, part=replace(piece.part, estimate=piece.shape))
    )


def _lacking(piece: Piece, counterparts: Sequence[Piece], pair: Pairing, *, earlier: bool) -> float:
    """Return the chance that the earlier or the latest visit lacks a lesion, by its samples and images."""
    own, other, carry = (
        (pair.latest, pair.earlier, pair.back) if earlier else (pair.earlier, pair.latest, pair.forward)
    )
    held_ml = sum(counterpart.volumes_ml[1:] for counterpart in counterparts)
    clear = float(np.mean(held_ml < HELD_SHARE * piece.shape_ml))
    rules, images, others = (
        own.prediction.study.follow_up,
        own.prediction.backdrops[None],
        other.prediction.backdrops[None],
    )
    shared = [
        name for name in rules.shown_by.get(piece.structure, images) if name in images and name in others
    ]
    chances = [chance_of_absence(piece, images[name], others[name], carry) for name in shared]
    # A lesion may be plain in one image and faint in another.
    if told := [chance for chance in chances if chance is not None]:
        return clear * max(told)
    # Only the surroundings of a user's outlines are stored, but the user has seen the whole scan.
    grid = other.prediction.phases[None].grid
    index = np.rint(grid.to_index(carry(piece.centre_lps_mm[None])))
    return (
        clear if rules.absent_is_zero and ((index >= 0) & (index < grid.shape)).all() else clear * UNCONFIRMED
    )


def _points_now_mm(link: Link, pair: Pairing) -> np.ndarray:
    points_mm = thinned((link.later or link.earlier)[0].points_lps_mm)
    return points_mm if link.later else pair.forward(points_mm)
