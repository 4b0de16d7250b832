"""The visits for the viewer: each earlier one beside the latest, turned and moved but never stretched."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from SegmentationUncertaintyLib.assess.change.matching import Match
from SegmentationUncertaintyLib.assess.change.summary import Change
from SegmentationUncertaintyLib.assess.change.tracking import Track
from SegmentationUncertaintyLib.assess.change.visits import Pairing, Visit
from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.report.change.pictures import change_levels
from SegmentationUncertaintyLib.report.change.wording import NOT_ALIGNED, scan_label
from SegmentationUncertaintyLib.report.pictures import structures_box
from SegmentationUncertaintyLib.report.places import Place, place_at
from SegmentationUncertaintyLib.report.scenes import Scene, Volume, phase_scene


def visit_scenes(
    change: Change, pairs: Sequence[Pairing], tracks: Sequence[Track], difference: Image | None
) -> list[Scene]:
    """Offer the baseline, the scan before the latest, and any that a lesion is new since."""
    latest = pairs[0].latest
    # Only the sequences that show lesions, since each costs as much room as in a report of its own.
    telling = {track.pair.image_showing(name) for track in tracks for name in change.labels}
    candidates = {piece: None for track in tracks for piece in track.link.later[:1] if not piece.is_segmented}

    def scene_of(visit: Visit, phase: Phase) -> Scene:
        scene = phase_scene(visit.prediction, phase, candidates if visit is latest else ())
        return replace(
            scene,
            label=", ".join(filter(None, [scan_label(change, visit.number - 1), scene.label.lower()])),
            images=[own for own in scene.images if own.facts["name"] in telling] or scene.images,
            drawn=[replace(own, part=None) for own in scene.drawn],
        )

    scenes = [scene_of(latest, phase) for phase in latest.prediction.phases]
    if difference:
        scenes[0].drawn.append(Volume(difference.voxels, difference.grid, {}, levels=change_levels))
    for pair in pairs:
        if pair in (pairs[0], pairs[-1], *(track.pair for track in tracks)):
            match = pair.alignment.rigid if pair.alignment else _centred(pair)
            for beside, phase in enumerate(latest.prediction.phases):
                scene = scene_of(pair.earlier, phase)
                for volumes in (scene.images, scene.drawn):
                    volumes[:] = [replace(own, grid=match.later_grid(own.grid)) for own in volumes]
                remark = "" if pair.alignment else NOT_ALIGNED
                scenes.append(replace(scene, scan=pair.earlier.number - 1, beside=beside, remark=remark))
    return scenes


def lesion_place(track: Track) -> Place:
    lesion, latest = track.lesion, track.pair.latest.prediction
    place, grid = place_at(latest, None, lesion.position_lps_mm, lesion.structure), latest.grids[None]
    then = grid.to_index(np.subtract(lesion.position_lps_mm, lesion.shift_lps_mm))
    return replace(
        place,
        image=track.pair.image_showing(lesion.structure) or place.image,
        reach_mm=round(max([1, *(lesion.earlier_axes_mm or ()), *(lesion.latest_axes_mm or ())]), 1),
        scan=lesion.since,
        shift=tuple((then - grid.to_index(lesion.position_lps_mm)).round(2).tolist()),
    )


def _centred(pair: Pairing) -> Match:
    """Lay scans that were not aligned slice beside slice, with the middles of their structures together."""
    earlier, latest = pair.earlier.prediction, pair.latest.prediction
    (then, then_mm), (now, now_mm) = _pose(earlier), _pose(latest)
    # The middles move apart when a segment comes or goes, which the match of the anatomy does not.
    if (
        pair.match
        and latest.has_sides
        and pair.match.likeness >= latest.study.follow_up.same_patient_likeness
    ):
        then_mm = pair.match.to_earlier_mm(now_mm)
    cosines = then.T @ now
    likeness = np.abs(cosines)
    # Thick slices of two examinations are seldom parallel, and must stay slices.
    likeness[earlier.slice_axis, latest.slice_axis] += 3 * (not latest.has_sides)
    own, others = linear_sum_assignment(likeness, maximize=True)
    turn = (then * np.where(cosines[own, others] < 0, -1, 1)) @ np.linalg.inv(now[:, others])
    return Match(np.c_[turn, then_mm - turn @ now_mm], 0.0)


def _pose(prediction: Prediction) -> tuple[np.ndarray, np.ndarray]:
    """Return the directions of the axes, as columns, and the middle of the structures."""
    grid = next(iter(prediction.grids.values())).cropped(structures_box(prediction, []))
    return grid.index_to_lps[:3, :3] / grid.spacing_mm, grid.corners_lps_mm().mean(axis=0)
