"""MetaImage (.mha, .mhd), read here so that truncation and paths are treated as in the other formats."""

import io
import math
import re
import zlib
from pathlib import Path

import numpy as np

from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.images.header import NOT_SCALAR, Header, check_size, orthogonal_grid
from SegmentationUncertaintyLib.images.voxels import read_array

TYPES = {
    "MET_CHAR": "i1",
    "MET_UCHAR": "u1",
    "MET_SHORT": "i2",
    "MET_USHORT": "u2",
    "MET_INT": "i4",
    "MET_UINT": "u4",
    "MET_LONG": "i4",
    "MET_ULONG": "u4",
    "MET_LONG_LONG": "i8",
    "MET_ULONG_LONG": "u8",
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}
MM_PER_UNIT = {"um": 0.001, "cm": 10.0}
MAX_HEADER_BYTES = 2**24


def read_header(path: Path) -> Header:
    fields, header_bytes = _read_fields(path)

    def numbers(*synonyms: str, default: np.ndarray) -> np.ndarray:
        found = [fields[key] for key in synonyms if key in fields]
        return np.array(found[0].split(), float).reshape(default.shape) if found else default

    def is_set(key: str, default: str = "False") -> bool:
        return fields.get(key, default).startswith(("T", "t", "1"))

    sizes = [int(size) for size in fields["DimSize"].split()]
    if int(fields.get("ElementNumberOfChannels", 1)) > 1 or math.prod(sizes[4:]) > 1:
        raise InputError(NOT_SCALAR)
    source = fields["ElementDataFile"]
    if re.match(r"LIST\b|.*%\d*d", source) or not is_set("BinaryData", default="True"):
        raise InputError("its voxels are stored as text or in several files. Save it as one .mha file.")
    big_endian = is_set("BinaryDataByteOrderMSB") or is_set("ElementByteOrderMSB")
    dtype = np.dtype((">" if big_endian else "<") + TYPES[fields["ElementType"]])
    check_size(sizes, dtype.itemsize)

    rank = len(sizes)
    spacing = numbers("ElementSpacing", "ElementSize", default=np.full(rank, np.nan))
    directions = numbers("TransformMatrix", "Rotation", "Orientation", default=np.eye(rank))
    affine = np.eye(3, 4)
    affine[:rank, : min(rank, 3)] = (directions.T * spacing)[:3, :3]
    affine[:rank, 3] = numbers("Offset", "Origin", "Position", default=np.zeros(rank))[:3]
    affine *= MM_PER_UNIT.get(fields.get("DistanceUnits", "mm"), 1.0)
    shape = tuple([*sizes, 1, 1, 1][3::-1])
    grid = orthogonal_grid(shape[1:], affine[:, :3], affine[:, 3])

    def read_voxels() -> np.ndarray:
        is_local = source.upper() == "LOCAL"
        voxel_bytes = math.prod(shape) * dtype.itemsize
        skipped = int(fields.get("HeaderSize", 0))
        with (path if is_local else path.parent / source).open("rb") as stream:
            if skipped < 0:
                stream.seek(-voxel_bytes, io.SEEK_END)
            else:
                stream.seek(skipped or (header_bytes if is_local else 0))
            if not is_set("CompressedData"):
                return read_array(stream, shape, dtype)
            inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
            inflated = inflater.decompress(stream.read(), voxel_bytes + 1)
        if not inflater.eof:
            raise EOFError
        return read_array(io.BytesIO(inflated), shape, dtype)

    return Header(grid, shape[0], read_voxels)


def _read_fields(path: Path) -> tuple[dict[str, str], int]:
    """Return the fields, and the offset at which they end."""
    fields: dict[str, str] = {}
    with path.open("rb") as stream:
        while "ElementDataFile" not in fields:
            line = stream.readline(MAX_HEADER_BYTES - stream.tell())
            if not line:
                raise EOFError
            key, _, value = line.decode(errors="replace").partition("=")
            fields[key.strip()] = value.strip()
        return fields, stream.tell()
