"""What tells a piece of tumour from a vessel or an artefact."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.special import logit

from SegmentationUncertaintyLib.assess.lesions.pieces import Piece, pieces_of
from SegmentationUncertaintyLib.assess.measures.agreement import pairs_of
from SegmentationUncertaintyLib.core.boxes import grid_indices, placed, widened
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.core.threads import in_threads
from SegmentationUncertaintyLib.studies.brain import STUDY
from SegmentationUncertaintyLib.studies.brain.subtraction import ENHANCING

Signs = dict[str, float]
# Shape and place count half for a piece of this size, since no vessel or ghost is much larger.
SMALL_ML = 3.0
SURROUND_MM, MIDLINE_MM, BESIDE_MM = 4.0, 10.0, 5.0
EVERY_NTH_POINT = 20


def signs_of(samples: Samples, brain: np.ndarray) -> Iterator[tuple[Piece, Signs]]:
    """Go through the pieces of the outermost structure, and of the enhancing tumour. The grid is upright."""
    rules = STUDY.lesions
    assert rules
    names = dict.fromkeys([next(iter(samples.structures)), *samples.structures.keys() & {ENHANCING}])
    for pieces in filter(None, in_threads(lambda name: list(pieces_of(samples, name, rules)), names)):
        largest = max(pieces, key=lambda own: own.volumes_ml[0])
        tumor = KDTree(largest.points_lps_mm[::EVERY_NTH_POINT])
        for piece in pieces:
            small, agreement = SMALL_ML / (SMALL_ML + piece.shape_ml), _agreement(piece)
            apart_mm = tumor.query(piece.points_lps_mm[::EVERY_NTH_POINT])[0].min()
            looks = {"small": 1, "apart": np.log(BESIDE_MM + apart_mm)} | _looks(piece, samples, brain)
            signs = {
                "probability": logit(np.clip(piece.part.probability[piece.shape].mean(), 0.01, 0.999)),
                "agreement": agreement,
                "agreed size": agreement * np.log1p(piece.shape_ml),
                "largest": (piece is largest and piece.is_segmented) * (1 - small),
            } | {sign: small * value for sign, value in looks.items()}
            yield piece, {sign: float(value) for sign, value in signs.items()}


def _agreement(piece: Piece) -> float:
    """Return the mean Dice of two members' samples. It is 0 for a pair in which either lacks the piece."""
    draws, sizes = piece.part.draws.astype(np.float32), piece.part.voxel_counts()
    dice = 2 * (piece.part.certain.sum() + draws @ draws.T) / np.maximum(sizes[:, None] + sizes, 1)
    return float(dice[pairs_of(piece.members, len(draws))].mean()) if len(draws) > 1 else 1.0


def _looks(piece: Piece, samples: Samples, brain: np.ndarray) -> Signs:
    """Vessels are long, and lie at the surface or the midline. Ghosts are flat, and lie low."""
    grid, box = piece.grid, widened(piece.part.box, SURROUND_MM, piece.grid)
    indices = grid_indices(np.flatnonzero(piece.shape), piece.part.box)
    covariance = np.cov((indices * grid.spacing_mm).T.reshape(3, -1), bias=True) if len(indices) > 1 else 0
    thin, middle, long = np.log(np.linalg.eigvalsh(covariance + np.diag(grid.spacing_mm**2 / 12))) / 2
    reach = 2 * np.rint(SURROUND_MM / grid.spacing_mm).astype(int) + 1
    around = ndimage.maximum_filter(placed(piece.shape, piece.part.box, box), reach)
    height, _, across = indices.mean(axis=0)
    enhancing = samples.structures.get(ENHANCING)
    return {
        "long": long - middle,
        "flat": middle - thin,
        "surface": 1 - brain[box][around].mean(),
        "low": 1 - height / grid.shape[0],
        "midline": np.exp(-abs(across - grid.shape[2] / 2) * grid.spacing_mm[2] / MIDLINE_MM),
        "enhances": placed(enhancing.probability, enhancing.box, piece.part.box)[piece.shape].max()
        if enhancing
        else 0,
        "contrast alone": "whole_tumor" not in samples.structures,
    }
