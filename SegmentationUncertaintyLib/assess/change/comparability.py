"""Whether two results can be compared, and how much of their error is shared."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from SegmentationUncertaintyLib.assess.change.appearance import thinned
from SegmentationUncertaintyLib.assess.change.matching import UNMOVED, Anatomy, Match, match
from SegmentationUncertaintyLib.assess.change.shift import aligned, unshifted
from SegmentationUncertaintyLib.assess.change.visits import Pairing, Visit
from SegmentationUncertaintyLib.assess.lesions.listing import MOST_LESIONS
from SegmentationUncertaintyLib.core.declarations import Form
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.quantities import VOLUME

SAME_SCAN_LIKENESS = 0.999
VOXEL_SIZE_FACTOR = 1.5
REDRAWN_SHARE = 0.1
# Nothing tells whether the same person or tool drew two segmentations.
OTHERS_CORRELATION = 0.6


def pairings(visits: list[Visit], *, is_vouched_for: bool = False) -> Iterator[Pairing]:
    """Set each earlier result against the latest."""
    *earlier_visits, latest = visits
    phase, rules = latest.summary.phases[0], latest.prediction.study.follow_up
    anatomy = lru_cache(maxsize=2)(lambda visit, name: Anatomy(visit.prediction.backdrops[phase][name]))
    follows_lesions = all(map(_has_lesions, visits))
    for earlier in earlier_visits:
        scans = f"Scans {earlier.number} and {latest.number}"
        shared = [
            name for name in latest.prediction.backdrops[phase] if name in earlier.prediction.backdrops[phase]
        ]
        name = rules.matched_on if rules.matched_on in shared else next(iter(shared), None)
        found = match(anatomy(earlier, name), anatomy(latest, name)) if name else None
        same_patient = bool(found and found.likeness >= rules.same_patient_likeness)

        flags = []
        if not found:
            message = f"{scans} have no sequence in common, so check yourself that they are of one patient."
            flags.append(Flag("patient_unchecked", message))
        elif not same_patient:
            message = (
                f"{scans} may be of different patients: their anatomy does not match. Check which they are"
                f"{'' if is_vouched_for else ', and if they are of one, give --same-patient'}."
            )
            flags.append(Flag("different_patients", message))
        elif found.likeness > SAME_SCAN_LIKENESS:
            flags.append(Flag("same_scan", f"{scans} seem to be one and the same image.", Severity.NOTE))
        # Little is stored around a user's outlines. On one grid, they have been registered already.
        is_registered = rules.absent_is_zero and _grid(earlier).matches(_grid(latest))
        alignment = None
        if follows_lesions and found and same_patient:
            near_mm = _lesion_points_mm(earlier, latest, found)
            alignment = aligned(found, anatomy(earlier, name), anatomy(latest, name), near_mm)
        elif follows_lesions and is_registered:
            alignment = unshifted(UNMOVED)
        elif follows_lesions:
            message = f"{scans} could not be laid over each other, so look for new lesions yourself."
            flags.append(Flag("lesions_unchecked", message))
        spans_surgery = not earlier.prediction.post_operative and any(
            visit.prediction.post_operative for visit in visits if visit.number > earlier.number
        )
        if spans_surgery:
            message = (
                f"{scans} seem to lie before and after surgery, so what has gone may have been removed. To "
                "judge a treatment, name a scan after the surgery as the baseline."
            )
            flags.append(Flag("spans_surgery", message))
        if unlike := list(_method_differences(earlier, latest)):
            message = (
                f"{scans} differ in {' and '.join(unlike)}, which alone can change a volume. The ranges are "
                "wider for it. Analyse both alike if you can."
            )
            flags.append(Flag("different_methods", message))
        correlation = rules.error_correlation if same_patient and not unlike else 0.0
        if any(
            _is_redrawn(visit) or visit.prediction.is_given or visit.prediction.checks
            for visit in (earlier, latest)
        ):
            correlation = min(correlation, OTHERS_CORRELATION)
        yield Pairing(
            earlier=earlier,
            latest=latest,
            match=found,
            alignment=alignment,
            correlation=correlation,
            spans_surgery=spans_surgery,
            may_be_two_patients=bool(found) and not (same_patient or is_vouched_for or is_registered),
            flags=flags,
        )


def _has_lesions(visit: Visit) -> bool:
    rules = visit.prediction.study.lesions
    return bool(rules and (visit.summary.lists_lesions or not rules.on_request))


def _grid(visit: Visit) -> Grid:
    return next(iter(visit.prediction.phases.values())).grid


def _lesion_points_mm(earlier: Visit, latest: Visit, rigid: Match) -> np.ndarray:
    before_mm, now_mm = (
        np.vstack(
            [np.zeros((0, 3)), *(thinned(piece.points_lps_mm) for piece in visit.listed[:MOST_LESIONS])]
        )
        for visit in (earlier, latest)
    )
    return np.vstack([rigid.to_later_mm(before_mm), now_mm])


def _is_redrawn(visit: Visit) -> bool:
    edits = visit.summary.edits
    return any(
        sum(edit.added_ml + edit.removed_ml for edit in edits if edit.structure == volume.structure)
        > REDRAWN_SHARE * volume.value
        for volume in visit.summary.measurements
        if volume.quantity == VOLUME.name
    )


def _method_differences(earlier: Visit, later: Visit) -> Iterator[str]:
    first, second = earlier.prediction.conditions, later.prediction.conditions
    # The settings that sample around a given mask cannot change its volume.
    is_ours = set(first.inputs).isdisjoint(later.prediction.study.inputs_of(Form.SEGMENTATION))
    if first.method != second.method:
        yield "method"
    elif first.model != second.model:
        yield "model"
    elif is_ours and first.settings | {"samples": 0} != second.settings | {"samples": 0}:
        yield "settings"
    if first.inputs != second.inputs:
        yield "input sequences"
    if bool(earlier.prediction.checks) != bool(later.prediction.checks):
        yield "being checked"
    elif not later.prediction.checks and _is_redrawn(earlier) != _is_redrawn(later):
        yield "being edited"
    sizes_mm = [_grid(visit).spacing_mm.max() for visit in (earlier, later)]
    if max(sizes_mm) > VOXEL_SIZE_FACTOR * min(sizes_mm):
        yield "slice thickness"
