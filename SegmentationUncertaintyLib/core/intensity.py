"""Intensities on a common scale, whatever the scanner and the file made of them."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.image import Image

IQR_PER_SD = 1.349
FEW_VOXELS_SHARE = 0.01
REPAIR_ROUNDS = 3
_NEIGHBOURS = np.argwhere(ndimage.generate_binary_structure(3, 1)) - 1


def standardised(voxels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return (x - median) / (IQR / 1.349) inside `mask` and 0 outside, as float32."""
    result = np.zeros(voxels.shape, np.float32)
    values = voxels[mask].astype(np.result_type(voxels, np.float32), copy=False)
    if values.size:
        # Sorting is several times faster than the search that np.percentile makes in unsorted values.
        lower, median, upper = np.percentile(np.sort(values), [25, 50, 75], overwrite_input=True).tolist()
        # The quartiles coincide in a drawing or a label map.
        result[mask] = (values - median) / ((upper - lower) / IQR_PER_SD or values.std() or 1)
    return result


def repaired(image: Image, label: str, *, within: np.ndarray | None = None) -> tuple[Image, list[Flag]]:
    """Replace NaN and infinite voxels by the median of their finite neighbours.

    Parameters
    ----------
    label
        What the flag calls the image, such as "FLAIR".
    within
        Where to repair; everywhere by default.

    Returns
    -------
    The image, and a flag if any voxel was replaced: a note for a few, a call for review above 1%.
    """
    if np.isfinite(image.voxels).all():
        return image, []
    broken = ~np.isfinite(image.voxels)
    if broken.all():
        raise InputError(
            private(image.name), " is blank: none of its voxels is a number. Export the scan again."
        )
    indices = np.argwhere(broken if within is None else broken & within)
    if not len(indices):
        return image, []

    voxels, remaining = image.voxels.copy(), indices
    for _ in range(REPAIR_ROUNDS):
        neighbours = np.clip(remaining[:, None] + _NEIGHBOURS, 0, np.subtract(broken.shape, 1))
        values = np.ma.masked_invalid(voxels[tuple(np.moveaxis(neighbours, -1, 0))])
        medians = np.ma.median(values, axis=1).filled(np.nan)
        voxels[tuple(remaining.T)] = medians
        remaining = remaining[np.isnan(medians)]
        if not len(remaining):
            break
    else:
        voxels[tuple(remaining.T)] = np.median(image.voxels[~broken])

    few = len(indices) <= FEW_VOXELS_SHARE * (broken.size if within is None else within.sum())
    message = f"{len(indices)} voxels of the {label} image had no valid value and were filled in."
    if not few:
        message += " That many can change the result: export the scan again."
    flag = Flag("invalid_voxels", message, Severity.NOTE if few else Severity.REVIEW)
    return replace(image, voxels=voxels), [flag]
