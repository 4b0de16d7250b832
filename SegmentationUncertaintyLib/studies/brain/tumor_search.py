"""What becomes of pieces that the networks see only faintly."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.flags import Flag, Severity
from SegmentationUncertaintyLib.samples import Samples

CONVINCING_CHANCE = 0.95
FLAGGED_FAINT_ML = 0.5


def without_faint_pieces(samples: Samples) -> tuple[Samples, list[Flag]]:
    """Make a toss-up of each separate piece that convinces the ensemble nowhere.

    Every training brain had a tumour, so the networks lean towards finding one in healthy tissue. The
    samples keep these pieces, so they still count as doubt. All structures share one box.
    """
    name, outermost = max(samples.structures.items(), key=lambda item: item[1].estimate.sum())
    pieces = ndimage.label(outermost.estimate, np.ones((3, 3, 3)))[0]
    sizes_ml = np.bincount(pieces.ravel()) * samples.grid.voxel_ml
    sizes_ml[0] = sizes_ml[pieces[outermost.probability >= CONVINCING_CHANCE]] = 0
    faint = sizes_ml[pieces] > 0
    structures = {
        other: replace(
            one,
            estimate=one.estimate & ~faint,
            probability=np.where(faint, np.minimum(one.probability, 0.5), one.probability),
        )
        for other, one in samples.structures.items()
    }
    flags = []
    if sizes_ml.max() >= FLAGGED_FAINT_ML:
        centre = ndimage.center_of_mass(pieces == sizes_ml.argmax())
        position = tuple(samples.grid.cropped(outermost.box).to_lps_mm(centre).tolist())
        message = (
            f"A faint, separate finding of {sizes_ml.max():.1f} mL was left out of the segmentation. "
            "Look at it on the uncertainty map, and add it if it is tumour."
        )
        flags.append(Flag("faint_finding", message, Severity.NOTE, name, position_lps_mm=position))
    return replace(samples, structures=structures), flags
