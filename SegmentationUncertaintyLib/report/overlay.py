"""The uncertainty map as a reader sees it: the chance of being wrong, in a band along the outline.

It needs no SciPy, whose import would stall Slicer's window.
"""

from collections.abc import Iterable, Sequence

import numpy as np

BAND_MM = 1.0
_CHANCES = np.linspace(1e-9, 0.5, 501)
_BITS = -_CHANCES * np.log2(_CHANCES) - (1 - _CHANCES) * np.log2(1 - _CHANCES)


def chance_wrong(bits: np.ndarray) -> np.ndarray:
    """Return the chance, from 0 to a half, whose binary entropy is `bits`."""
    return np.interp(bits, _BITS, _CHANCES, left=0).astype(np.float32)


def outline_band(masks: Iterable[np.ndarray], spacing_mm: Sequence[float], slice_axis: int) -> np.ndarray:
    """Mark the voxels on either side of the outlines of masks or label maps, within their slices."""
    band = np.zeros((), bool)
    for mask in masks:
        band = band | np.zeros(mask.shape, bool)
        for axis in {0, 1, 2} - {slice_axis}:
            own, marks = np.moveaxis(mask, axis, 0), np.moveaxis(band, axis, 0)
            for step in range(1, max(round(BAND_MM / spacing_mm[axis]), 1) + 1):
                differs = own[step:] != own[:-step]
                marks[step:] |= differs
                marks[:-step] |= differs
    return band
