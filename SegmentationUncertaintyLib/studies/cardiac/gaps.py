"""Whether a slice is missing from a stack whose file has no place for each slice's position.

Across a gap the image changes more than between other neighbours, and what drifts sideways from slice to
slice drifts twice as far. A logistic regression weighs these signs.
"""

import numpy as np
from scipy import ndimage, special

from SegmentationUncertaintyLib.core.flags import Flag
from SegmentationUncertaintyLib.core.resources import FITS
from SegmentationUncertaintyLib.studies.cardiac.fitted_rule import read_rule
from SegmentationUncertaintyLib.studies.cardiac.likeness import binned, patterns_of
from SegmentationUncertaintyLib.studies.cardiac.prepare import PreparedHeart

GAP_FIT_FILE = FITS / "missing-slice.json"
SIGNS = 3
FINE_PIXEL_MM, FINE_MM = 3.0, (0.0, 10.0)
TEXTURE_MM, SURROUND_MM = (3.0, 15.0), 30.0
BLOCK_PX, REACH_PX = 7, 7
MATCH_TEMPERATURE = 0.03
SAME_DRIFT_PX = 0.5


def gap_flags(heart: PreparedHeart, found: np.ndarray) -> list[Flag]:
    """`found` is the (k, j, i) mask of the heart."""
    if not read_rule(GAP_FIT_FILE).fires(gap_signs(heart, found)):
        return []
    message = (
        "Two neighbouring slices differ about twice as much as the others, so a slice may be missing between "
        "them, which makes every volume too small. Compare the number of slices with the scanner's, or give "
        "the DICOM folder."
    )
    return [Flag("slice_missing", message)]


def gap_signs(heart: PreparedHeart, found: np.ndarray) -> np.ndarray:
    """Return a row for each step between two slices that has a step within the heart on either side."""
    slices = np.flatnonzero(found.any(axis=(1, 2)))
    # A blank slice has a flag of its own.
    if len(slices) < 4 or not np.ptp(heart.frames, axis=(0, 2, 3)).all():
        return np.empty((0, SIGNS))
    patterns = patterns_of(*binned(heart, FINE_PIXEL_MM), FINE_MM)
    steps = np.linalg.norm(np.diff(patterns, axis=1), axis=2).sum(axis=0) + 1e-9
    drifts_px, misfits = _drifts(heart)
    before, after = drifts_px[:-2], drifts_px[2:]
    usual_px = (before + after) / 2
    is_steady = np.exp(-np.square(before - after).sum(axis=2) / 2) * (np.square(usual_px).sum(axis=2) > 0.5)

    def votes(factor: int) -> np.ndarray:
        offsets = np.square(drifts_px[1:-1] - factor * usual_px).sum(axis=2) / SAME_DRIFT_PX**2
        return (is_steady * np.exp(-offsets / 2)).sum(axis=1) + 0.5

    ratios = [
        votes(2) / votes(1),
        misfits[1:-1] / np.sqrt(misfits[:-2] * misfits[2:]),
        2 * steps[1:-1] / (steps[:-2] + steps[2:]),
    ]
    return np.log(ratios).T[slices[0] : slices[-1] - 2]


def _drifts(heart: PreparedHeart) -> tuple[np.ndarray, np.ndarray]:
    """Match blocks to the next slice. Return their shifts, (steps, blocks, 2), and each step's misfit."""
    frames, pixel_mm = binned(heart)
    image = frames.mean(axis=0)

    def blurred(planes: np.ndarray, width_mm: float) -> np.ndarray:
        return ndimage.gaussian_filter(planes, width_mm / pixel_mm, axes=(1, 2))

    texture = blurred(image, TEXTURE_MM[0]) - blurred(image, TEXTURE_MM[1])
    texture /= np.sqrt(blurred(texture**2, SURROUND_MM) + 5e-4 * image.mean() ** 2)
    rows, columns = (size // BLOCK_PX for size in texture.shape[1:])

    def block_sums(planes: np.ndarray) -> np.ndarray:
        blocks = planes[:, : rows * BLOCK_PX, : columns * BLOCK_PX].reshape(
            -1, rows, BLOCK_PX, columns, BLOCK_PX
        )
        sums = sum(np.moveaxis(blocks.sum(axis=2), -1, 0))  # NumPy is slow along a short last axis.
        return ndimage.uniform_filter(sums, (1, 3, 3)).reshape(len(planes), -1)

    shifts_px = np.argwhere(np.ones((2 * REACH_PX + 1,) * 2)) - REACH_PX
    own, energy = texture[:-1], block_sums(texture[:-1] ** 2)
    moved = (np.roll(texture[1:], -shift, axis=(1, 2)) for shift in shifts_px)
    matches = np.stack(
        [block_sums(own * other) / np.sqrt(np.abs(energy * block_sums(other**2)) + 1e-3) for other in moved],
        axis=2,
    )
    drifts_px = special.softmax(matches / MATCH_TEMPERATURE, axis=2) @ shifts_px
    return drifts_px, np.maximum(1 - matches.max(axis=2).mean(axis=1), 1e-6)
