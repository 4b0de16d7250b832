"""Where in the field of view the heart lies, and what is too far from it to be part of it."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.images.grid import Grid
from SegmentationUncertaintyLib.samples import Samples
from SegmentationUncertaintyLib.studies.cardiac.prepare import PreparedHeart, heart_stacks

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.unet.model import Ensemble

FRAMES_SEARCHED = 3
SAMPLED_MARGIN_MM = 8.0
SAMPLED_MARGIN_SLICES = 2
# A piece this small beside the largest is a stray. A larger one stays, and quality control reports the gap.
STRAY_SHARE = 0.2
KEPT_MARGIN_MM = 15.0
CHAMBERS = (("lv", "myocardium"), ("rv",))


def find_heart(ensemble: "Ensemble", heart: PreparedHeart) -> tuple[np.ndarray, np.ndarray]:
    """Return (k, j, i) masks of the heart in any phase, and of the region to sample."""
    from SegmentationUncertaintyLib.unet.sampler import locate

    stacks = heart_stacks(heart, None)
    searched = stacks[:: max(len(stacks) // FRAMES_SEARCHED, 1)]
    candidates = np.any([locate(ensemble, stack) > 0.5 for stack in searched], axis=0)
    # Bridging one slice keeps a heart in one piece where a slice is missed or blank.
    pieces = ndimage.label(ndimage.maximum_filter(candidates, (2, 1, 1)))[0] * candidates
    found = candidates & (pieces == np.bincount(pieces[candidates], minlength=1).argmax())
    slices = ndimage.maximum_filter(found.any(axis=(1, 2)), 2 * SAMPLED_MARGIN_SLICES + 1)
    footprint = ndimage.maximum_filter(found.any(axis=0), _reach_px(heart.grid, SAMPLED_MARGIN_MM))
    return found, slices[:, None, None] & footprint


def without_strays(samples: Samples) -> Samples:
    """Clear what lies apart from each ventricle, such as an atrium two slices above it."""
    structures = dict(samples.structures)
    for chamber in CHAMBERS:
        names = [name for name in chamber if name in structures]
        found = np.any([structures[name].estimate for name in names], axis=0)
        if found.any():
            pieces = ndimage.label(found, np.ones((3, 3, 3)))[0]
            sizes = np.bincount(pieces[found])
            main = (sizes >= STRAY_SHARE * sizes.max())[pieces]
            near = ndimage.maximum_filter(main, (3, *_reach_px(samples.grid, KEPT_MARGIN_MM)))
            structures |= {name: structures[name].within(near) for name in names}
    return replace(samples, structures=structures)


def _reach_px(grid: Grid, margin_mm: float) -> np.ndarray:
    return 2 * np.ceil(margin_mm / grid.spacing_mm[1:]).astype(int) + 1
