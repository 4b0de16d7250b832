"""What every format's header comes down to: its checks, its grid and its scaling of the stored values."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.grid import Grid

MAX_VOXELS = 2**30
MAX_BYTES = 4 * 2**30
MAX_EXTENT_MM = 5000
MAX_SHEAR_DEGREES = 1.0
MM_PER_UNIT = {"m": 1000.0, "cm": 10.0} | dict.fromkeys(("um", "µm", "μm", "micron", "microns"), 0.001)

SINGLE_SLICE = (
    "it is a single slice, but a 3D volume is needed. Give the whole series: for DICOM, its folder."
)
NOT_SCALAR = (
    "it holds colour, complex or vector voxels, but one grey value per voxel is needed. "
    "Export the original grey-value (magnitude) scan."
)


@dataclass(frozen=True, eq=False)
class Header:
    """One or more volumes on a grid, not yet read.

    Attributes
    ----------
    read_voxels
        Returns an array of shape (volume_count, k, j, i), in any byte order and memory layout.
    fields
        The key-value pairs of a NRRD file, where Slicer describes segments.
    notes
        Which images of a folder were passed over.
    read_extensions
        Returns those of a NIfTI file, where TotalSegmentator names its labels.
    """

    grid: Grid
    volume_count: int
    read_voxels: Callable[[], np.ndarray]
    times_ms: np.ndarray | None = None
    fields: Mapping[str, str] = field(default_factory=dict)
    beats_per_minute: float | None = None
    notes: tuple[str, ...] = ()
    read_extensions: Callable[[], list[bytes]] = list
    is_oriented: bool = True

    def read(self) -> np.ndarray:
        """Return the volumes C-contiguous, writable and in native byte order."""
        voxels = self.read_voxels()
        return np.require(voxels, voxels.dtype.newbyteorder("="), ["C", "W", "A"])


def check_size(sizes: Sequence[int], bytes_per_voxel: int) -> None:
    described = "×".join(map(str, sizes))
    if min(sizes) < 1:
        raise InputError(f"its header gives an impossible size, {described}. Export the image again.")
    voxel_count = math.prod(sizes)
    if voxel_count > MAX_VOXELS or voxel_count * bytes_per_voxel > MAX_BYTES:
        raise InputError(
            f"its header claims {described} voxels, but the limit is {MAX_VOXELS:,} voxels and "
            f"{MAX_BYTES // 2**30} GiB. Crop the image or, if that size is wrong, export it again."
        )


def orthogonal_grid(shape: Sequence[int], steps_lps_mm: np.ndarray, origin_lps_mm: np.ndarray) -> Grid:
    """Build a grid of `shape` (k, j, i) from `steps_lps_mm`, whose columns are the steps along i, j and k.

    Slight shear is squared up about the centre, which keeps the slice planes and the volume of a voxel.
    """
    if not (is_invertible(steps_lps_mm) and np.isfinite(origin_lps_mm).all()):
        raise InputError(
            "its header gives no usable voxel size or position, so volumes cannot be measured. "
            "Export the image again from the original scan."
        )
    if (shear := shear_degrees(steps_lps_mm)) > MAX_SHEAR_DEGREES:
        raise InputError(
            f"its axes are sheared by {shear:.1f}°, as by gantry tilt or an affine registration. "
            "Resample it onto a rectangular grid, for example with Slicer's Crop Volume module."
        )
    rotation, triangle = np.linalg.qr(steps_lps_mm)
    square_steps_mm = rotation * np.diag(triangle) if shear else steps_lps_mm
    affine = np.eye(4)
    affine[:3, :3] = square_steps_mm[:, ::-1]
    affine[:3, 3] = origin_lps_mm + (steps_lps_mm - square_steps_mm) @ (np.array(shape[::-1]) - 1) / 2
    grid = Grid(tuple(shape), affine)
    if grid.extent_mm.max() > MAX_EXTENT_MM:
        raise InputError(
            f"its header makes it {grid.extent_mm.max() / 1000:.0f} m long, which no patient is. "
            "Correct its voxel size or its unit of length."
        )
    return grid


def is_invertible(steps: np.ndarray) -> bool:
    return bool(np.isfinite(steps).all() and np.linalg.matrix_rank(steps) == 3)


def shear_degrees(steps: np.ndarray) -> float:
    """Return how far the angle between any two columns departs from a right angle."""
    directions = steps / np.linalg.norm(steps, axis=0)
    return math.degrees(math.asin(min(np.abs(np.triu(directions.T @ directions, 1)).max(), 1)))


def rescaled(stored: np.ndarray, slope: ArrayLike, intercept: ArrayLike) -> np.ndarray:
    """Return `stored * slope + intercept` in the smallest type that keeps the stored values apart."""
    slope, intercept = np.asarray(slope, float), np.asarray(intercept, float)
    if (slope == 1).all() and (intercept == 0).all():
        return stored
    dtype = _rescaled_type(stored, slope, intercept)
    values = stored.astype(dtype)
    values *= slope.astype(dtype)
    values += intercept.astype(dtype)
    return values


def _rescaled_type(stored: np.ndarray, slope: np.ndarray, intercept: np.ndarray) -> np.dtype:
    if stored.dtype.kind in "iu" and not (slope % 1).any() and not (intercept % 1).any():
        largest = max(-int(stored.min()), int(stored.max()), 1) * np.abs(slope).max()
        if largest + np.abs(intercept).max() <= np.iinfo(np.int16).max:
            return np.dtype(np.int16)
    if (np.abs(intercept) > np.abs(slope) * 2**20).any():
        return np.dtype(np.float64)
    return np.promote_types(stored.dtype, np.float32)
