"""Where in the field of view the heart lies, and what is too far from it to be part of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.images.grid import Grid
from SegmentationUncertaintyLib.methods.sampler import Prepared, Sampler
from SegmentationUncertaintyLib.samples import Samples
from SegmentationUncertaintyLib.studies.cardiac.prepare import PreparedHeart, heart_stacks
from SegmentationUncertaintyLib.unet.stack import Stack

FRAMES_SEARCHED = 3
SAMPLED_MARGIN_MM = 8.0
SAMPLED_MARGIN_SLICES = 2
# A piece this small beside the largest is a stray. A larger one stays, and quality control reports the gap.
STRAY_SHARE = 0.2
KEPT_MARGIN_MM = 15.0
CHAMBERS = (("lv", "myocardium"), ("rv",))


@dataclass(frozen=True)
class Frame(Prepared):
    """One phase of the stack, to be sampled `within` a region."""

    scaled: Stack
    within: np.ndarray | None = None

    def stack(self, channels: Sequence[str]) -> Stack:
        return self.scaled

    def region(self, suspect: Callable[[], np.ndarray]) -> np.ndarray:
        return suspect() if self.within is None else self.within

    def tidied(self, samples: Samples, channels: Sequence[str]) -> Samples:
        return without_strays(samples)


def find_heart(sampler: Sampler, heart: PreparedHeart) -> tuple[np.ndarray, list[Frame]]:
    """Return the (k, j, i) mask of the heart in any phase, and the phases, to be sampled around it."""
    stacks = heart_stacks(heart, None)
    searched = stacks[:: max(len(stacks) // FRAMES_SEARCHED, 1)]
    candidates = np.any([sampler.locate(Frame(stack)) > 0.5 for stack in searched], axis=0)
    # Bridging one slice keeps a heart in one piece where a slice is missed or blank.
    pieces = ndimage.label(ndimage.maximum_filter(candidates, (2, 1, 1)))[0] * candidates
    found = candidates & (pieces == np.bincount(pieces[candidates], minlength=1).argmax())
    slices = ndimage.maximum_filter(found.any(axis=(1, 2)), 2 * SAMPLED_MARGIN_SLICES + 1)
    footprint = ndimage.maximum_filter(found.any(axis=0), _reach_px(heart.grid, SAMPLED_MARGIN_MM))
    region = slices[:, None, None] & footprint
    return found, [Frame(stack, region) for stack in heart_stacks(heart, found)]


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
