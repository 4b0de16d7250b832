"""The chance that a separate piece of the networks' samples is tumour, and not a vessel or an artefact.

One logistic regression gives it. No voxel of the piece is then more probable than that, so the chance decides
whether it is segmented, whether it is listed as a candidate, and how surely a follow-up calls it new.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import ndimage
from scipy.special import expit

from SegmentationUncertaintyLib.assess.lesions.pieces import Piece, territory
from SegmentationUncertaintyLib.core.boxes import placed, relative_box
from SegmentationUncertaintyLib.core.resources import FITS
from SegmentationUncertaintyLib.core.samples import MOST_RAW_PROBABILITY, Samples
from SegmentationUncertaintyLib.io.stored import read_json
from SegmentationUncertaintyLib.studies.brain.piece_signs import Signs, signs_of

PIECE_FIT_FILE = FITS / "real-pieces.json"
# The probability fades out beyond what any sample holds.
HALO_VOXELS = 2


@dataclass(frozen=True)
class PieceFit:
    """Each member has `weights` that were fitted without the patients whom it never saw."""

    weights: list[Signs]

    def chance(self, signs: Signs, members: np.ndarray | None) -> float:
        chosen = (
            self.weights if members is None else [self.weights[n % len(self.weights)] for n in set(members)]
        )
        log_odds = [own["constant"] + sum(own[name] * signs[name] for name in signs) for own in chosen]
        return float(expit(np.mean(log_odds)))


@cache
def shipped_piece_fit() -> PieceFit:
    return read_json(PIECE_FIT_FILE, PieceFit, "Install the package again.")


def with_fitted_chances(samples: Samples, brain: np.ndarray) -> Samples:
    fit = shipped_piece_fit()
    return capped(
        samples, {piece: fit.chance(signs, samples.members) for piece, signs in signs_of(samples, brain)}
    )


def capped(samples: Samples, chances: Mapping[Piece, float]) -> Samples:
    """Cap each piece and all within it. The draws stay, so that what is left out still counts as doubt.

    The structures share one box, and the outermost comes first.
    """
    structures, shape = {}, next(iter(samples.structures.values())).estimate.shape
    ceiling = np.full(shape, np.float32(MOST_RAW_PROBABILITY))
    for name, part in samples.structures.items():
        held = territory(part)
        for piece in (own for own in chances if own.structure == name):
            inner = relative_box(piece.part.box, part.box)
            box = tuple(
                slice(max(side.start - HALO_VOXELS, 0), min(side.stop + HALO_VOXELS, size))
                for side, size in zip(inner, shape, strict=True)
            )
            own = placed(piece.territory, inner, box)
            own |= ndimage.maximum_filter(own, 2 * HALO_VOXELS + 1) & ~held[box]
            np.minimum(ceiling[box], chances[piece], out=ceiling[box], where=own)
        structures[name] = replace(
            part, estimate=part.estimate & (ceiling > 0.5), probability=np.minimum(part.probability, ceiling)
        )
    return replace(samples, structures=structures)
