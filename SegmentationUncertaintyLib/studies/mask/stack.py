"""How an image of any modality becomes a network's input, in training and in use alike."""

import numpy as np

from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.core.filters import upright
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.intensity import repaired
from SegmentationUncertaintyLib.core.network_input import NetworkInput

THICK_SLICE_RATIO = 1.5
AIR_PERCENTILE = 1.0
CT_AIR_HU = -1024.0
BRIGHTEST = 4.0
LOOKED_AT_VOXELS = 2**20


def image_stack(image: Image) -> NetworkInput:
    """Return the image's slices with air at 0 and tissue near 1, however the file stores them."""
    require_contrast(image)
    image = stacked(repaired(image, "given")[0])
    air, tissue = _air_and_tissue(image.voxels)
    channel = np.subtract(image.voxels, air, order="C").astype(np.float32, copy=False)
    channel /= tissue - air
    return NetworkInput(np.clip(channel, 0, BRIGHTEST, out=channel)[None], image.grid)


def stacked(image: Image) -> Image:
    """Turn an image so that its first axis crosses the slices: thick ones as acquired, others axial."""
    image = upright(image)
    spacing_mm = image.grid.spacing_mm
    across = int(spacing_mm.argmax()) if spacing_mm.max() > THICK_SLICE_RATIO * np.median(spacing_mm) else 0
    order = [across, *(axis for axis in range(3) if axis != across)]
    return Image(image.voxels.transpose(order), image.grid.reordered(order, []), image.name)


def require_contrast(image: Image) -> None:
    if not any(np.fmin.reduce(plane, None) < np.fmax.reduce(plane, None) for plane in image.voxels):
        raise InputError(
            private(image.name), " is blank: none of its slices shows anything. Export the scan again."
        )


def _air_and_tissue(voxels: np.ndarray) -> tuple[np.floating, np.floating]:
    step = int(np.ceil(np.cbrt(voxels.size / LOOKED_AT_VOXELS)))
    values = voxels[::step, ::step, ::step].astype(np.result_type(voxels, np.float32))
    air = np.percentile(values, AIR_PERCENTILE)
    # CT pads the corners of its slices with one value, far below that of air.
    if air < CT_AIR_HU and np.count_nonzero(values == air) > AIR_PERCENTILE / 100 * values.size:
        air = air.dtype.type(CT_AIR_HU if values.max() > CT_AIR_HU else air)
    brighter = values[values > np.maximum(values, air).mean()]
    return (air, np.median(brighter)) if brighter.size else (values.dtype.type(voxels.min()), voxels.max())
