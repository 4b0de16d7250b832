"""Whether the images of a stack belong together: neighbours in space and in time must look alike."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import pdist, squareform

from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.studies.cardiac.prepare import PreparedHeart

PIXEL_MM = 4.0
# Bands of detail, as the widths of two blurs. Fine detail tells patients apart; coarse detail changes
# steadily from slice to slice, even where the breath was held differently.
FINE_MM = (0.0, 20.0)
COARSE_MM = (6.0, 60.0)
LEAST_PHASE_CORRELATION = 0.53
LEAST_SLICE_CORRELATION = 0.3
# In usual steps between neighbours.
MOST_SLICE_DETOUR = 0.6
MOST_FRAME_DETOUR = 1.4
REPEATED_STEP = 0.1
# In a random order, neighbouring frames differ as much as any two, which is a roughness of 1.
MOST_ROUGHNESS = 0.75
FEWEST_FRAMES = 10
MOST_GAIN_FROM_SHIFT = 0.15


def stack_flags(heart: PreparedHeart) -> Iterator[Flag]:
    """Check the end-diastolic and end-systolic stacks against each other, and their slices' order."""
    frames, pixel_mm = binned(heart)
    diastole, systole = patterns_of(frames, pixel_mm, FINE_MM)
    if len(diastole) < 2:
        return
    matches = diastole @ systole.T
    same_slice = np.diag(matches)
    if (
        np.median(same_slice) < LEAST_PHASE_CORRELATION
        or same_slice.min() < LEAST_SLICE_CORRELATION
        or max(np.diag(matches, 1).mean(), np.diag(matches, -1).mean()) > same_slice.mean()
    ):
        message = (
            "End diastole and end systole do not show the same slices of the same chest. Check that both "
            "come from one scan of one patient, with their slices in the same order."
        )
        yield Flag("phases_unrelated", message, Severity.FAIL)
        return
    distances = sum(_distances(patterns) for patterns in patterns_of(frames, pixel_mm, COARSE_MM))
    steps = np.diag(distances, 1)
    if steps.min() <= REPEATED_STEP * np.median(steps):
        message = "Two neighbouring slices are the same image, which is counted twice. Leave one of them out."
        yield Flag("slice_repeated", message, Severity.FAIL)
    elif _detour(np.pad(distances, (0, 1))) > MOST_SLICE_DETOUR * np.median(steps):
        message = (
            "Neighbouring slices do not look alike, and would in another order. Sort them by position, not "
            "by file name, or give the DICOM folder."
        )
        yield Flag("slices_out_of_order", message, Severity.FAIL)


def frame_distances(cycle: PreparedHeart) -> np.ndarray:
    """Return how much any two frames differ, of shape (slices, frames, frames)."""
    slices = binned(cycle)[0].swapaxes(0, 1)
    return np.array([_distances(frames.reshape(len(frames), -1)) for frames in slices])


def frame_order_flags(by_slice: np.ndarray) -> Iterator[Flag]:
    """Check from `frame_distances` that the frames follow each other, and alike in every slice."""
    pooled = np.linalg.norm(by_slice, axis=0)
    if len(pooled) < FEWEST_FRAMES or not pooled.any():
        return
    usual_step = np.median(np.diag(pooled, 1))
    if _roughness(pooled) > MOST_ROUGHNESS or _detour(pooled) > MOST_FRAME_DETOUR * usual_step > 0:
        message = (
            "Neighbouring frames do not look alike, so they are not in the order of the cycle. Export the "
            "cine again with its trigger times."
        )
        yield Flag("frames_out_of_order", message, Severity.FAIL)
        return
    # A slice that misses the heart shows only noise, which has no order.
    motion = by_slice.mean(axis=(1, 2))
    if any(_is_out_of_step(distances, pooled) for distances in by_slice[motion > np.median(motion)]):
        message = (
            "The heart is not at the same point of its cycle in every slice. Play the cine, and check the "
            "gating and the order of each slice's frames."
        )
        yield Flag("slices_out_of_step", message)


def _roughness(distances: np.ndarray) -> float:
    return float(np.mean(np.diag(distances, 1) ** 2) / np.mean(squareform(distances) ** 2))


def _is_out_of_step(distances: np.ndarray, pooled: np.ndarray) -> bool:
    """Say whether a slice's frames are in no order, or would fit the others' better with a later start."""
    others = squareform(np.sqrt(np.maximum(pooled**2 - distances**2, 0)))
    shifted = [squareform(np.roll(distances, shift, axis=(0, 1))) for shift in range(len(distances))]
    fits = np.corrcoef(others, shifted)[0, 1:]
    return _roughness(distances) > MOST_ROUGHNESS or fits.max() - fits[0] > MOST_GAIN_FROM_SHIFT


def binned(heart: PreparedHeart, pixel_mm: float = PIXEL_MM) -> tuple[np.ndarray, np.ndarray]:
    """Return the frames in coarse pixels, without blank slices, and the size of those pixels."""
    down, across = factors = np.maximum(np.rint(pixel_mm / heart.grid.spacing_mm[1:]), 1).astype(int)
    *counts, rows, columns = heart.frames.shape
    rows, columns = rows // down, columns // across
    # The root keeps bright fat and blood from outweighing everything else.
    frames = np.sqrt(heart.frames[..., : rows * down, : columns * across])
    frames = frames.reshape(*counts, rows, down, columns, across).mean(axis=(3, 5))
    return frames[:, np.ptp(frames, axis=(0, 2, 3)) > 0], factors * heart.grid.spacing_mm[1:]


def patterns_of(frames: np.ndarray, pixel_mm: np.ndarray, band_mm: tuple[float, float]) -> np.ndarray:
    """Return each image's detail as a unit vector, so that products are correlations."""
    sharp, smooth = (ndimage.gaussian_filter(frames, width / pixel_mm, axes=(2, 3)) for width in band_mm)
    detail = (sharp - smooth).reshape(*frames.shape[:2], -1)
    detail -= detail.mean(axis=2, keepdims=True)
    return detail / (np.linalg.norm(detail, axis=2, keepdims=True) + 1e-9)


def _distances(vectors: np.ndarray) -> np.ndarray:
    return squareform(pdist(vectors))


def _detour(distances: np.ndarray) -> float:
    """Return how much shorter the round trip 0, 1, 2... gets at most, if one run is reversed or moved.

    For a path, add a point at no distance from the others.
    """
    after = np.roll(np.arange(len(distances)), -1)
    steps = distances[np.arange(len(distances)), after]
    # Reversing a run cuts two steps, and joins their starts and their ends.
    reversals = steps[:, None] + steps - distances - distances[np.ix_(after, after)]
    # Moving a run cuts three, and joins the start of each to the end of the next.
    rejoined = steps[:, None] - distances[:, after]
    best = np.triu(reversals, 1).max()
    for first in range(len(distances) - 2):
        later = slice(first + 1, None)
        moves = rejoined[first, later, None] + rejoined[later, later] + rejoined[later, first]
        best = max(best, np.triu(moves, 1).max())
    return float(best)
