"""Where the heart lies, how large a network should see it, and what is too far away to be part of it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.network_input import NetworkInput
from SegmentationUncertaintyLib.core.sampler import Prepared, Sampler
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.studies.cardiac.contours import VENTRICLES
from SegmentationUncertaintyLib.studies.cardiac.prepare import PreparedHeart, heart_stacks

MOST_MAGNIFICATION = 2.0
# A network may have missed part of a heart that is this much smaller than those it knows.
SEARCHED_AGAIN_FROM = 1.3
SAMPLED_MARGIN_MM = 8.0
SAMPLED_MARGIN_SLICES = 2
# A piece this small beside the largest is a stray. A larger one stays, and quality control reports the gap.
STRAY_SHARE = 0.2
KEPT_MARGIN_MM = 15.0


@dataclass(frozen=True)
class Frame(Prepared):
    """One phase of the stack, to be sampled `within` a region. A network is told of larger voxels."""

    scaled: NetworkInput
    within: np.ndarray | None = None
    magnification: float = 1.0

    def stack(self, channels: Sequence[str]) -> NetworkInput:
        return NetworkInput(self.scaled.channels, _magnified(self.scaled.grid, self.magnification))

    def region(self, suspect: Callable[[], np.ndarray]) -> np.ndarray:
        return suspect() if self.within is None else self.within

    def tidied(self, samples: Samples, channels: Sequence[str]) -> Samples:
        maps = {
            name: Image(image.voxels, _magnified(image.grid, 1 / self.magnification))
            for name, image in samples.maps.items()
        }
        return without_strays(replace(samples, grid=self.scaled.grid, maps=maps))


def find_heart(
    sampler: Sampler, heart: PreparedHeart, known: Image | None = None
) -> tuple[np.ndarray, list[Frame]]:
    """Return the (k, j, i) mask of the heart in any phase, and the phases, to be sampled around it.

    A mask of the heart that is `known` already spares the search.
    """
    if known is None:
        # A cycle starts near end diastole, where the heart is largest.
        frames = heart.frames if len(heart.frames) <= 2 else heart.frames[:1]
        searched = heart_stacks(replace(heart, frames=frames), None)
        found = _located(sampler, searched, 1.0)
        if (magnification := _magnification(sampler, found, heart.grid)) >= SEARCHED_AGAIN_FROM:
            found = _located(sampler, searched, magnification)
    else:
        found = known.resampled(heart.grid, interpolator=sitk.sitkNearestNeighbor).voxels
    magnification = _magnification(sampler, found, heart.grid)
    slices = ndimage.maximum_filter(found.any(axis=(1, 2)), 2 * SAMPLED_MARGIN_SLICES + 1)
    footprint = ndimage.maximum_filter(found.any(axis=0), _reach_px(heart.grid, SAMPLED_MARGIN_MM))
    region = slices[:, None, None] & footprint
    return found, [Frame(stack, region, magnification) for stack in heart_stacks(heart, found)]


def _located(sampler: Sampler, stacks: Sequence[NetworkInput], magnification: float) -> np.ndarray:
    # The phases take the slices in turns: the margins are wider than what lies between two slices.
    chances = [
        sampler.locate(Frame(stack, None, magnification), slice(turn, None, len(stacks)))
        for turn, stack in enumerate(stacks)
    ]
    candidates = np.max(chances, axis=0) > 0.5
    # Bridging one slice keeps a heart in one piece where a slice is missed or blank.
    pieces = ndimage.label(ndimage.maximum_filter(candidates, (2, 1, 1)))[0] * candidates
    return candidates & (pieces == np.bincount(pieces[candidates], minlength=1).argmax())


def _magnification(sampler: Sampler, found: np.ndarray, grid: Grid) -> float:
    """Judge the size by the widest slice, which a stack that is cut short still has."""
    section_mm2 = found.sum(axis=(1, 2)).max() * grid.spacing_mm[1:].prod()
    return float(
        np.clip(math.sqrt(sampler.usual_section_mm2 / (section_mm2 or math.inf)), 1, MOST_MAGNIFICATION)
    )


def _magnified(grid: Grid, factor: float) -> Grid:
    return Grid(grid.shape, np.diag([factor, factor, factor, 1]) @ grid.index_to_lps)


def without_strays(samples: Samples) -> Samples:
    """Clear what lies apart from each ventricle, such as an atrium two slices above it."""
    structures = dict(samples.structures)
    for chamber in VENTRICLES.values():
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
