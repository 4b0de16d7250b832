"""A volume that knows where it lies."""

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from SegmentationUncertaintyLib.core.boxes import placed
from SegmentationUncertaintyLib.core.grid import Box, Grid


@dataclass(frozen=True, eq=False)
class Image:
    """Voxels in (k, j, i) order on their grid. `name` is for error messages, and never enters a result.

    Unless it `is_oriented`, its source did not say which way its axes run, and the grid only assumes that.
    """

    voxels: np.ndarray
    grid: Grid
    name: str = "image"
    is_oriented: bool = True

    @classmethod
    def from_itk(cls, image: sitk.Image, name: str = "image") -> "Image":
        affine = np.eye(4)
        affine[:3, :3] = (np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing())[:, ::-1]
        affine[:3, 3] = image.GetOrigin()
        return cls(sitk.GetArrayFromImage(image), Grid(image.GetSize()[::-1], affine), name)

    def to_itk(self) -> sitk.Image:
        image = sitk.GetImageFromArray(
            self.voxels.view(np.uint8) if self.voxels.dtype == bool else self.voxels
        )
        origin, spacing, direction = _itk_geometry(self.grid)
        image.SetOrigin(origin)
        image.SetSpacing(spacing)
        image.SetDirection(direction)
        return image

    def cropped(self, box: Box) -> "Image":
        return replace(self, voxels=self.voxels[box], grid=self.grid.cropped(box))

    def resampled(
        self,
        grid: Grid,
        *,
        interpolator: int = sitk.sitkLinear,
        outside: float = 0,
        transform: sitk.Transform | None = None,
    ) -> "Image":
        """Interpolate onto `grid`. `transform` maps points of `grid` to points of this image."""
        if transform is None and grid.matches(self.grid):
            return self
        if transform is None and (copied := self._copied(grid, outside)) is not None:
            return replace(self, voxels=copied, grid=grid)
        origin, spacing, direction = _itk_geometry(grid)
        # ITK truncates interpolated whole numbers, so it works in floats and the rounding is ours.
        rounded = self.voxels.dtype.kind != "f" and interpolator != sitk.sitkNearestNeighbor
        float_type = sitk.sitkFloat32 if self.voxels.itemsize <= 2 else sitk.sitkFloat64
        resampled = sitk.Resample(
            self.to_itk(),
            grid.shape[::-1],
            transform or sitk.Transform(),
            interpolator,
            origin,
            spacing,
            direction,
            outside,
            float_type if rounded else sitk.sitkUnknown,
        )
        voxels = sitk.GetArrayFromImage(resampled)
        voxels = (np.rint(voxels) if rounded else voxels).astype(self.voxels.dtype, copy=False)
        return replace(self, voxels=voxels, grid=grid)

    def _copied(self, grid: Grid, outside: float) -> np.ndarray | None:
        """Voxels that coincide with those of `grid`, in whatever order, need no interpolation."""
        steps = np.linalg.solve(self.grid.index_to_lps[:3, :3], grid.index_to_lps[:3, :3])
        order = np.abs(steps).argmax(axis=0).tolist()
        flipped = np.flatnonzero(steps[order, range(3)] < 0).tolist()
        if len(set(order)) < 3 or not (box := self.grid.reordered(order, flipped).block_at(grid)):
            return None
        voxels = np.flip(self.voxels.transpose(order), tuple(flipped))
        return placed(voxels, tuple(slice(0, size) for size in voxels.shape), box, outside)


def _itk_geometry(grid: Grid) -> tuple[list[float], list[float], list[float]]:
    direction = (grid.index_to_lps[:3, :3] / grid.spacing_mm)[:, ::-1]
    return grid.index_to_lps[:3, 3].tolist(), grid.spacing_mm[::-1].tolist(), direction.ravel().tolist()
