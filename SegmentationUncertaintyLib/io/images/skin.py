"""Where a scan shows the body's surface. A face is part of that surface, so results keep away from it.

Nothing here looks for a face, or relies on the scan's orientation or modality: a search can miss.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from SegmentationUncertaintyLib.core.filters import blurred, shrunk
from SegmentationUncertaintyLib.core.grid import Box, Grid
from SegmentationUncertaintyLib.core.image import Image

CORNERS = np.ix_(*[[0, -1]] * 3)
SPACING_MM = 3.2
FACELESS_SLICE_MM = 7.5
NARROWEST_FACE_MM = 70.0
MOST_VOXELS = 300_000
# As shares of the way from the darkest level to that of tissue.
AIR_LEVELS = (0.08, 0.25)
# As shares of the whole range.
BRIGHT_BACKGROUND = 0.8
PURE_NOISE_STEP = 0.18
# Air counts where a ball of this radius fits, which keeps it out of dark bone and the airways.
AIR_RADIUS_MM = 4.0
LEAST_OPEN_SHARE = 0.25
LARGEST_GRAZE_MM2 = 4000
# Together these hide about 11 mm below flat skin, and more below a nose, behind a cut that has no features.
LEAST_DEPTH_MM = 6.0
SMOOTHING_MM = 8.0
MOST_SHALLOW_SHARE = 0.25


class Skin:
    """The surface of the body in one scan, on a coarse `grid`."""

    def __init__(self, image: Image) -> None:
        spacing_mm = max(SPACING_MM, np.cbrt(image.grid.extent_mm.prod() / MOST_VOXELS))
        air = _air(image, spacing_mm)
        self.grid = air.grid
        self._outside = _with_grazed_edges(_open_air(air), air)

    @cached_property
    def depth_mm(self) -> np.ndarray:
        """How far each voxel lies inside the body. The air of its cavities is inside."""
        return distance_mm(Image(self._outside, self.grid)) - AIR_RADIUS_MM

    @property
    def body(self) -> np.ndarray:
        return self.depth_mm > 0

    @property
    def inner(self) -> np.ndarray:
        """The body less its outermost voxels."""
        return ndimage.binary_erosion(self.body, border_value=1)

    @property
    def surface(self) -> np.ndarray:
        return self.body & (self.depth_mm <= 1.5 * np.median(self.grid.spacing_mm))

    @property
    def deep(self) -> np.ndarray:
        """What lies so far below the surface that it tells nothing of its features."""
        shallow = self.depth_mm < LEAST_DEPTH_MM
        share = blurred(Image(shallow.astype(np.float32), self.grid), SMOOTHING_MM).voxels
        return ~shallow & (share < MOST_SHALLOW_SHARE)


def is_too_coarse_for_a_face(scan: Image) -> bool:
    return scan.grid.spacing_mm.max() >= FACELESS_SLICE_MM


def without_skin(shown: Image, scan: Image) -> Image:
    """Blank all of `shown` that lies outside the body in `scan`, or near its surface."""
    if is_too_coarse_for_a_face(scan):
        return shown
    skin = Skin(scan)
    return blanked(shown, Image(skin.deep, skin.grid))


def blanked(shown: Image, kept: Image) -> Image:
    """Set to 0 what lies outside a mask on a coarser grid, which may end a voxel short of the image."""
    padded = Image.from_itk(sitk.ZeroFluxNeumannPad(kept.to_itk(), [1] * 3, [1] * 3))
    share = replace(padded, voxels=padded.voxels.astype(np.float32)).resampled(shown.grid)
    return replace(shown, voxels=shown.voxels * (share.voxels > 0.5))


def occupied(masks: Iterable[tuple[np.ndarray, Box]], fine_grid: Grid, grid: Grid) -> np.ndarray:
    """Mark the voxels of a coarser `grid` that hold any of the masks, however thin."""
    found = np.zeros(grid.shape, bool)
    for coarse, own_box in masks:
        fine = fine_grid.cropped(own_box)
        # The grids' axes are parallel, so each maps on its own.
        first, steps, box = grid.to_index(fine.to_lps_mm([0, 0, 0])), fine.spacing_mm / grid.spacing_mm, []
        for axis, size in enumerate(fine.shape):
            places = np.rint(first[axis] + steps[axis] * np.arange(size)).clip(0, grid.shape[axis] - 1)
            indices, starts = np.unique(places.astype(int), return_index=True)
            coarse = np.logical_or.reduceat(coarse, starts, axis)
            box.append(indices)
        found[np.ix_(*box)] |= coarse
    return found


def distance_mm(mask: Image) -> np.ndarray:
    if not mask.voxels.any():
        return np.full(mask.grid.shape, np.inf)
    return ndimage.distance_transform_edt(~mask.voxels, sampling=mask.grid.spacing_mm)


def _air(image: Image, spacing_mm: float) -> Image:
    """Mark what is dark, mere noise (as around an MP2RAGE), or padded with the value of a corner."""

    def averaged(voxels: np.ndarray) -> Image:
        return shrunk(replace(image, voxels=voxels), spacing_mm)

    voxels = np.nan_to_num(image.voxels.astype(np.float32), copy=False, posinf=0, neginf=0)
    mean = averaged(voxels)
    padding = np.zeros(mean.grid.shape, bool)
    for value in np.unique(voxels[CORNERS]):
        padding |= np.abs(mean.voxels - value) <= 1e-6 * abs(value)
    if padding.all():
        return replace(mean, voxels=padding)
    levels = mean.voxels
    darkest, brightest = np.percentile(levels[~padding], [1, 99])
    steps = averaged(np.abs(voxels - np.roll(voxels, 1, int(image.grid.spacing_mm.argmin())))).voxels
    noise = ndimage.uniform_filter(steps, 3) > PURE_NOISE_STEP * (brightest - darkest)
    if np.median(levels[CORNERS]) > darkest + BRIGHT_BACKGROUND * (brightest - darkest):
        levels = -levels
    seen = levels[~padding]
    darkest, dark = np.percentile(seen, [1, 10])
    contrast = np.median(seen[seen >= min(seen.mean(), seen.max())]) - darkest
    # The darkest tenth shows how much the air's own noise varies.
    above_air = np.clip(4 * (dark - darkest), *np.multiply(AIR_LEVELS, contrast))
    air = padding | noise | (levels < darkest + above_air)
    return replace(mean, voxels=air | (ndimage.uniform_filter(air.astype(np.float32), 3) > 0.6))


def _open_air(air: Image) -> np.ndarray:
    """Return the core of the air around the body. A cavity may leave the scan, but slices enclose it."""
    wide = distance_mm(replace(air, voxels=~air.voxels)) > AIR_RADIUS_MM
    enclosed = np.zeros_like(wide)
    for axis in range(3):
        in_plane = ndimage.generate_binary_structure(3, 1)
        np.moveaxis(in_plane, axis, 0)[[0, 2]] = False
        pieces = ndimage.label(np.pad(wide, 1, constant_values=True), in_plane)[0]
        rims = np.moveaxis(pieces, axis, 0)[:, 0, 0]
        enclosed |= ~np.isin(pieces[1:-1, 1:-1, 1:-1], rims)
    pieces, count = ndimage.label(wide)
    open_shares = ndimage.mean(~enclosed, pieces, np.arange(1, count + 1)) if count else []
    return np.r_[False, np.greater(open_shares, LEAST_OPEN_SHARE)][pieces]


def _with_grazed_edges(outside: np.ndarray, air: Image) -> np.ndarray:
    """Where the scan's edge only grazes the body, as it may a nose, the air lies just beyond it."""
    outside, grid = outside.copy(), air.grid
    for axis in range(3):
        for end in (0, -1):
            edge = np.moveaxis(outside, axis, 0)[end]
            edge |= ndimage.binary_propagation(edge, mask=air.voxels.take(end, axis))
            pieces = ndimage.label(~edge)[0]
            areas_mm2 = np.bincount(pieces.ravel()) * grid.spacing_mm.prod() / grid.spacing_mm[axis]
            edge |= edge.any() & (areas_mm2 < LARGEST_GRAZE_MM2)[pieces]
    return outside
