"""Average symmetric surface distance (ASSD) from the point estimate to each sample.

A surface is the voxels of a mask that have a face neighbour outside it. The ASSD is the mean of the two
directed mean distances between surface voxel centres (Bai et al. 2018). With both masks blank it is 0, and
with one blank it is the diameter of the disc or ball as large as the other (Ng et al. 2018).
"""

import numpy as np
from scipy.spatial import KDTree

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.samples import StructureSamples

# Beyond this, the distance from the estimate is averaged over evenly spread points of its surface.
MAX_QUERIED_POINTS = 1500
# Pulling slices this far apart lets one search serve them all.
SLICE_SEPARATION_MM = 1e4


def area_mm2(mask: np.ndarray, grid: Grid) -> float:
    faces = [np.count_nonzero(np.diff(np.pad(mask, 1), axis=axis)) for axis in range(3)]
    # The faces of voxels overstate a smooth surface by half.
    return float(faces @ (1000 * grid.voxel_ml / grid.spacing_mm)) / 1.5


def surface_distances_mm(
    structure: StructureSamples, spacing_mm: np.ndarray, sizes: np.ndarray, slice_axis: int | None = None
) -> np.ndarray:
    """Return the ASSD to each sample, of shape (slices of the box, samples), or (1, samples) in 3D.

    `sizes` holds the voxel counts of the estimate and then of each sample, a row per slice or one in all.
    """
    axes = [axis for axis in range(3) if axis != slice_axis]
    indices, on_surface = _surfaces(structure, axes)
    steps_mm = np.where(np.arange(3) == slice_axis, SLICE_SEPARATION_MM, spacing_mm)
    points_mm = indices * steps_mm
    groups = np.zeros(len(indices), int) if slice_axis is None else indices[:, slice_axis]

    def group_means(points: np.ndarray, distances_mm: np.ndarray) -> np.ndarray:
        totals_mm = np.bincount(groups[points], distances_mm, len(sizes))
        return totals_mm / np.maximum(np.bincount(groups[points], minlength=len(sizes)), 1)

    estimate = np.flatnonzero(on_surface[0])
    queried = _thinned(estimate, groups[estimate])
    present = sizes > 0
    # Searching for a surface in a slice that has none would be slow, and the rule for blanks decides there.
    reachable = present[groups, 0]
    to_estimate_mm = np.zeros(len(indices))
    to_estimate_mm[reachable] = _tree(points_mm[estimate]).query(points_mm[reachable])[0]

    distances_mm = np.zeros((len(sizes), len(on_surface) - 1))
    for sample, surface in enumerate(on_surface[1:]):
        points = np.flatnonzero(surface)
        from_estimate_mm = np.zeros(len(queried))
        apart = ~surface[queried] & present[groups[queried], sample + 1]
        if apart.any():
            from_estimate_mm[apart] = _tree(points_mm[points]).query(points_mm[queried[apart]])[0]
        directed_mm = group_means(points, to_estimate_mm[points]), group_means(queried, from_estimate_mm)
        distances_mm[:, sample] = np.mean(directed_mm, axis=0)

    extent = (sizes[:, :1] + sizes[:, 1:]) * spacing_mm[axes].prod()
    diameters_mm = np.cbrt(6 * extent / np.pi) if slice_axis is None else np.sqrt(4 * extent / np.pi)
    return np.where(present[:, :1] & present[:, 1:], distances_mm, diameters_mm)


def _surfaces(structure: StructureSamples, axes: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Return the voxels on any surface, (n, 3), and whose surface each is on: (1 + samples, n)."""
    # Each voxel points to a row of bits, one for the estimate and one per sample, so that all erode at once.
    constant = np.array([[0, 0], [1, 0], [0, 1], [1, 1]], bool).repeat([1, len(structure.draws)], axis=1)
    in_estimate = structure.estimate.reshape(-1)[structure.varying]
    rows = np.packbits(np.vstack([constant, np.vstack([in_estimate, structure.draws]).T]), axis=1)
    codes = (structure.estimate + 2 * structure.certain.astype(np.int32)).copy(order="C")
    codes.reshape(-1)[structure.varying] = len(constant) + np.arange(len(structure.varying))
    codes = np.pad(codes, 1)
    flat = codes.reshape(-1)
    steps = [sign * codes.strides[axis] // codes.itemsize for axis in axes for sign in (-1, 1)]

    inside = np.flatnonzero(flat != 0)
    inside = inside[np.any([flat[inside + step] != len(constant) - 1 for step in steps], axis=0)]
    bits = rows[flat[inside]] & ~np.bitwise_and.reduce([rows[flat[inside + step]] for step in steps])
    kept = bits.any(axis=1)
    on_surface = np.unpackbits(np.ascontiguousarray(bits[kept].T), axis=0, count=constant.shape[1]).view(bool)
    return np.stack(np.unravel_index(inside[kept], codes.shape), axis=1) - 1, on_surface


def _thinned(points: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Keep about `MAX_QUERIED_POINTS`, and at least one in each group."""
    if len(points) <= MAX_QUERIED_POINTS:
        return points
    # A random draw, because every nth point would fall on the same side of each row.
    chosen = np.random.default_rng(0).choice(len(points), MAX_QUERIED_POINTS, replace=False)
    return points[np.union1d(chosen, np.unique(groups, return_index=True)[1])]


def _tree(points_mm: np.ndarray) -> KDTree:
    return KDTree(points_mm, leafsize=32, compact_nodes=False, balanced_tree=False)
