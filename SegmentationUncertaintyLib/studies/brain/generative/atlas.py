"""The atlas of healthy tissue, and its affine registration to a patient."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.resources import RESOURCES

ATLAS_FILE = RESOURCES / "Atlas" / "tissues.npz"
FLUID, GRAY, WHITE = range(3)

# Coarse to fine: the blur of both images in mm, the distance between the points compared, and the steps.
LEVELS = ((6.0, 10.0, 30), (2.5, 6.0, 8))
# How much a misplaced outline counts against unexplained intensities.
OUTLINE_WEIGHT = 3.0


@dataclass(frozen=True, eq=False)
class RegisteredAtlas:
    """The probabilities of fluid, grey and white matter, of shape (3, k, j, i), as they lie on a patient.

    `template` is their grid in the atlas's own space.
    """

    tissues: np.ndarray
    grid: Grid
    template: Grid

    def priors(self, points_lps_mm: np.ndarray) -> np.ndarray:
        """Return the three probabilities at each point, of shape (3, points). All fade to 0 outside."""
        return _interpolate(self.tissues, self.grid.to_index(points_lps_mm).T)

    def mirrored(self, points_lps_mm: np.ndarray) -> np.ndarray:
        """Return the same places in the other hemisphere."""
        brain = self.tissues.sum(axis=(0, 1, 2))
        indices = self.grid.to_index(points_lps_mm)
        indices[:, 2] = 2 * np.average(np.arange(len(brain)), weights=brain) - indices[:, 2]
        return self.grid.to_lps_mm(indices)


def register_atlas(
    scans: Sequence[np.ndarray],
    brain: np.ndarray,
    grid: Grid,
    levels: Sequence[tuple[float, float, int]] = LEVELS,
) -> RegisteredAtlas:
    """Fit the atlas to the brain's outline, and to standardised scans of any contrast.

    Each scan is modelled as a weighted sum of the tissue maps. Gauss-Newton steps on the twelve affine
    parameters alternate with refitting those weights. The grid's axes must run roughly to superior,
    posterior and left.
    """
    with np.load(ATLAS_FILE) as stored:
        tissues = stored["tissues"].astype(np.float32) / 255
        atlas_grid = Grid(tissues.shape[1:], stored["index_to_lps"])
    atlas_mm = float(atlas_grid.spacing_mm[0])

    # `affine` maps a position in mm from the brain's centre, along the grid's axes, to an atlas index.
    center, radius = _center_and_radius(brain, grid.spacing_mm)
    atlas_center, atlas_radius = _center_and_radius(tissues.sum(axis=0) > 0.5, np.ones(3))
    affine = np.column_stack([np.eye(3) * atlas_radius / radius, atlas_center])
    patient = np.array([brain, *(np.clip(scan, -2.5, 2.5) for scan in scans)], np.float32)
    for blur_mm, distance_mm, steps in levels:
        positions, observed = _lattice(patient, grid.spacing_mm, blur_mm, distance_mm)
        positions[:3] -= center[:, None]
        maps = ndimage.gaussian_filter(tissues, blur_mm / atlas_mm, axes=(1, 2, 3))
        maps_and_slopes = np.concatenate([maps, *np.gradient(maps, axis=(1, 2, 3))])
        for _ in range(steps):
            prediction = _interpolate(maps_and_slopes, affine @ positions).reshape(4, 3, -1)
            affine += _gauss_newton_step(prediction[0], prediction[1:], observed, positions)

    index_to_position = np.vstack([np.column_stack([np.diag(grid.spacing_mm), -center]), [0, 0, 0, 1]])
    index_to_atlas = np.vstack([affine, [0, 0, 0, 1]]) @ index_to_position
    placed = Grid(atlas_grid.shape, grid.index_to_lps @ np.linalg.inv(index_to_atlas))
    return RegisteredAtlas(tissues, placed, atlas_grid)


def _center_and_radius(mask: np.ndarray, spacing: np.ndarray) -> tuple[np.ndarray, float]:
    positions = np.argwhere(mask) * spacing
    return positions.mean(axis=0), float(len(positions) * spacing.prod()) ** (1 / 3)


def _lattice(
    images: np.ndarray, spacing_mm: np.ndarray, blur_mm: float, distance_mm: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return homogeneous positions in mm in and around the brain, and the blurred images there."""
    margins = np.ceil(2 * blur_mm / spacing_mm).astype(int)
    steps = np.maximum(np.rint(distance_mm / spacing_mm), 1).astype(int)
    images = np.pad(images, [(0, 0), *zip(margins, margins, strict=True)])
    for axis, step in enumerate(steps):
        images = ndimage.gaussian_filter1d(images, blur_mm / spacing_mm[axis], axis + 1, truncate=3)
        images = images.take(np.arange(0, images.shape[axis + 1], step), axis + 1)
    near = images[0] > 0.01
    positions = (np.argwhere(near) * steps - margins) * spacing_mm
    return np.vstack([positions.T, np.ones(len(positions))]), images[:, near]


def _gauss_newton_step(
    maps: np.ndarray, slopes: np.ndarray, observed: np.ndarray, positions: np.ndarray
) -> np.ndarray:
    """Return the change of the affine. `slopes` is (axis, tissue, point)."""
    outline, scans = observed[0], observed[1:]
    contrasts = np.linalg.lstsq(maps.T, scans.T, rcond=None)[0].T
    mixing = np.vstack([np.full(3, OUTLINE_WEIGHT), contrasts])
    residuals = np.vstack([OUTLINE_WEIGHT * outline, scans]) - mixing @ maps
    # Cauchy weights keep a tumour, or a flaw in the mask, from dragging the atlas.
    weights = 1 / np.sqrt(1 + (residuals / 0.5) ** 2)
    jacobian = np.einsum("acp,bp->abcp", (mixing @ slopes) * weights, positions).reshape(12, -1)
    step = np.linalg.lstsq(jacobian @ jacobian.T, jacobian @ (residuals * weights).ravel(), rcond=None)[0]
    return step.reshape(3, 4)


def _interpolate(maps: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return np.array([ndimage.map_coordinates(voxels, indices, order=1) for voxels in maps])
