"""Bias-field correction: a quadratic, fitted to normal tissue only so that it does not flatten a tumour."""

from itertools import combinations_with_replacement

import numpy as np

from SegmentationUncertaintyLib.core.filters import values_at
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.studies.brain.prepare.head_atlas import Placement, probes

ROUNDS = 12
OUTLIER_SD = 3.0
LARGEST_FACTOR = 2.0
RIDGE = 1e-3


def unshaded(image: Image, placement: Placement) -> np.ndarray:
    """Divide the bias field out of an image that is 0 in air and outside the brain."""
    atlas = probes("fine")
    points_mm = placement.to_lps_mm(atlas.points_mm)
    values = values_at(image, points_mm, order=0)
    usable = atlas.inner & (values > 0)
    if not usable.any():
        return image.voxels
    logs = np.log(values[usable])
    terms = np.column_stack([atlas.tissues[usable], _monomials(points_mm[usable], placement)])

    residuals = logs - np.median(logs)
    for _ in range(ROUNDS):
        # Tukey's biweight gives tumour, fluid and vessels no say.
        limit = OUTLIER_SD * 1.4826 * np.median(np.abs(residuals)) + 1e-6
        weighted = terms.T * np.maximum(1 - (residuals / limit) ** 2, 0) ** 2
        ridge = RIDGE * len(logs) * np.diag(np.arange(terms.shape[1]) >= 3)
        coefficients = np.linalg.lstsq(weighted @ terms + ridge, weighted @ logs)[0]
        residuals = logs - terms @ coefficients

    # The field is a quadratic in the voxel indices too, so three values along each axis give all the others.
    knots = np.moveaxis(np.indices((3, 3, 3)), 0, -1) * (np.array(image.grid.shape) - 1) / 2
    field = (_monomials(image.grid.to_lps_mm(knots), placement) @ coefficients[3:]).astype(np.float32)
    for size in image.grid.shape:
        spread = np.vander(np.linspace(0, 2, size), 3) @ np.linalg.inv(np.vander(np.arange(3), 3))
        field = np.tensordot(field, spread.astype(np.float32), (0, 1))
    factors = np.clip(np.exp(field, out=field), 1 / LARGEST_FACTOR, LARGEST_FACTOR, out=field)
    return np.divide(image.voxels, factors, out=factors)


def _monomials(points_mm: np.ndarray, placement: Placement) -> np.ndarray:
    axes = list(np.moveaxis((points_mm - placement.atlas_to_lps[:, 3]) / 50, -1, 0))
    return np.stack(axes + [a * b for a, b in combinations_with_replacement(axes, 2)], axis=-1)
