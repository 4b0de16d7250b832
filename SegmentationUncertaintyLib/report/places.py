"""The places that a result's words name, and the slices that its page shows of them."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np

from SegmentationUncertaintyLib.assess.quality.slices import slice_position
from SegmentationUncertaintyLib.core.catalogue import Part, Phase
from SegmentationUncertaintyLib.core.checked import SliceToCheck
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.questions import Question
from SegmentationUncertaintyLib.io.results.lesions import Lesion
from SegmentationUncertaintyLib.io.results.summary import Summary

LEAST_SLICES, MOST_SLICES = 4, 12
# Lesions add slices only while each is still printed twice, with and without its uncertainty.
MOST_PAIRED_SLICES = 6


@dataclass(frozen=True)
class Place:
    """`point` is an index of the samples' grid, `image` the one that shows it best, `mark` its short name.

    Attributes
    ----------
    reach_mm
        How far a lesion extends from the point. The viewer zooms in on it.
    scan, shift
        The earlier visit to show beside it, from 0, and by how many voxels the tissue lay elsewhere then.
    """

    phase: Phase
    image: str
    point: tuple[float, ...]
    mark: str = ""
    structure: str | None = None
    reach_mm: float = 0
    scan: int | None = None
    shift: tuple[float, ...] = (0, 0, 0)

    @property
    def address(self) -> str:
        return json.dumps(vars(self))


class Places(NamedTuple):
    """In the order of a result's lists. Not every flag has a place."""

    flags: list[Place | None]
    questions: list[Place | None]
    lesions: list[Place | None]
    slices_to_check: list[Place | None]


def place_at(
    prediction: Prediction, phase: Phase, position_lps_mm: Sequence[float], structure: str | None
) -> Place:
    grid = prediction.phases[phase].grid
    point = grid.to_index(position_lps_mm).clip(0, np.subtract(grid.shape, 1)).round(2)
    return Place(phase, _image_showing(prediction, phase, structure), tuple(point.tolist()), "", structure)


def named_places(summary: Summary, prediction: Prediction) -> Places:
    letters = iter(ascii_lowercase)
    doubtful = {(own.structure, own.phase): own.slice_to_look_at for own in summary.qc.structures}

    def place(found: Question | Flag | Lesion | SliceToCheck) -> Place | None:
        phase, name = getattr(found, "phase", None) or summary.phases[0], getattr(found, "structure", "")
        position = found.position_lps_mm
        # A flag about a whole structure leads to the slice that the headline names.
        if position is None and (number := doubtful.get((name, phase))):
            position = slice_position(prediction.phases[phase], name, prediction.slice_axis, number - 1)
        if position is None:
            return None
        own = place_at(prediction, phase, position, name)
        if isinstance(found, Flag):
            return replace(own, mark=next(letters, "+"))
        if isinstance(found, Lesion):
            ends_mm = [math.dist(position, end) for axis in found.axes_lps_mm for end in axis]
            return replace(own, mark=str(found.id), reach_mm=round(max([1, *ends_mm]), 1))
        return own

    kinds = summary.qc.flags, summary.questions, summary.lesions, summary.slices_to_check
    return Places(*(list(map(place, kind)) for kind in kinds))


def opening_place(summary: Summary, prediction: Prediction, places: Places) -> Place:
    """Return that of the gravest flag, or else the fullest slice: a mere note is not the main finding."""
    grave = (
        own
        for own, flag in zip(places.flags, summary.qc.flags, strict=True)
        if flag.severity != Severity.NOTE
    )
    return next(filter(None, grave), None) or fullest_place(prediction, summary.phases[0])


def shown_slices(
    prediction: Prediction, uncertainty: Mapping[Phase, Image], notes: list[Place], lesions: list[Place]
) -> list[list[Place]]:
    """Group places by slice: those of the notes, the fullest slices, lesions, and then the most doubtful."""
    slices: dict[tuple[Phase, int], list[Place]] = {}
    fullest = [fullest_place(prediction, phase) for phase in prediction.phases]
    for places, most in (
        (notes, MOST_SLICES),
        ([] if lesions else fullest, MOST_PAIRED_SLICES),
        (lesions, MOST_PAIRED_SLICES),
        (_doubtful_places(prediction, uncertainty, slices), LEAST_SLICES),
    ):
        for place in places:
            key = place.phase, round(place.point[prediction.slice_axis])
            if key in slices or len(slices) < most:
                slices.setdefault(key, []).append(place)
            elif not place.mark:
                break
    return list(slices.values())


def fullest_place(prediction: Prediction, phase: Phase) -> Place:
    """Return the point at which the slices with the most structure cross."""
    samples, point = prediction.phases[phase], []
    for axis, size in enumerate(samples.grid.shape):
        counts = np.zeros(size)
        for part in samples.structures.values():
            counts[part.box[axis]] += np.count_nonzero(part.estimate, axis=tuple({0, 1, 2} - {axis}))
        point.append(float(counts.argmax() if counts.any() else size // 2))
    return Place(phase, _image_showing(prediction, phase, None), tuple(point))


def structure_places(prediction: Prediction) -> dict[Part, Place]:
    """Return the middle of each structure's fullest slice."""
    places, axis = {}, prediction.slice_axis
    for phase, samples in prediction.phases.items():
        for name, part in samples.structures.items():
            slices = np.moveaxis(part.estimate, axis, 0)
            index = np.argmax([np.count_nonzero(plane) for plane in slices])
            if slices[index].any():
                point = np.insert(np.argwhere(slices[index]).mean(axis=0), axis, index)
                position_lps_mm = samples.grid.cropped(part.box).to_lps_mm(point).tolist()
                places[name, phase] = place_at(prediction, phase, position_lps_mm, name)
    return places


def _doubtful_places(
    prediction: Prediction, uncertainty: Mapping[Phase, Image], taken: Mapping[tuple[Phase, int], object]
) -> Iterator[Place]:
    """Go down the slices by their doubt, keeping away from those that are `taken` meanwhile."""
    axis, ranked = prediction.slice_axis, []
    for phase, doubt in uncertainty.items():
        first = prediction.phases[phase].grid.box_covering(doubt.grid)[axis].start
        doubts = np.einsum(doubt.voxels, [0, 1, 2], doubt.voxels, [0, 1, 2], [axis])
        apart = max(np.count_nonzero(doubts > 0.05 * doubts.max()) // (LEAST_SLICES + 2), 1)
        ranked += [(doubts[row], phase, first + row, apart) for row in np.flatnonzero(doubts).tolist()]
    for _, phase, index, apart in sorted(ranked, key=lambda entry: -entry[0]):
        if all(abs(index - other) >= apart for other_phase, other in taken if other_phase == phase):
            point = prediction.phases[phase].grid.to_index(
                uncertainty[phase].grid.corners_lps_mm().mean(axis=0)
            )
            point[axis] = index
            images = list(prediction.backdrops[phase])[:2]
            yield Place(phase, images[len(taken) % len(images)], tuple(point.round(2).tolist()))


def _image_showing(prediction: Prediction, phase: Phase, structure: str | None) -> str:
    stored = prediction.backdrops[phase]
    preferred = prediction.study.follow_up.shown_by.get(structure or "", ())
    return next(name for name in (*preferred, *stored) if name in stored)
