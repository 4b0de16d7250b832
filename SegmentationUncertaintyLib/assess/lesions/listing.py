"""A result's lesions with their bounds, which are estimated ranges: no calibration knows single lesions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from SegmentationUncertaintyLib.assess.lesions.order import listed_among, pieces_by_structure
from SegmentationUncertaintyLib.assess.lesions.pieces import Piece
from SegmentationUncertaintyLib.assess.measures.agreement import pairs_of
from SegmentationUncertaintyLib.assess.measures.surfaces import area_mm2
from SegmentationUncertaintyLib.assess.truths.difficulty import Extent
from SegmentationUncertaintyLib.assess.truths.draws import DRAWS, Truth, Truths
from SegmentationUncertaintyLib.core.boxes import placed
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.io.results.lesions import MEASURABLE_MM, MEASURABLE_SLICES, Bounds, Lesion

MOST_LESIONS = 200

Place = tuple[str | None, str | None]
"""A lesion's side and lobe."""


def lesion_pieces(prediction: Prediction) -> list[Piece]:
    rules = prediction.study.lesions
    return listed_among(pieces_by_structure(prediction.phases[None], rules), rules) if rules else []


def unlisted_flags(pieces: Sequence[Piece]) -> list[Flag]:
    rest = pieces[MOST_LESIONS:]
    rest_ml = sum(piece.volumes_ml[0] for piece in rest if piece.within not in rest)
    message = (
        f"Only the first {MOST_LESIONS} of {len(pieces)} lesions are listed. The others, of {rest_ml:.2g} mL "
        "together, count in the volumes."
    )
    return [Flag("many_lesions", message, Severity.NOTE)] * bool(rest)


def places_of(pieces: Sequence[Piece], prediction: Prediction) -> Sequence[Place]:
    return prediction.study.places(prediction, [piece.points_lps_mm for piece in pieces]) if pieces else []


def listed_lesions(
    pieces: Sequence[Piece], places: Sequence[Place], prediction: Prediction, truths: Truths
) -> list[Lesion]:
    numbers: dict[Piece | None, int] = {piece: number for number, piece in enumerate(pieces, 1)}
    return [
        replace(
            _lesion(numbers[piece], piece, place, truths),
            within=numbers.get(piece.within),
            contents_ml=_contents_ml(piece, prediction),
        )
        for piece, place in zip(pieces, places, strict=True)
    ]


def _contents_ml(piece: Piece, prediction: Prediction) -> dict[str, float]:
    """Measure the other structures within a mass."""
    rules = prediction.study.lesions
    if not (rules and piece.structure in rules.structures[:1]):
        return {}
    return {
        name: float(
            placed(part.estimate, part.box, piece.part.box)[piece.part.estimate].sum() * piece.grid.voxel_ml
        )
        for name, part in prediction.phases[None].structures.items()
        if name != piece.structure and name in prediction.study.structures
    }


def lesion_extent(pieces: Sequence[Piece]) -> Extent:
    """Of the lesion that these pieces make up, if it is real."""
    disputed_ml = 0.0
    for piece in pieces:
        draws, pairs = piece.part.draws.astype(np.float32), pairs_of(piece.members, len(piece.part.draws))
        differing = draws @ (1 - draws).T
        disputed_ml += 2 * float(differing[pairs].sum()) / max(pairs.sum(), 1) * piece.grid.voxel_ml
    volume_ml = sum(piece.shape_ml for piece in pieces)
    return Extent(volume_ml, sum(area_mm2(piece.shape, piece.grid) for piece in pieces), disputed_ml)


def true_volume(pieces: Sequence[Piece], truths: Truths) -> Truth:
    """Of the lesion that these pieces of one structure make up, if it is real."""
    return truths.of_real_lesion(pieces[0].structure, lesion_extent(pieces))


def true_axes_mm(piece: Piece, volumes_ml: np.ndarray) -> np.ndarray:
    """Give each drawn volume the shape of a sample that has the lesion, and return (draws, 2) lengths."""
    holders = np.flatnonzero(piece.holders & (piece.volumes_ml[1:] > 0)) + 1
    shapes = np.random.default_rng(0).choice(holders if holders.size else [0], DRAWS)
    growth = volumes_ml / np.r_[piece.shape_ml, piece.volumes_ml[1:]][shapes]
    return np.asarray(piece.diameters.lengths_mm[shapes] * np.cbrt(growth)[:, None])


def is_measurable(piece: Piece) -> bool:
    axis = piece.grid.axial_axis
    slices = np.moveaxis(piece.part.estimate, axis, 0).any(axis=(1, 2)).sum()
    least_mm = max(MEASURABLE_MM, 2 * piece.grid.spacing_mm[axis])
    return bool(slices >= MEASURABLE_SLICES and piece.lengths_mm[0].min() >= least_mm)


def _lesion(number: int, piece: Piece, place: Place, truths: Truths) -> Lesion:
    volume = truths.of_lesion(piece.structure, lesion_extent([piece]), piece.probability)
    if not piece.is_segmented:
        volume = Truth(0.0, volume.draws)
    axes = map(Truth, piece.lengths_mm[0].tolist(), true_axes_mm(piece, volume.draws).T)
    volume_ml, long_mm, short_mm = (
        Bounds(each.value, *each.bounds(truths.level)) for each in (volume, *axes)
    )
    return Lesion(
        id=number,
        structure=piece.structure,
        probability=piece.probability,
        position_lps_mm=piece.position_lps_mm.tolist(),
        side=place[0],
        lobe=place[1],
        volume_ml=volume_ml,
        long_axis_mm=long_mm,
        short_axis_mm=short_mm,
        measurable=is_measurable(piece),
        volume_if_real_ml=piece.shape_ml,
        axes_lps_mm=piece.diameters.ends_lps_mm.round(3).tolist(),
    )
