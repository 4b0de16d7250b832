"""MetaImage (.mha, .mhd), read by ITK."""

import io
import math
import re
import zlib
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.io.images.header import (
    MM_PER_UNIT,
    NOT_SCALAR,
    Header,
    check_size,
    orthogonal_grid,
)

MAX_HEADER_BYTES = 2**21


def read_header(path: Path) -> Header:
    # ITK passes over a missing voxel size, text that ends early and a wrong checksum, so we look for those.
    with path.open("rb") as stream:
        text, _, rest = stream.read(MAX_HEADER_BYTES).partition(b"ElementDataFile")
    source = rest.partition(b"\n")[0].strip(b"= \t\r").decode(errors="replace")
    if re.match(r"LIST\b|.*%\d*d", source) or re.search(rb"(?m)^BinaryData\s*=\s*[Ff0]", text):
        raise InputError("its voxels are stored as text or in several files. Save it as one .mha file.")
    if re.search("[\ud800-\udfff]", str(path)):
        # Such a path would end the process inside ITK.
        raise InputError("its path is not valid UTF-8. Rename the file or its folder.")
    reader = sitk.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(path)
    reader.ReadImageInformation()
    sizes, rank = reader.GetSize(), reader.GetDimension()
    if reader.GetNumberOfComponents() > 1 or math.prod(sizes[4:]) > 1:
        raise InputError(NOT_SCALAR)
    check_size(sizes, sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent())

    spacing = reader.GetSpacing() if re.search(rb"(?m)^\s*Element(Spacing|Size)\b", text) else np.nan
    affine = np.eye(3, 4)
    affine[:rank, : min(rank, 3)] = (np.reshape(reader.GetDirection(), (rank, rank)) * spacing)[:3, :3]
    affine[:rank, 3] = reader.GetOrigin()[:3]
    if reader.HasMetaDataKey("ITK_VoxelUnits"):
        affine *= MM_PER_UNIT.get(reader.GetMetaData("ITK_VoxelUnits"), 1.0)
    shape = (*sizes, 1, 1)[3::-1]

    def read_voxels() -> np.ndarray:
        with (path if source.upper() == "LOCAL" else path.parent / source).open("rb") as stream:
            stream.seek(-4, io.SEEK_END)
            checksum = int.from_bytes(stream.read())
        voxels = sitk.GetArrayFromImage(reader.Execute()).reshape(shape)
        compressed = re.search(rb"(?m)^\s*CompressedData\s*=\s*[Tt1]", text)
        if compressed and zlib.adler32(voxels.data) != checksum != zlib.adler32(voxels.byteswap().data):
            raise ValueError("checksum")
        return voxels

    grid = orthogonal_grid(shape[1:], affine[:, :3], affine[:, 3])
    is_oriented = bool(re.search(rb"(?m)^\s*(TransformMatrix|Rotation|Orientation)\b", text))
    return Header(grid, shape[0], read_voxels, is_oriented=is_oriented)
