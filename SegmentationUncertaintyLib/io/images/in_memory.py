"""Take the images of other Python libraries: SimpleITK's, nibabel's, and an array with its spacing."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from SegmentationUncertaintyLib.core.cine import Cine
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.images import nifti
from SegmentationUncertaintyLib.io.images.files import as_cine, as_image, read_image
from SegmentationUncertaintyLib.io.images.formats import refusing
from SegmentationUncertaintyLib.io.images.header import NOT_SCALAR, Header, check_size, orthogonal_grid

ForeignImage = Any
"""A SimpleITK or nibabel image, or `(array, spacing_mm)` with the spacing in the order of the axes."""


def adopted(source: Any, name: str, *, cine: bool = False) -> Any:
    """Copy a foreign image, or each in a list, into an `Image` or a `Cine`. Anything else stays as it is."""
    if isinstance(source, np.ndarray):
        raise InputError(
            f"{name} is an array, which has no voxel size. Give (array, spacing_mm), with the spacing in "
            "the order of the array's axes."
        )
    is_several = isinstance(source, list | tuple)
    if is_several and len(source) == 2 and isinstance(source[0], np.ndarray) and np.ndim(source[1]) < 2:
        convert: Any = _from_array
    elif is_several:
        return [adopted(each, name, cine=cine) for each in source]
    elif isinstance(source, sitk.Image):
        convert = _from_itk
    elif hasattr(source, "dataobj") and hasattr(source, "affine"):
        convert = _from_nibabel
    else:
        return source
    with refusing(Path(name)):
        header = convert(source)
        found: Image | Cine = as_cine(header, name) if cine else as_image(header, name)
    return found


def _from_array(source: tuple[np.ndarray, Any]) -> Header:
    """Lay the axes towards superior, posterior and left, as in an axial DICOM series."""
    voxels, spacing_mm = source[0], np.asarray(source[1], float)
    if spacing_mm.shape != (3,) or not (spacing_mm > 0).all():
        raise InputError(
            "its spacing must be three sizes in mm, in the order of the array's last three axes."
        )
    return replace(_header(voxels, np.diag(spacing_mm[::-1]), np.zeros(3)), is_oriented=False)


def _from_itk(image: sitk.Image) -> Header:
    if image.GetNumberOfComponentsPerPixel() > 1:
        raise InputError(NOT_SCALAR)
    size = image.GetDimension()
    steps_mm = np.reshape(image.GetDirection(), (size, size)) * image.GetSpacing()
    return _header(sitk.GetArrayFromImage(image), steps_mm[:3, :3], np.array(image.GetOrigin()[:3]))


def _from_nibabel(image: Any) -> Header:
    check_size(image.shape, 1)
    if hasattr(image.header, "get_sform"):
        # nibabel's own affine trusts an sform that has lost the voxel size.
        image = type(image)(image.dataobj, image.affine, image.header)
        affine = nifti.affine_lps_mm(image.header)
    else:
        affine = nifti.RAS_TO_LPS @ image.affine
    return _header(np.asanyarray(image.dataobj).T, affine[:, :3], affine[:, 3])


def _header(voxels: np.ndarray, steps_lps_mm: np.ndarray, origin_lps_mm: np.ndarray) -> Header:
    if voxels.dtype.kind not in "biuf":
        raise InputError(NOT_SCALAR)
    if voxels.ndim not in (3, 4):
        raise InputError(f"it has {voxels.ndim} axes. Give a 3D volume or, for a cine, one of each phase.")
    check_size(voxels.shape[::-1], voxels.itemsize)
    dtype = {"b1": np.uint8, "f2": np.float32}.get(voxels.dtype.str[1:], voxels.dtype)
    volumes = np.array(voxels, dtype, order="C", ndmin=4)
    return Header(
        orthogonal_grid(volumes.shape[1:], steps_lps_mm, origin_lps_mm), len(volumes), lambda: volumes
    )


Source = Path | str | Image | ForeignImage
"""A file, a DICOM folder or zip, one series of these as `EXPORT#5`, or an image in memory."""


def image_from(source: Source) -> Image:
    return read_image(source) if isinstance(source, Path | str) else adopted(source, "image")
