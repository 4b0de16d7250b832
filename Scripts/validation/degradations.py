"""Scans made worse on purpose, to see whether quality control notices."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.core.image import Image

KINDS = ("noise", "blur", "ghosting", "shading")


def degraded(image: Image, kind: str, severity: float, rng: np.random.Generator) -> Image:
    """Degrade the planes across axis 0. `severity` runs from 0, untouched, to 1, hardly readable."""
    voxels = image.voxels.astype(np.float32)
    tissue = voxels > 0
    if kind == "noise":
        real, imaginary = rng.normal(
            0, 0.45 * severity * np.percentile(voxels[tissue], 90), (2, *voxels.shape)
        )
        voxels = np.hypot(voxels + real, imaginary)
    elif kind == "blur":
        voxels = ndimage.gaussian_filter(voxels, (0, *(7 * severity / image.grid.spacing_mm[1:])))
    elif kind == "ghosting":
        shift = voxels.shape[1] // 4
        voxels = voxels + severity * (np.roll(voxels, shift, 1) + np.roll(voxels, -shift, 1))
    else:
        voxels = voxels * np.exp(5 * severity * np.linspace(-1, 1, voxels.shape[2]))
    return replace(image, voxels=(np.maximum(voxels, 1e-3) * tissue).astype(np.float32))
