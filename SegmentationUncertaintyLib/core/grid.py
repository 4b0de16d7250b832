"""Where voxels lie in the patient.

Everything is in array order, (k, j, i) as NumPy and Slicer index a volume. Patient space is LPS, in mm.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

Box = tuple[slice, ...]
"""A block of an array: one slice per axis, each with a start and a stop."""

SAME_POSITION_MM = 0.01


@dataclass(frozen=True, eq=False)
class Grid:
    """A lattice of voxel centres. `index_to_lps` is the 4×4 affine from (k, j, i, 1) to (L, P, S, 1)."""

    shape: tuple[int, ...]
    index_to_lps: np.ndarray

    @classmethod
    def axial(cls, shape: tuple[int, ...], spacing_mm: ArrayLike = (1.0, 1.0, 1.0)) -> "Grid":
        """Return the grid at the origin whose array axes run to superior, posterior and left."""
        affine = np.eye(4)
        affine[:3, :3] = np.eye(3)[::-1] * np.asarray(spacing_mm)
        return cls(tuple(shape), affine)

    @property
    def spacing_mm(self) -> np.ndarray:
        return np.linalg.norm(self.index_to_lps[:3, :3], axis=0)

    @property
    def axial_axis(self) -> int:
        """The array axis that runs most nearly from foot to head."""
        return int(np.abs(self.index_to_lps[2, :3] / self.spacing_mm).argmax())

    @property
    def extent_mm(self) -> np.ndarray:
        return self.spacing_mm * self.shape

    @property
    def voxel_ml(self) -> float:
        return float(abs(np.linalg.det(self.index_to_lps[:3, :3]))) / 1000

    def to_lps_mm(self, indices: ArrayLike) -> np.ndarray:
        """Map indices of shape (..., 3) to patient space."""
        return np.asarray(indices) @ self.index_to_lps[:3, :3].T + self.index_to_lps[:3, 3]

    def to_index(self, points_lps_mm: ArrayLike) -> np.ndarray:
        """Map points of shape (..., 3) to continuous indices."""
        offsets_mm = np.asarray(points_lps_mm) - self.index_to_lps[:3, 3]
        return offsets_mm @ np.linalg.inv(self.index_to_lps[:3, :3]).T

    def corners_lps_mm(self) -> np.ndarray:
        """Return the eight outer corners of the voxels."""
        return self.to_lps_mm(list(product(*((-0.5, size - 0.5) for size in self.shape))))

    def matches(self, other: "Grid") -> bool:
        """Say whether both grids put every voxel in the same place."""
        return self.shape == other.shape and np.allclose(
            self.corners_lps_mm(), other.corners_lps_mm(), rtol=0, atol=SAME_POSITION_MM
        )

    def describe(self) -> str:
        sizes = "×".join(map(str, self.shape[::-1]))
        spacings = "×".join(f"{step:.3g}" for step in self.spacing_mm[::-1])
        centre = ", ".join(f"{position_mm:.0f}" for position_mm in self.corners_lps_mm().mean(axis=0))
        return f"{sizes} voxels of {spacings} mm, centred at {centre}"

    def cropped(self, box: Box) -> "Grid":
        affine = self.index_to_lps.copy()
        affine[:3, 3] = self.to_lps_mm([side.start for side in box])
        return Grid(box_shape(box), affine)

    def resized(self, shape: tuple[int, ...]) -> "Grid":
        """Divide the same field of view into `shape` voxels."""
        step = np.divide(self.shape, shape)
        new_to_old_index = np.diag([*step, 1.0])
        new_to_old_index[:3, 3] = (step - 1) / 2
        return Grid(tuple(shape), self.index_to_lps @ new_to_old_index)

    def reordered(self, order: Sequence[int], flipped: Sequence[int]) -> "Grid":
        """Return the grid of `np.flip(voxels.transpose(order), flipped)`."""
        shape = tuple(self.shape[axis] for axis in order)
        affine = self.index_to_lps[:, [*order, 3]]
        for axis in flipped:
            affine[:, 3] += affine[:, axis] * (shape[axis] - 1)
            affine[:, axis] *= -1
        return Grid(shape, affine)

    def block_at(self, other: "Grid") -> Box | None:
        """Return `other` as a block of this grid, which it may overhang; None if their voxels differ."""
        starts = np.rint(self.to_index(other.to_lps_mm([0, 0, 0]))).astype(int)
        box = tuple(map(slice, starts.tolist(), (starts + other.shape).tolist()))
        return box if self.cropped(box).matches(other) else None

    def box_covering(self, other: "Grid") -> Box:
        """Return the block of this grid whose voxel centres can fall within `other`."""
        corners = self.to_index(other.corners_lps_mm())
        starts = np.clip(np.ceil(corners.min(axis=0)), 0, self.shape).astype(int)
        stops = np.clip(np.floor(corners.max(axis=0)) + 1, starts, self.shape).astype(int)
        return tuple(map(slice, starts.tolist(), stops.tolist()))


def box_shape(box: Box) -> tuple[int, ...]:
    return tuple(side.stop - side.start for side in box)
