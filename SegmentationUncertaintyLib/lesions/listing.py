"""A result's lesions with their bounds, which are estimated ranges: no calibration knows single lesions."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from SegmentationUncertaintyLib.calibration.bounds import reader_offset_mm
from SegmentationUncertaintyLib.flags import Flag, Severity
from SegmentationUncertaintyLib.images.grid import Grid
from SegmentationUncertaintyLib.lesions.diameters import LONG_AXIS, SHORT_AXIS
from SegmentationUncertaintyLib.lesions.pieces import Piece, find_lesions
from SegmentationUncertaintyLib.quantities import VOLUME, Measured
from SegmentationUncertaintyLib.results.lesions import Bounds, Lesion
from SegmentationUncertaintyLib.results.prediction import Prediction

MOST_LESIONS = 200
MEASURABLE_MM, MEASURABLE_SLICES = 10.0, 2


def list_lesions(prediction: Prediction, level: float) -> tuple[list[Lesion], list[Flag]]:
    pieces = lesion_pieces(prediction)
    listed, rest = pieces[:MOST_LESIONS], pieces[MOST_LESIONS:]
    message = (
        f"Only the largest {MOST_LESIONS} of {len(pieces)} lesions are listed. The others, of "
        f"{sum(piece.volumes_ml[0] for piece in rest):.2g} mL together, count in the volumes."
    )
    return described(listed, prediction, level), [Flag("many_lesions", message, Severity.NOTE)] * bool(rest)


def lesion_pieces(prediction: Prediction) -> list[Piece]:
    rules = prediction.study.lesions
    return find_lesions(prediction.phases[None], rules) if rules else []


def described(pieces: Sequence[Piece], prediction: Prediction, level: float) -> list[Lesion]:
    if not pieces:
        return []
    places = prediction.study.places(prediction, [piece.points_lps_mm for piece in pieces])
    factors = [factor for flag in prediction.flags for factor in flag.volume_factors or ()]
    return [
        _lesion(number, piece, place, level, (min([1, *factors]), max([1, *factors])))
        for number, (piece, place) in enumerate(zip(pieces, places, strict=True), 1)
    ]


def is_measurable(piece: Piece) -> bool:
    axis = piece.grid.axial_axis
    slices = np.moveaxis(piece.part.estimate, axis, 0).any(axis=(1, 2)).sum()
    least_mm = max(MEASURABLE_MM, 2 * piece.grid.spacing_mm[axis])
    return bool(slices >= MEASURABLE_SLICES and piece.lengths_mm[0].min() >= least_mm)


def ml_per_mm(mask: np.ndarray, grid: Grid) -> float:
    """Return the volume that a mask gains when its outline moves out by a millimetre."""
    faces = [np.count_nonzero(np.diff(np.pad(mask, 1), axis=axis)) for axis in range(3)]
    # The faces of voxels overstate a smooth surface by half.
    return float(faces @ (grid.voxel_ml / grid.spacing_mm)) / 1.5


def _lesion(
    number: int,
    piece: Piece,
    place: tuple[str | None, str | None],
    level: float,
    factors: tuple[float, float],
) -> Lesion:
    found, lengths_mm = piece.diameters, piece.lengths_mm
    offset_mm = reader_offset_mm(piece.grid.spacing_mm.min()) * NormalDist().inv_cdf((1 + level) / 2)
    offset_ml = offset_mm * ml_per_mm(piece.shape, piece.grid)

    def bounds(quantity: Measured, values: np.ndarray, if_real: float, reader: float) -> Bounds:
        low, high = np.quantile(values[1:], [(1 - level) / 2, (1 + level) / 2])
        below, above = np.hypot(reader, [max(if_real - low, 0), max(high - if_real, 0)])
        # A contour that lies inside by as much loses less than one outside gains, and never all.
        lower = min(if_real**2 / (if_real + below), low, values[0])
        least, most = np.power(factors, 1 if quantity is VOLUME else 1 / 2)
        return Bounds(float(values[0]), float(least * lower), float(most * (if_real + above)))

    return Lesion(
        id=number,
        structure=piece.structure,
        probability=piece.probability,
        position_lps_mm=piece.centre_lps_mm.tolist(),
        side=place[0],
        lobe=place[1],
        volume_ml=bounds(VOLUME, piece.volumes_ml, piece.shape_ml, offset_ml),
        long_axis_mm=bounds(LONG_AXIS, lengths_mm[:, 0], found.lengths_mm[0, 0], 2 * offset_mm),
        short_axis_mm=bounds(SHORT_AXIS, lengths_mm[:, 1], found.lengths_mm[0, 1], 2 * offset_mm),
        measurable=is_measurable(piece),
        volume_if_real_ml=piece.shape_ml,
        axes_lps_mm=found.ends_lps_mm.round(3).tolist(),
    )
