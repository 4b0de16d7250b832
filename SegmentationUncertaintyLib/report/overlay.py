"""The uncertainty map as a reader sees it: the chance of being wrong, in a band along the outline."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import ndimage
from scipy.special import entr

BAND_MM = 1.0
_CHANCES = np.linspace(0, 0.5, 501)
_BITS = (entr(_CHANCES) + entr(1 - _CHANCES)) / np.log(2)


def chance_wrong(bits: np.ndarray) -> np.ndarray:
    """Return the chance, from 0 to a half, whose binary entropy is `bits`."""
    return np.interp(bits, _BITS, _CHANCES).astype(np.float32)


def outline_band(masks: Iterable[np.ndarray], spacing_mm: Sequence[float], slice_axis: int) -> np.ndarray:
    """Mark the voxels on either side of each mask's outline, within its slices."""
    sides = 1 + 2 * np.maximum(np.rint(BAND_MM / np.asarray(spacing_mm)), 1).astype(int)
    sides[slice_axis] = 1
    band = np.zeros((), bool)
    for mask in masks:
        band = band | ndimage.maximum_filter(mask, sides) & ~ndimage.minimum_filter(mask, sides)
    return band
