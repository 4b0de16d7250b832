"""Supervoxels that follow structure whatever its contrast: SLIC on the monogenic phase, after MonoSLIC."""

from collections.abc import Sequence

import numpy as np
from scipy import fft, ndimage

from SegmentationUncertaintyLib.core.grid import Grid

SUPERVOXEL_ML = 1.0
SIDE_MM = 10 * SUPERVOXEL_ML ** (1 / 3)
# The band-passed image holds nothing finer, and clustering takes an eighth of the time that it does at 1 mm.
CLUSTERING_SPACING_MM = 2.0
COMPACTNESS = 0.5


def supervoxels(guides: Sequence[np.ndarray], grid: Grid) -> np.ndarray:
    """Label the grid with compact regions of about 1 mL, from 0. Without guides they are regular blocks."""
    from skimage.segmentation import slic  # Slow to import, and only this perturbation needs it.

    steps = np.maximum(np.rint(CLUSTERING_SPACING_MM / grid.spacing_mm), 1).astype(int)
    spacing_mm = grid.spacing_mm * steps
    thinned = tuple(slice(None, None, step) for step in steps)
    phases = [
        monogenic_phase(ndimage.uniform_filter(guide, steps, np.float32)[thinned], spacing_mm)
        for guide in guides or [np.zeros(grid.shape, np.float32)]
    ]
    labels = slic(
        np.stack(phases, axis=-1),
        n_segments=max(round(np.prod(grid.shape) * grid.voxel_ml / SUPERVOXEL_ML), 1),
        compactness=COMPACTNESS,
        max_num_iter=5,
        spacing=spacing_mm / np.prod(spacing_mm) ** (1 / 3),
        convert2lab=False,
        start_label=0,
    )
    return labels[np.ix_(*(np.arange(size) // step for size, step in zip(grid.shape, steps, strict=True)))]


def monogenic_phase(image: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """Return the phase at the supervoxels' scale: π/2 on a bright ridge, 0 on an edge, -π/2 in a valley."""
    margins = np.ceil(SIDE_MM / spacing_mm).astype(int)
    padded = np.pad(image, [(margin, margin) for margin in margins], mode="symmetric")
    frequencies = np.meshgrid(
        *map(fft.fftfreq, padded.shape, spacing_mm), indexing="ij", sparse=True, copy=False
    )
    radius = np.maximum(np.sqrt(sum(frequency**2 for frequency in frequencies)), 1e-9)
    # A log-Gabor band, centred on the wave whose bright half is one supervoxel wide.
    band = fft.fftn(padded) * np.exp(-0.5 * (np.log(radius * 2 * SIDE_MM) / 0.6) ** 2)
    riesz = np.sqrt(sum(fft.ifftn(band * (frequency / radius)).imag ** 2 for frequency in frequencies))
    phase = np.arctan2(fft.ifftn(band).real, riesz)
    return phase[tuple(slice(margin, -margin) for margin in margins)].astype(np.float32)
