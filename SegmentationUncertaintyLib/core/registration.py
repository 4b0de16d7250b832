"""Rigid registration by mutual information."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from SegmentationUncertaintyLib.core.filters import blurred, shrunk
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image

HEAD_RADIUS_MM = 60.0
BINS = 32
SECOND_START_MM = 16.0


@dataclass(frozen=True)
class Level:
    """One resolution of the search. `reach_mm` is how far beyond the organ it looks."""

    spacing_mm: float
    reach_mm: float
    samples: int
    first_step_mm: float
    last_step_mm: float


def mapped(transform: sitk.Transform, points_mm: np.ndarray) -> np.ndarray:
    """Apply a linear transform to many points."""
    origin, *axes = np.array([transform.TransformPoint(point) for point in np.eye(4, 3, -1).tolist()])
    return origin + points_mm @ (axes - origin)


def registered(
    fixed: Image,
    moving: Image,
    centre_mm: np.ndarray,
    levels: Sequence[Level],
    region: Callable[[Grid, Level], np.ndarray],
) -> sitk.Transform:
    """Return the rigid map from points of `fixed` to `moving`, judged on the voxels that `region` gives."""
    starts = [sitk.Euler3DTransform(centre_mm.tolist())]
    # Scans from different sessions need not share their coordinates.
    offset_mm = _centre_of_mass_mm(moving) - _centre_of_mass_mm(fixed)
    if np.linalg.norm(offset_mm) > SECOND_START_MM:
        starts.append(sitk.Euler3DTransform(centre_mm.tolist(), 0, 0, 0, offset_mm.tolist()))
    for level in levels:
        pair = [blurred(shrunk(image, level.spacing_mm), level.spacing_mm / 2) for image in (fixed, moving)]
        judged_on = replace(pair[0], voxels=region(pair[0].grid, level))
        costs = [_optimise(transform, pair[0], pair[1], judged_on, level) for transform in starts]
        starts = [starts[int(np.argmin(costs))]]
    return starts[0]


def _centre_of_mass_mm(image: Image) -> np.ndarray:
    return image.grid.to_lps_mm(np.argwhere(image.voxels >= image.voxels.mean()).mean(axis=0))


def _optimise(transform: sitk.Transform, fixed: Image, moving: Image, region: Image, level: Level) -> float:
    """Improve `transform` in place and return its cost, which is infinite if the scans do not overlap."""
    method = sitk.ImageRegistrationMethod()
    # Sums over several threads differ from run to run.
    method.SetNumberOfThreads(1)
    method.SetNumberOfWorkUnits(1)
    method.SetMetricAsMattesMutualInformation(BINS)
    method.SetMetricFixedMask(region.to_itk())
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(level.samples / max(region.voxels.sum(), level.samples), seed=1)
    method.SetMetricUseFixedImageGradientFilter(False)
    method.SetMetricUseMovingImageGradientFilter(False)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(
        level.first_step_mm, level.last_step_mm, 60, relaxationFactor=0.6, gradientMagnitudeTolerance=1e-9
    )
    method.SetOptimizerScales([HEAD_RADIUS_MM**2] * 3 + [1] * 3)
    method.SetInitialTransform(transform, inPlace=True)
    try:
        method.Execute(fixed.to_itk(), moving.to_itk())
    except RuntimeError:
        return np.inf
    return method.GetMetricValue()
