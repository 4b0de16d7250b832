"""How the images of another visit look where a lesion lies. A method may overlook what they plainly show."""

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.assess.lesions.pieces import Piece
from SegmentationUncertaintyLib.core.boxes import placed, widened
from SegmentationUncertaintyLib.core.filters import values_at
from SegmentationUncertaintyLib.core.image import Image

SHELL_MM = (1.5, 5.0)
MISFIT_MM = 1.5
MOST_POINTS = 600
# In interquartile ranges of the image.
LEAST_CONTRAST = 0.2
# Shares of the lesion's own contrast. The place was clear if it stood out by less than the first, and the
# lesion was there if by more than the second.
STOOD_OUT = (0.4, 0.7)
# The place must also have changed, or it lay within something larger that looked the same.
CHANGED = (0.05, 0.25)


def chance_of_absence(
    piece: Piece, own: Image, other: Image, carry: Callable[[np.ndarray], np.ndarray]
) -> float | None:
    """Judge whether `other` lacks the lesion that `own` shows, or return None if they cannot tell.

    `carry` takes points from the one image to the other.
    """
    box = widened(piece.part.box, SHELL_MM[1], piece.grid)
    distances_mm = ndimage.distance_transform_edt(
        ~placed(piece.shape, piece.part.box, box), piece.grid.spacing_mm
    )
    shell = np.argwhere(
        (distances_mm > SHELL_MM[0]) & (distances_mm <= max(SHELL_MM[1], piece.grid.spacing_mm.min()))
    )
    inside_mm, shell_mm = thinned(piece.points_lps_mm), thinned(piece.grid.cropped(box).to_lps_mm(shell))
    own_level, other_level = _level_in(own), _level_in(other)
    level = own_level(inside_mm)
    contrast = level - own_level(shell_mm)
    there_mm = carry(inside_mm)
    level_there, around_there = other_level(there_mm), other_level(carry(shell_mm))
    if np.isnan([contrast, level_there, around_there]).any() or abs(contrast) < LEAST_CONTRAST:
        return None
    nearby = np.array(
        [other_level(there_mm + shift_mm) for shift_mm in product((-MISFIT_MM, 0, MISFIT_MM), repeat=3)]
    )
    stood_out = np.nanmax((nearby - around_there) / contrast)
    return float(
        np.interp(stood_out, STOOD_OUT, (1, 0)) * np.interp((level - level_there) / contrast, CHANGED, (0, 1))
    )


def thinned(points: np.ndarray) -> np.ndarray:
    return points if len(points) <= MOST_POINTS else np.random.default_rng(0).choice(points, MOST_POINTS)


def _level_in(image: Image) -> Callable[[np.ndarray], float]:
    """Give the typical intensity at points relative to the image's, or NaN if most were not imaged."""
    some = image.voxels[::2, ::2, ::2]
    lower, median, upper = np.percentile(some[some > 0] if some.any() else 0, (25, 50, 75))

    def level(points_mm: np.ndarray) -> float:
        values = values_at(image, points_mm)
        imaged = values[values > 0]
        return (
            float((np.median(imaged) - median) / max(upper - lower, 1))
            if 2 * len(imaged) > len(values)
            else np.nan
        )

    return level
