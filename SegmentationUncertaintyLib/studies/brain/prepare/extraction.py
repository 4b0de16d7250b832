"""Brain extraction: the cheapest surface near the atlas's, where crossing into darkness is cheap.

Bone is dark in every sequence, whereas tumour, oedema and enhancement are not, so they stay inside.
"""

from collections.abc import Sequence

import maxflow
import numpy as np
import SimpleITK as sitk
from scipy import ndimage, special

from SegmentationUncertaintyLib.images.grid import Grid
from SegmentationUncertaintyLib.images.image import Image
from SegmentationUncertaintyLib.studies.brain.prepare.head_atlas import Placement, probes
from SegmentationUncertaintyLib.studies.brain.prepare.scan import Scan

SPACING_MM = 2.0
REACH_MM = 12.0
# Levels are relative to the nearby outer brain, between these depths.
RIM_MM = (2, 14)
SHADING_MM = 15.0
DARK_LEVEL = 0.62
LEVEL_RAMP = 0.25
# What a voxel gains by being brain: if it is not dark, if it is, and for each squared 5 mm of atlas depth.
TISSUE_GAIN = 0.35
DARK_GAIN = -1.0
ATLAS_GAIN = 0.7
ATLAS_SD_MM = 5.0
# What a cut through bone costs; one through tissue costs 1 more.
BONE_CROSSING = 0.15
FORBIDDEN = 1000.0
STEEP_SLOPE = 0.55
DRIFT_MM = 10.0
SURFACE_BLUR_MM = 2.4


def brain_depth_mm(heads: Sequence[tuple[Scan, sitk.Transform | None]], placement: Placement) -> Image:
    """Return a 2 mm map that is positive inside the brain, and near its surface the distance from that.

    Parameters
    ----------
    heads
        Scans with skull, the reference first, each with the transform from the reference to it.
    """
    grid = _search_grid(placement, heads[0][0].coarse.grid)
    depth_mm = placement.depth_mm(grid)
    levels: list[np.ndarray] = []
    for scan, transform in heads:
        head = scan.coarse.resampled(grid, transform=transform, outside=np.nan).voxels
        if levels:
            covered = scan.covered.resampled(grid, transform=transform, interpolator=sitk.sitkNearestNeighbor)
            head = np.where(covered.voxels, head, np.nan)
        levels.append(_relative_to_brain(head, depth_mm))
    # Thick slices smear the bone over the vertex, so they count for less.
    weights = [1 / max(*scan.image.grid.spacing_mm, SPACING_MM) for scan, _ in heads]
    level = np.ma.filled(np.ma.average(np.ma.masked_invalid(levels), axis=0, weights=weights), np.nan)

    # The first cut shows where the atlas is off; the second is guided by an atlas bent accordingly.
    first_mm = _depth_in(_cut(level, depth_mm))
    near = (np.abs(first_mm) < 2 * SPACING_MM) & np.isfinite(level)
    depth_mm = depth_mm + _local_mean(first_mm - depth_mm, near, DRIFT_MM)
    return Image(_depth_in(_cut(level, depth_mm)), grid)


def _search_grid(placement: Placement, like: Grid) -> Grid:
    lattice = Grid(like.shape, like.index_to_lps @ np.diag([*(SPACING_MM / like.spacing_mm), 1]))
    indices = lattice.to_index(placement.to_lps_mm(probes("fine").points_mm))
    starts = np.floor(indices.min(axis=0) - REACH_MM / SPACING_MM).astype(int).tolist()
    stops = np.ceil(indices.max(axis=0) + REACH_MM / SPACING_MM).astype(int).tolist()
    return lattice.cropped(tuple(map(slice, starts, stops)))


def _local_mean(values: np.ndarray, mask: np.ndarray, sigma_mm: float) -> np.ndarray:
    total, weight = (
        ndimage.gaussian_filter(np.where(mask, term, 0).astype(np.float32), sigma_mm / SPACING_MM, truncate=3)
        for term in (values, 1)
    )
    return total / (weight + 1e-4)


def _relative_to_brain(head: np.ndarray, depth_mm: np.ndarray) -> np.ndarray:
    rim = (depth_mm > RIM_MM[0]) & (depth_mm < RIM_MM[1]) & np.isfinite(head)
    usual = np.percentile(head[rim], 60) if rim.any() else 0
    if usual <= 0:
        return np.full_like(head, np.nan)
    head = head / usual
    shading = 1 + _local_mean(head - 1, rim & (np.abs(head - 1) < 0.4), SHADING_MM)
    # The ceiling keeps one bright sequence from outvoting the rest.
    return np.clip(head / shading, 0, 1.3)


def _cut(level: np.ndarray, depth_mm: np.ndarray) -> np.ndarray:
    """Label the band around the atlas's surface by a minimum cut."""
    band = np.abs(depth_mm) < REACH_MM
    tissue = np.nan_to_num(np.clip((level - DARK_LEVEL) / LEVEL_RAMP, -1, 1))
    gain = np.where(tissue > 0, TISSUE_GAIN, DARK_GAIN) * np.abs(tissue)
    gain += ATLAS_GAIN * depth_mm * np.abs(depth_mm) / ATLAS_SD_MM**2
    crossing = BONE_CROSSING + np.clip(np.nan_to_num(level), 0, 1) ** 2

    graph = maxflow.GraphFloat()
    nodes = np.full(band.shape, -1)
    nodes[band] = graph.add_nodes(np.count_nonzero(band))
    graph.add_grid_tedges(nodes[band], np.maximum(gain[band], 0), np.maximum(-gain[band], 0))
    for axis in range(3):
        node, cost, depth = (np.moveaxis(array, axis, 0) for array in (nodes, crossing, depth_mm))
        pairs = (node[:-1] >= 0) & (node[1:] >= 0)
        descent = (depth[1:] - depth[:-1])[pairs] / SPACING_MM
        # A cut costs by the voxel that it leaves outside. Brain may not lie over what is not brain.
        forward = cost[1:][pairs] + FORBIDDEN * (descent > STEEP_SLOPE)
        backward = cost[:-1][pairs] + FORBIDDEN * (descent < -STEEP_SLOPE)
        graph.add_edges(node[:-1][pairs], node[1:][pairs], forward, backward)
    graph.maxflow()
    brain = depth_mm > 0
    brain[band] = ~graph.get_grid_segments(nodes[band])
    return brain


def _depth_in(mask: np.ndarray) -> np.ndarray:
    """Return the signed distance to the surface of `mask` in mm, good to two voxels from it."""
    smooth = ndimage.gaussian_filter(mask.astype(np.float32), SURFACE_BLUR_MM / SPACING_MM)
    # A blurred step is the normal distribution function of the distance.
    return SURFACE_BLUR_MM * special.ndtri(np.clip(smooth, 1e-3, 1 - 1e-3))
