"""Which pieces a result lists, and in what order. Light enough for Slicer's own process."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from SegmentationUncertaintyLib.assess.lesions.pieces import Piece, pieces_of
from SegmentationUncertaintyLib.core.boxes import placed
from SegmentationUncertaintyLib.core.declarations import Lesions
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.io.results.lesions import Lesion

# A list that can be signed has room only for the candidates that deserve a look.
CANDIDATE_PROBABILITY, CANDIDATE_ML = 0.25, 0.05

Pieces = Mapping[str, list[Piece]]
"""By structure, largest first."""


def pieces_by_structure(samples: Samples, rules: Lesions) -> Pieces:
    found: dict[str, list[Piece]] = {}
    for name in filter(samples.structures.__contains__, rules.structures or samples.structures):
        masses = found.get(rules.structures[0], []) if rules.structures else []
        pieces = (replace(piece, within=_mass_of(piece, masses)) for piece in pieces_of(samples, name, rules))
        found[name] = sorted(pieces, key=_rank)
    return found


def listed_among(pieces: Pieces, rules: Lesions) -> list[Piece]:
    """Put the largest first, each with those that lie within it. A lesion's number is its place, from 1."""

    def is_listed(piece: Piece) -> bool:
        if piece.is_segmented:
            return piece.shape_ml >= rules.least_ml
        return piece.probability >= CANDIDATE_PROBABILITY and piece.shape_ml >= CANDIDATE_ML

    large = list(filter(is_listed, chain(*pieces.values())))
    outermost = sorted((piece for piece in large if piece.within not in large), key=_rank)
    return [each for mass in outermost for each in (mass, *(own for own in large if own.within is mass))]


def pieces_for(lesions: Sequence[Lesion], pieces: Pieces) -> list[Piece]:
    """Find a stored list's pieces by their places. Its release may have had another order, and centres."""

    def piece_for(lesion: Lesion) -> Piece:
        return min(
            pieces[lesion.structure],
            key=lambda piece: min(
                math.dist(lesion.position_lps_mm, own) for own in (piece.position_lps_mm, piece.centre_lps_mm)
            ),
        )

    return list(map(piece_for, lesions))


def voxels_within(inner: Piece, outer: Piece) -> int:
    return int(np.count_nonzero(inner.shape & placed(outer.territory, outer.part.box, inner.part.box)))


def _mass_of(piece: Piece, masses: Sequence[Piece]) -> Piece | None:
    shared = {mass: voxels_within(piece, mass) for mass in masses}
    return max(filter(shared.__getitem__, masses), key=shared.__getitem__, default=None)


def _rank(piece: Piece) -> tuple[float, float]:
    return -piece.volumes_ml[0], -piece.probability * piece.shape_ml
