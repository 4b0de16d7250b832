"""Where the brain lies in a scan of any contrast, with or without its skull.

The atlas is a set of probe points, each with its shares of fluid, grey matter, white matter and of the
skull. An affine map is sought under which those shares explain the most of the scan's variance.
The scan is first reduced to its dark structures, and the intensity of each part is fitted along the way, so
no particular contrast is assumed.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from SegmentationUncertaintyLib.images.filters import blurred, shrunk, values_at
from SegmentationUncertaintyLib.images.grid import Grid
from SegmentationUncertaintyLib.images.image import Image
from SegmentationUncertaintyLib.resources import RESOURCES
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
START_LIFTS_MM = (-5, 12, 30)
# The cost, in log unexplained variance, of a squared unit of strain.
COARSE_STIFFNESS = 3.0
FINE_STIFFNESS = 1.0
FEWEST_PROBES = 100
STEPS = 10
# Gauss-Newton undershoots when, as here, much stays unexplained.
OVERSTEP = 1.8
VALLEY_WIDTH_MM = 18.0
# Relative to the brain's median: what is brighter is all alike, and noise in what is darker counts little.
TISSUE_LEVEL = 0.85
AIR_LEVEL = 0.2


@dataclass(frozen=True)
class Probes:
    """Points of the atlas, and their shares of fluid, grey and white matter (`tissues`), and of skull."""

    points_mm: np.ndarray
    tissues: np.ndarray
    skull: np.ndarray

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
        return Probes(
            *(arrays[f"{level}_{part}"].astype(float) for part in ("points_mm", "tissues", "skull"))
        )


@cache
def _depth_mm() -> Image:
    with np.load(HEAD_FILE) as arrays:
        depth = arrays["depth_quarter_mm"].astype(np.float32) / 4
        return Image(depth, Grid(depth.shape, arrays["index_to_lps"]))


def placed_atlas(scan: Scan) -> Placement:
    """Fit the atlas to a scan: from several starts at low resolution, then finely from the best."""
    centre_mm = _brain_centre_mm(scan)
    image = _dark_structures(scan, centre_mm)
    small = blurred(shrunk(image, COARSE_BLUR_MM), COARSE_BLUR_MM * 0.9)
    lifts_mm = (0,) if scan.stripped else START_LIFTS_MM
    starts = [
        Placement(np.column_stack([USUAL_SCALE * _pitch(degrees), centre_mm + np.array([0, 0, lift_mm])]))
        for degrees, lift_mm in product(START_PITCHES_DEGREES, lifts_mm)
    ]
    # A single part pins the outline down; with several, their free intensities would let it slide.
    coarse, fine = probes("coarse"), probes("fine")
    outline = coarse.tissues.sum(axis=1) if scan.stripped else coarse.skull
    fits = [_refined(start, small, coarse.points_mm, outline, COARSE_STIFFNESS) for start in starts]
    best = max(fits, key=lambda fit: fit.explained)
    return _refined(best, blurred(image, FINE_BLUR_MM), fine.points_mm, fine.tissues, FINE_STIFFNESS)


def _dark_structures(scan: Scan, centre_mm: np.ndarray) -> Image:
    """Flatten everything to 1 but thin dark structures, so that tumour, fat, air and shading do not count."""
    image = scan.coarse
    inner = values_at(image, centre_mm + 0.6 * probes("coarse").points_mm)
    level = np.float32(np.median(np.append(inner[inner > 0], 1)))
    voxels = np.clip(image.voxels / (TISSUE_LEVEL * level), 0, 1)
    if not scan.stripped:
        size = 2 * np.rint(VALLEY_WIDTH_MM / 2 / image.grid.spacing_mm).astype(int) + 1
        voxels = (voxels + AIR_LEVEL) / (ndimage.grey_closing(voxels, size, mode="nearest") + AIR_LEVEL)
    return replace(image, voxels=voxels)


def _brain_centre_mm(scan: Scan) -> np.ndarray:
    """Guess from the top of the head, which looks the same however much neck is in view."""
    image = shrunk(scan.coarse, COARSE_BLUR_MM)
    cover_mm = 0 if scan.stripped else SCALP_AND_SKULL_MM
    points_mm = image.grid.to_lps_mm(np.argwhere(image.voxels >= image.voxels.mean()))
    top_mm = np.percentile(points_mm[:, 2], 99.5)
    cap_mm = points_mm[points_mm[:, 2] > top_mm - CAP_HEIGHT_MM]
    return np.array([*cap_mm[:, :2].mean(axis=0), top_mm - cover_mm - CENTRE_BELOW_VERTEX_MM])


def _pitch(degrees: float) -> np.ndarray:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])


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
