"""Lay an earlier scan over a later one, and see whether their anatomy is the same."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from scipy import fft, ndimage, optimize
from scipy.spatial.transform import Rotation

from SegmentationUncertaintyLib.core.filters import blurred, shrunk
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.registration import Level, mapped, registered

FINEST_MM = 2.0
MOST_VOXELS = 500_000
LEVELS = (Level(6.0, 0, 3000, 4.0, 0.5), Level(3.0, 0, 5000, 1.0, 0.1))
TURN_RADIUS_MM = 60.0
# Folds and vessels, of about this size, differ between people. Coarser shapes are common to all.
DETAIL_BLURS_MM = (1.5, 4.0)
PATCHES = 120
FEWEST_PATCHES = 5
PATCH_RADIUS_MM = 14.0
SEARCH_MM = 10.0
LEAST_TISSUE_SHARE = 0.7
# A lesion may have displaced most of the anatomy, so the better patches speak for it.
LIKENESS_PERCENTILE = 75


class Anatomy:
    """A result's stored image, in which 0 is background, at the scales that matching needs."""

    def __init__(self, image: Image) -> None:
        spacing_mm = max(FINEST_MM, np.cbrt(image.grid.extent_mm.prod() / MOST_VOXELS))
        self.image = shrunk(replace(image, voxels=image.voxels.astype(np.float32)), spacing_mm)
        self.centre_mm = self.image.grid.to_lps_mm(ndimage.center_of_mass(self.image.voxels + 1e-6))

    @cached_property
    def detail(self) -> Image:
        """The image's fine structure, and 0 in the background, whose outline is no anatomy."""
        tissue = ndimage.minimum_filter(self.image.voxels, _odd(self.image, FINEST_MM)) > 0
        fine, coarse = (
            blurred(replace(self.image, voxels=self.image.voxels * tissue), blur_mm).voxels
            / np.maximum(blurred(replace(self.image, voxels=np.float32(1) * tissue), blur_mm).voxels, 1e-6)
            for blur_mm in DETAIL_BLURS_MM
        )
        detail = (fine - coarse) * tissue
        # Clipped, so that one strong edge does not make a patch match.
        limit = np.median(np.abs(detail[tissue])) if tissue.any() else 0
        return replace(self.image, voxels=np.clip(detail, -limit, limit))


@dataclass(frozen=True, eq=False)
class Match:
    """`likeness` is a correlation, and 1 for one image twice. `affine` maps later points to earlier."""

    affine: np.ndarray
    likeness: float

    def to_earlier_mm(self, points_lps_mm: np.ndarray) -> np.ndarray:
        return _mapped(self.affine, points_lps_mm)

    def to_later_mm(self, points_lps_mm: np.ndarray) -> np.ndarray:
        return np.asarray((points_lps_mm - self.affine[:, 3]) @ self.affine[:, :3])

    def later_grid(self, earlier: Grid) -> Grid:
        """Return where a grid of the earlier scan lies in the later one."""
        return Grid(earlier.shape, np.linalg.inv(np.r_[self.affine, [[0, 0, 0, 1]]]) @ earlier.index_to_lps)

    def laid_over(self, earlier: Image, later: Grid) -> Image:
        transform = sitk.AffineTransform(self.affine[:, :3].ravel(), self.affine[:, 3])
        return earlier.resampled(later, transform=transform)


UNMOVED = Match(np.eye(4)[:3], 1.0)


def match(earlier: Anatomy, later: Anatomy) -> Match:
    """Register rigidly, then let each patch of fine detail seek its counterpart nearby."""
    grid, centre_mm = later.image.grid, later.centre_mm
    rigid = registered(
        later.image, earlier.image, centre_mm, LEVELS, lambda grid, _: np.ones(grid.shape, bool)
    )
    centre, *axes = mapped(rigid, centre_mm + np.eye(4, 3, -1))
    start = np.r_[TURN_RADIUS_MM * Rotation.from_matrix((axes - centre).T).as_rotvec(), centre - centre_mm]
    affine = _affine(start, centre_mm)

    patches = list(matched_patches(Match(affine, 0.0).laid_over(earlier.detail, grid), later.detail, PATCHES))
    if len(patches) < FEWEST_PATCHES:
        return Match(affine, 0.0)
    likeness, later_indices, earlier_indices = map(np.array, zip(*patches, strict=True))
    later_mm, earlier_mm = grid.to_lps_mm(later_indices), _mapped(affine, grid.to_lps_mm(earlier_indices))

    # The first fit follows the outline and the lesion. The patches that agree follow what has not changed.
    def residuals(pose: np.ndarray) -> np.ndarray:
        return (likeness[:, None] * (_mapped(_affine(pose, later.centre_mm), later_mm) - earlier_mm)).ravel()

    pose = optimize.least_squares(residuals, start, loss="cauchy", x_scale=10.0, ftol=1e-3).x
    return Match(_affine(pose, later.centre_mm), float(np.percentile(likeness, LIKENESS_PERCENTILE)))


def matched_patches(
    earlier: Image,
    later: Image,
    count: int,
    within: np.ndarray | bool = True,
    radius_mm: float = PATCH_RADIUS_MM,
) -> Iterator[tuple[float, np.ndarray, np.ndarray]]:
    """Yield the best correlation of random patches, and their centres in both images, which share a grid."""
    size, reach = _odd(later, radius_mm), _odd(later, SEARCH_MM) // 2
    shared = ndimage.uniform_filter(np.float32(1) * ((earlier.voxels != 0) & (later.voxels != 0)), size)
    centres = np.argwhere((shared > LEAST_TISSUE_SHARE) & within)
    fixed = np.pad(later.voxels, (size // 2)[:, None].repeat(2, axis=1))
    moving = np.pad(earlier.voxels, (size // 2 + reach)[:, None].repeat(2, axis=1))
    energies = size.prod() * ndimage.uniform_filter(np.square(moving, dtype=np.float64), size)
    shifts = 2 * reach + 1
    fast_shape = [fft.next_fast_len(int(side), real=True) for side in size + 2 * reach]
    for centre in np.random.default_rng(0).permutation(centres)[:count]:
        patch, around = _block(fixed, centre, size), _block(moving, centre, size + 2 * reach)
        products = fft.irfftn(fft.rfftn(around, fast_shape) * fft.rfftn(patch, fast_shape).conj(), fast_shape)
        energy = _block(energies, centre + size // 2, shifts)
        norms = np.linalg.norm(patch) * np.sqrt(np.maximum(energy, 1e-3 * energy.max()))
        correlations = _block(products, 0 * centre, shifts) / norms
        best = np.unravel_index(correlations.argmax(), correlations.shape)
        yield float(correlations[best]), centre, centre + best - reach


def _odd(image: Image, radius_mm: float) -> np.ndarray:
    """Return the sides, in voxels, of a block that reaches about this far from its central voxel."""
    return 2 * np.rint(radius_mm / image.grid.spacing_mm).astype(int) + 1


def _block(voxels: np.ndarray, start: np.ndarray, shape: np.ndarray) -> np.ndarray:
    return voxels[tuple(map(slice, start, start + shape))]


def _affine(pose: np.ndarray, centre_mm: np.ndarray) -> np.ndarray:
    """`pose` is a turn about the centre, as millimetres of arc, and then a shift."""
    turn = Rotation.from_rotvec(pose[:3] / TURN_RADIUS_MM).as_matrix()
    return np.column_stack([turn, centre_mm + pose[3:] - turn @ centre_mm])


def _mapped(affine: np.ndarray, points_mm: np.ndarray) -> np.ndarray:
    return points_mm @ affine[:, :3].T + affine[:, 3]
