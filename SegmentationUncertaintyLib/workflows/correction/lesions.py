"""Accepting or rejecting a lesion as a whole. Light enough for Slicer's own process."""

from collections.abc import Iterator, Sequence

import numpy as np

from SegmentationUncertaintyLib.assess.lesions.order import pieces_by_structure, pieces_for, voxels_within
from SegmentationUncertaintyLib.assess.lesions.pieces import Piece, pieces_of
from SegmentationUncertaintyLib.core.declarations import Lesions
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.io.results.lesions import Lesion
from SegmentationUncertaintyLib.workflows.correction.decisions import Decision
from SegmentationUncertaintyLib.workflows.correction.regions import Region

# An outer structure's piece goes with a rejected lesion that makes up this share of it.
OWN_SURROUNDINGS_SHARE = 0.2


def lesion_decisions(
    samples: Samples,
    rules: Lesions,
    listed: Sequence[Lesion],
    accepted: Sequence[int],
    rejected: Sequence[int],
) -> Iterator[tuple[Region, Decision]]:
    """Turn decisions on lesions, by their `id`, into decisions on regions."""
    pieces = pieces_for(listed, pieces_by_structure(samples, rules))
    for number in (*accepted, *rejected):
        if not 1 <= number <= len(pieces):
            raise InputError(f"There is no lesion {number}: the result has {len(pieces)}. See its report.")
        if number in accepted and number in rejected:
            raise InputError(f"Lesion {number} is given twice. Accept or reject it.")
        if number in accepted and (mass := listed[number - 1].within) in rejected:
            raise InputError(f"Lesion {number} lies within lesion {mass}. Accept it, or reject both.")
    kept = [piece for number, piece in enumerate(pieces, 1) if number not in rejected and piece.is_segmented]
    for number in sorted(set(rejected)):
        for piece in _with_surroundings(pieces[number - 1], kept, samples, rules):
            yield _region(piece, piece.territory), Decision.REJECT
    for number in sorted(set(accepted)):
        piece = pieces[number - 1]
        chance = piece.part.probability
        # That a lesion is real says nothing of its edge, so only its surer half is fixed.
        surest = chance >= (np.median(chance[piece.shape]) if piece.is_segmented else 0)
        yield _region(piece, piece.shape & surest), Decision.ACCEPT


def _with_surroundings(lesion: Piece, kept: list[Piece], samples: Samples, rules: Lesions) -> Iterator[Piece]:
    yield lesion
    size = lesion.shape.sum()
    joining = rules.joined_by.get(lesion.structure)
    mass = lesion.within.structure if lesion.within else None
    for name in filter(samples.structures.__contains__, (joining, mass)):
        for outer in pieces_of(samples, str(name), rules):
            is_own = name == joining or size >= OWN_SURROUNDINGS_SHARE * outer.shape.sum()
            if (
                is_own
                and voxels_within(lesion, outer)
                and not any(
                    voxels_within(other, outer) for other in kept if other.structure == lesion.structure
                )
            ):
                size = max(size, outer.shape.sum())
                yield outer


def _region(piece: Piece, mask: np.ndarray) -> Region:
    inside_ml, outside_ml = (
        float((mask & side).sum() * piece.grid.voxel_ml)
        for side in (piece.part.estimate, ~piece.part.estimate)
    )
    return Region(
        structure=piece.structure,
        phase=None,
        at_stake_ml=piece.shape_ml,
        inside_ml=inside_ml,
        outside_ml=outside_ml,
        position_lps_mm=tuple(piece.position_lps_mm.tolist()),
        box=piece.part.box,
        mask=mask,
    )
