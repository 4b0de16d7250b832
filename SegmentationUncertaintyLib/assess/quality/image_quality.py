"""How noisy, blurred and ghosted an image is. Higher is worse; a calibration knows what is usual."""

import numpy as np
from scipy import fft, ndimage

from SegmentationUncertaintyLib.core.boxes import cut
from SegmentationUncertaintyLib.core.grid import Box
from SegmentationUncertaintyLib.core.image import Image

SLICES_LOOKED_AT = 6
FINE_AND_COARSE_MM = (1.5, 4.0)
NEAREST_GHOST_MM = 20.0
# The second difference along both axes: it cancels anatomy that is locally linear (Immerkær 1996).
NOISE_KERNEL = np.outer([1, -2, 1], [1, -2, 1])[None] / 6


def image_quality(image: Image, box: Box, *, tissue: np.ndarray | None = None) -> dict[str, float]:
    """Measure an image of standard contrast within `box` and `tissue`, in the planes across axis 0."""
    slices = np.unique(np.linspace(box[0].start, box[0].stop - 1, SLICES_LOOKED_AT + 2)[1:-1].astype(int))
    planes = image.voxels[slices]
    inside = (
        np.ones(planes.shape, bool) if tissue is None else ndimage.minimum_filter(tissue[slices], (1, 9, 9))
    )
    near, near_inside = cut(planes, box[1:]), cut(inside, box[1:])
    if not near_inside.any():
        return {}
    pixel_mm = image.grid.spacing_mm[1:]
    fine, coarse = (_edge_strength(near, near_inside, pixel_mm, sd_mm) for sd_mm in FINE_AND_COARSE_MM)
    detail = (planes - ndimage.gaussian_filter(planes, (0, *(FINE_AND_COARSE_MM[1] / pixel_mm)))) * inside
    return {
        "noise": float(np.abs(ndimage.convolve(near, NOISE_KERNEL)[near_inside]).mean()),
        "blur": coarse / (fine or 1),
        "ghosting": max(_echo(np.moveaxis(detail, axis + 1, -1), pixel_mm[axis]) for axis in range(2)),
    }


def _edge_strength(planes: np.ndarray, inside: np.ndarray, pixel_mm: np.ndarray, sd_mm: float) -> float:
    gradient = ndimage.gaussian_filter(planes, (0, *(sd_mm / pixel_mm)))
    squares = sum(
        (ndimage.correlate1d(gradient, [-1, 0, 1], axis + 1) / step_mm) ** 2
        for axis, step_mm in enumerate(pixel_mm)
    )
    return float(np.sqrt(np.mean(squares, where=inside)))


def _echo(detail: np.ndarray, pixel_mm: float) -> float:
    """Return the strongest correlation of the fine detail with itself, shifted along the last axis."""
    length = detail.shape[-1]
    power = (np.abs(fft.rfft(detail, 2 * length)) ** 2).sum(axis=(0, 1))
    correlation = fft.irfft(power)[:length]
    return float(correlation[round(NEAREST_GHOST_MM / pixel_mm) :].max(initial=0) / (correlation[0] or 1))
