"""How the atlas lies in a brain of any contrast.

The atlas is a set of probe points, each with its shares of fluid, grey matter and white matter. An affine map
is sought under which those shares explain the most of the scan's variance. The scan is first reduced to its
dark structures, and the intensity of each tissue is fitted along the way, so no contrast is assumed.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import SimpleITK as sitk

from SegmentationUncertaintyLib.core.filters import blurred, shrunk, values_at
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.resources import RESOURCES
from SegmentationUncertaintyLib.studies.brain.prepare.scan import Scan

HEAD_FILE = RESOURCES / "Atlas" / "head.npz"
COARSE_BLUR_MM = 4.0
FINE_BLUR_MM = 1.5

# ICBM152 is larger than most brains.
USUAL_SCALE = 0.92
SCALES = (0.5, 1.4)
SCALP_AND_SKULL_MM = 12.0
CAP_HEIGHT_MM = 80.0
CENTRE_BELOW_VERTEX_MM = 67.0
START_PITCHES_DEGREES = (-25, 0, 25)
# The cost, in log unexplained variance, of a squared unit of strain.
COARSE_STIFFNESS = 3.0
FINE_STIFFNESS = 1.0
FEWEST_PROBES = 100
STEPS = 10
# Gauss-Newton undershoots when, as here, much stays unexplained.
OVERSTEP = 1.8
# Relative to the brain's median: what is brighter is all alike.
TISSUE_LEVEL = 0.85


@dataclass(frozen=True)
class Probes:
    """Points of the atlas, and their shares of fluid, grey and white matter (`tissues`)."""

    points_mm: np.ndarray
    tissues: np.ndarray

    @cached_property
    def inner(self) -> np.ndarray:
        """Mark the points that lie clear of the brain's surface."""
        return self.tissues.sum(axis=1) > 0.995


@dataclass(frozen=True, eq=False)
class Placement:
    """`atlas_to_lps` is 3×4. `explained` is the share of the scan's variance that the atlas accounts for."""

    atlas_to_lps: np.ndarray
    explained: float = 0.0

    def to_lps_mm(self, points_mm: np.ndarray) -> np.ndarray:
        return points_mm @ self.atlas_to_lps[:, :3].T + self.atlas_to_lps[:, 3]

    def depth_mm(self, grid: Grid) -> np.ndarray:
        """Return how deep each voxel of `grid` lies in the atlas's brain; negative outside it."""
        depth = _depth_mm()
        lps_to_atlas = np.linalg.inv(np.vstack([self.atlas_to_lps, [0, 0, 0, 1]]))
        transform = sitk.AffineTransform(lps_to_atlas[:3, :3].ravel().tolist(), lps_to_atlas[:3, 3].tolist())
        return depth.resampled(grid, transform=transform, outside=float(depth.voxels.min())).voxels


@cache
def probes(level: str) -> Probes:
    with np.load(HEAD_FILE) as arrays:
        return Probes(*(arrays[f"{level}_{part}"].astype(float) for part in ("points_mm", "tissues")))


@cache
def _depth_mm() -> Image:
    with np.load(HEAD_FILE) as arrays:
        depth = arrays["depth_quarter_mm"].astype(np.float32) / 4
        return Image(depth, Grid(depth.shape, arrays["index_to_lps"]))


def placed_atlas(brain: Image, centre_mm: np.ndarray) -> Placement:
    """Fit the atlas to a stripped scan: from several starts at low resolution, then finely from the best."""
    coarse, fine = probes("coarse"), probes("fine")
    inner = values_at(brain, centre_mm + 0.6 * coarse.points_mm)
    level = np.float32(np.median(np.append(inner[inner > 0], 1)))
    # All but the dark structures become 1, so that tumour and shading do not count.
    image = replace(brain, voxels=np.clip(brain.voxels / (TISSUE_LEVEL * level), 0, 1))
    small = blurred(shrunk(image, COARSE_BLUR_MM), COARSE_BLUR_MM * 0.9)
    # A single part pins the outline down; with several, their free intensities would let it slide.
    outline = coarse.tissues.sum(axis=1)
    fits = [
        _refined(usual_placement(centre_mm, degrees), small, coarse.points_mm, outline, COARSE_STIFFNESS)
        for degrees in START_PITCHES_DEGREES
    ]
    best = max(fits, key=lambda fit: fit.explained)
    return _refined(best, blurred(image, FINE_BLUR_MM), fine.points_mm, fine.tissues, FINE_STIFFNESS)


def usual_placement(centre_mm: np.ndarray, pitch_degrees: float = 0) -> Placement:
    cos, sin = np.cos(np.radians(pitch_degrees)), np.sin(np.radians(pitch_degrees))
    pitch = np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])
    return Placement(np.column_stack([USUAL_SCALE * pitch, centre_mm]))


def brain_centre_mm(scan: Scan) -> np.ndarray:
    return centre_of_brain_mm(scan.coarse, 0 if scan.stripped else SCALP_AND_SKULL_MM)


def centre_of_brain_mm(head: Image, cover_mm: float) -> np.ndarray:
    """Guess from the top of the head, which looks the same however much neck is in view."""
    image = shrunk(head, COARSE_BLUR_MM)
    points_mm = image.grid.to_lps_mm(np.argwhere(image.voxels >= image.voxels.mean()))
    top_mm = np.percentile(points_mm[:, 2], 99.5)
    cap_mm = points_mm[points_mm[:, 2] > top_mm - CAP_HEIGHT_MM]
    return np.array([*cap_mm[:, :2].mean(axis=0), top_mm - cover_mm - CENTRE_BELOW_VERTEX_MM])


def _refined(
    start: Placement, image: Image, atlas_mm: np.ndarray, shares: np.ndarray, stiffness: float
) -> Placement:
    """Take Gauss-Newton steps on the unexplained variance, with the parts' intensities projected out."""
    placement = start
    homogeneous = np.column_stack([atlas_mm, np.ones(len(atlas_mm))])
    all_parts = np.column_stack([shares, homogeneous[:, 3]])
    linear_terms = np.diag(np.tile([1.0, 1, 1, 0], 3))
    for _ in range(STEPS):
        points_mm = placement.to_lps_mm(atlas_mm)
        around = np.array([values_at(image, points_mm + shift_mm) for shift_mm in np.eye(4, 3, -1) - 0.25])
        seen = np.isfinite(around).all(axis=0)
        values = around[:, seen].mean(axis=0)
        if len(values) < FEWEST_PROBES or values.std() < 1e-6:
            return replace(placement, explained=0.0)
        gradient = (around[1:, seen] - around[0, seen]).T
        columns = np.column_stack(
            [values, (gradient[:, :, None] * homogeneous[seen, None, :]).reshape(-1, 12)]
        )
        columns -= columns.mean(axis=0)
        columns /= np.linalg.norm(columns[:, 0])
        # Keeping the variance at one stops the fit from drifting to where the scan is flat.
        columns[:, 1:] -= np.outer(columns[:, 0], columns[:, 0] @ columns[:, 1:])
        parts = all_parts[seen]
        columns -= parts @ np.linalg.lstsq(parts.T @ parts, parts.T @ columns, rcond=1e-9)[0]
        products = columns.T @ columns
        unexplained = products[0, 0]

        left, stretches, right = np.linalg.svd(placement.atlas_to_lps[:, :3])
        if not SCALES[0] < stretches.min() <= stretches.max() < SCALES[1]:
            return replace(start, explained=0.0)
        strain = np.pad(left * (stretches - USUAL_SCALE) @ right, ((0, 0), (0, 1))).ravel()
        weight = stiffness * unexplained
        step = np.linalg.lstsq(products[1:, 1:] + weight * linear_terms, products[1:, 0] + weight * strain)[0]
        placement = Placement(placement.atlas_to_lps - OVERSTEP * step.reshape(3, 4), 1 - unexplained)
    return placement
