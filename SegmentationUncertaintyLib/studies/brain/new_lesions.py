"""Separate pieces of tumour where an earlier scan had none."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from SegmentationUncertaintyLib.change.matching import Match
from SegmentationUncertaintyLib.change.summary import NewLesion
from SegmentationUncertaintyLib.images.filters import values_at
from SegmentationUncertaintyLib.images.grid import Grid
from SegmentationUncertaintyLib.images.image import Image
from SegmentationUncertaintyLib.results.prediction import Prediction
from SegmentationUncertaintyLib.samples import StructureSamples

# Rigid registration does not follow tissue that a tumour has pushed aside.
APART_MM = 8.0
SURELY_APART_MM = 20.0
SMALLEST_LESION_ML = 0.05
SHOWN_BY = {"enhancing_tumor": ("t1c",), "tumor_core": ("t1c",), "whole_tumor": ("flair", "t2")}
# In interquartile ranges of the brain's intensities.
LEAST_SIGNAL_CHANGE = 0.75
UNCONFIRMED = 0.5


def new_lesions(
    earlier: Prediction, later: Prediction, match: Match, structure: str, measurable_ml: float
) -> Iterator[NewLesion]:
    """Find the measurable pieces of `structure` that lie apart from all of it in the `earlier` scan.

    The probability is the share of later samples in which the piece is measurable, times the share of earlier
    ones that are clear of it. It is halved unless the images themselves differ there, since a method can
    overlook in one scan what it finds in the next, and unless it is too far to be an old piece displaced.
    """
    old, new = (one.phases[None].structures[structure] for one in (earlier, later))
    old_grid, new_grid = earlier.phases[None].grid.cropped(old.box), later.phases[None].grid.cropped(new.box)
    least_ml = max(measurable_ml, SMALLEST_LESION_ML)
    pieces = ndimage.label(new.estimate, np.ones((3, 3, 3)))[0]
    volumes_ml = np.bincount(pieces[new.estimate]) * new_grid.voxel_ml
    possible = np.flatnonzero(old.estimate | old.certain | old.varying_mask())
    possible_mm = _positions_mm(possible, old_grid)
    for number in np.flatnonzero(volumes_ml >= least_ml):
        piece = np.flatnonzero(pieces == number)
        points_mm = _positions_mm(piece, new_grid)
        earlier_mm = match.to_earlier_mm(points_mm)
        distances_mm = KDTree(earlier_mm).query(possible_mm, distance_upper_bound=SURELY_APART_MM)[0]
        gap_mm = distances_mm[old.estimate.flat[possible]].min(initial=np.inf)
        if gap_mm < APART_MM:
            continue
        near = possible[distances_mm < APART_MM]
        present = np.mean(_counts(new, piece) * new_grid.voxel_ml >= least_ml)
        absent = np.mean(_counts(old, near) * old_grid.voxel_ml < least_ml / 2)
        confirmed = gap_mm >= SURELY_APART_MM and any(
            abs(
                _signal(later.backdrops[None][name], points_mm)
                - _signal(earlier.backdrops[None][name], earlier_mm)
            )
            >= LEAST_SIGNAL_CHANGE
            for name in SHOWN_BY.get(structure, ())
            if name in earlier.backdrops[None] and name in later.backdrops[None]
        )
        yield NewLesion(
            structure=structure,
            volume_ml=float(volumes_ml[number]),
            position_lps_mm=points_mm.mean(axis=0).tolist(),
            probability=float(present * absent * (1 if confirmed else UNCONFIRMED)),
        )


def _positions_mm(voxels: np.ndarray, grid: Grid) -> np.ndarray:
    return grid.to_lps_mm(np.column_stack(np.unravel_index(voxels, grid.shape)))


def _counts(samples: StructureSamples, voxels: np.ndarray) -> np.ndarray:
    """Return how many of these voxels each sample holds."""
    return samples.certain.flat[voxels].sum() + samples.draws[:, np.isin(samples.varying, voxels)].sum(axis=1)


def _signal(image: Image, points_mm: np.ndarray) -> float:
    """Return the typical intensity at the points relative to the brain's, or NaN if they were not imaged."""
    lower, median, upper = np.percentile(image.voxels[image.voxels > 0], (25, 50, 75))
    values = values_at(image, points_mm, order=0)
    imaged = values[values > 0]
    return (
        float(np.median(imaged) - median) / max(upper - lower, 1) if 2 * len(imaged) > len(values) else np.nan
    )
