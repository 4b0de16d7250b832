"""Faults that a tool may make, put into a right mask."""

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.core.image import Image

LEAK_SHARE, LEAK_TRIES = 0.8, 12


def halved(mask: np.ndarray, image: Image, random: np.random.Generator) -> np.ndarray:
    """Cut it across its longest axis, which is the cut that shows least."""
    points_mm = np.argwhere(mask) * image.grid.spacing_mm
    points_mm -= points_mm.mean(axis=0)
    axis = np.linalg.eigh(points_mm.T @ points_mm)[1][:, -1] * random.choice([-1, 1])
    half = mask.copy()
    half[mask] = points_mm @ axis > 0
    return half


def leaked(mask: np.ndarray, image: Image, random: np.random.Generator) -> np.ndarray:
    """Let it flow out into the most even of a few places around it."""
    outside = np.argwhere(~mask & ndimage.maximum_filter(mask, 31))
    rim = np.argwhere(ndimage.binary_dilation(mask) & ~mask)
    count, leaks = min(int(LEAK_SHARE * mask.sum()), len(outside) - 1), []
    for source in random.choice(rim, LEAK_TRIES):
        distances = np.square((outside - source) * image.grid.spacing_mm).sum(axis=1)
        leaks.append(tuple(outside[np.argpartition(distances, count)[:count]].T))
    spoilt = mask.copy()
    spoilt[min(leaks, key=lambda leak: image.voxels[leak].std())] = True
    return spoilt
