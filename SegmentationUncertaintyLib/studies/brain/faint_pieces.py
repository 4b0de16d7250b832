"""What becomes of separate pieces that the networks see only faintly."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.assess.quality.edits import position_of
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.samples import Samples, StructureSamples

CONVINCING_CHANCE = 0.85
# Unless a contrast T1 has a FLAIR or a T2 beside it, vessels pass for small lesions far more often.
CONVINCING_CHANCE_ALONE = 0.95
# On a contrast T1 alone even the steadiest small piece is often a vessel.
VESSEL_ML = 1.0
NO_VESSEL_CHANCE = 0.99
# A sample holds a piece if it has this much of it.
HELD_SHARE = 0.25
STEADY_SHARE_OF_SAMPLES = 0.85
NOTED_ML = 0.1
REVIEWED_ML = 0.5


def without_faint_pieces(samples: Samples) -> Samples:
    """Make a toss-up of each separate piece that convinces the ensemble nowhere.

    The networks have learnt small lesions, and so take some vessels and specks for them. Beside a
    convincing tumour, though, a piece that nearly every sample holds stays. The samples keep all pieces, so
    those left out still count as doubt. All structures share one box.
    """
    outermost = max(samples.structures.values(), key=lambda part: part.estimate.sum())
    pieces = ndimage.label(outermost.estimate, np.ones((3, 3, 3)))[0]
    sizes = np.bincount(pieces.ravel())
    shows_both = {"whole_tumor", "enhancing_tumor"} <= samples.structures.keys()
    least_chance = CONVINCING_CHANCE if shows_both else CONVINCING_CHANCE_ALONE
    kept = np.bincount(pieces[outermost.probability >= least_chance], minlength=len(sizes)) > 0
    if kept[1:].any():
        doubtful = np.flatnonzero(~kept & (sizes * samples.grid.voxel_ml >= NOTED_ML))
        for piece in doubtful[doubtful > 0]:
            kept[piece] = _share_holding(outermost, pieces == piece) >= STEADY_SHARE_OF_SAMPLES
    if not shows_both and (enhancing := samples.structures.get("enhancing_tumor")):
        sure = np.bincount(pieces[enhancing.probability >= NO_VESSEL_CHANCE], minlength=len(sizes)) > 0
        kept &= sure | (sizes * samples.grid.voxel_ml >= VESSEL_ML)
    faint = outermost.estimate & ~kept[pieces]
    structures = {
        name: replace(
            part,
            estimate=part.estimate & ~faint,
            probability=np.where(faint, np.minimum(part.probability, 0.5), part.probability),
        )
        for name, part in samples.structures.items()
    }
    return replace(samples, structures=structures)


def faint_flags(samples: Samples, name: str, least_share: float = 0.5) -> Iterator[Flag]:
    """Point to what over `least_share` of the samples hold, but lies apart from all of the segmentation."""
    part = samples.structures[name]
    likely = part.certain | part.estimate | (part.probability > 0.499)
    likely.reshape(-1)[part.varying] |= part.draws.mean(axis=0) > least_share
    pieces = ndimage.label(likely, np.ones((3, 3, 3)))[0]
    sizes_ml = np.bincount(pieces.ravel()) * samples.grid.voxel_ml
    sizes_ml[0] = sizes_ml[pieces[part.estimate]] = 0
    for rank, piece in enumerate(np.argsort(-sizes_ml).tolist()):
        if sizes_ml[piece] < (REVIEWED_ML if rank else NOTED_ML):
            return
        message = (
            f"A separate finding of {sizes_ml[piece]:.1f} mL is not in the segmentation. "
            "Look at it on the uncertainty map, and add it if it is tumour."
        )
        severity = Severity.REVIEW if sizes_ml[piece] >= REVIEWED_ML else Severity.NOTE
        position = position_of(pieces == piece, part.box, samples.grid)
        yield Flag("faint_finding", message, severity, name, position_lps_mm=position)


def _share_holding(part: StructureSamples, piece: np.ndarray) -> float:
    held = part.certain[piece].sum() + part.draws[:, piece.reshape(-1)[part.varying]].sum(axis=1)
    return float(np.mean(held >= HELD_SHARE * piece.sum()))
