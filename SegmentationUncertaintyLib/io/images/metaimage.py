"""MetaImage (.mha, .mhd). ITK's reader overlooks damage, and on Windows opens only ASCII paths."""

import io
import math
import re
from pathlib import Path

import numpy as np
from isal import isal_zlib

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.io.images.header import (
    MM_PER_UNIT,
    NOT_SCALAR,
    Header,
    check_size,
    orthogonal_grid,
)

MAX_HEADER_BYTES = 2**21
TYPES = {"CHAR": "i1", "SHORT": "i2", "INT": "i4", "LONG": "i4", "LONG_LONG": "i8"}
TYPES |= {f"U{name}": f"u{code[1]}" for name, code in TYPES.items()} | {"FLOAT": "f4", "DOUBLE": "f8"}
TRUE = ("T", "t", "1")
ZLIB_OR_GZIP = isal_zlib.MAX_WBITS + 32


def read_header(path: Path) -> Header:
    with path.open("rb") as stream:
        text = b"".join(re.split(rb"(ElementDataFile.*\n?)", stream.read(MAX_HEADER_BYTES), maxsplit=1)[:2])
    fields = dict(re.findall(r"(?m)^[ \t]*(\w+)[ \t]*[=:](.*)", text.decode(errors="surrogateescape")))

    def field(*synonyms: str, default: str = "") -> str:
        return next((fields[name].strip() for name in synonyms if name in fields), default)

    source, rank = fields["ElementDataFile"].strip(), int(field("NDims"))
    if re.match(r"LIST\b|.*%\d*d", source) or not field("BinaryData", default="T").startswith(TRUE):
        raise InputError("its voxels are stored as text or in several files. Save it as one .mha file.")
    sizes = [int(field("DimSize").split()[axis]) for axis in range(rank)]
    if int(field("ElementNumberOfChannels", default="1")) > 1 or math.prod(sizes[4:]) > 1:
        raise InputError(NOT_SCALAR)
    order = ">" if field("BinaryDataByteOrderMSB", "ElementByteOrderMSB").startswith(TRUE) else "<"
    dtype = np.dtype(order + TYPES[field("ElementType").removeprefix("MET_").removesuffix("_ARRAY")])
    check_size(sizes, dtype.itemsize)

    spacing = np.array(field("ElementSpacing", "ElementSize", default="nan " * rank).split()[:rank], float)
    axes = np.array(field("TransformMatrix", "Rotation", "Orientation").split()[: rank**2], float)
    origin = np.array(field("Origin", "Offset", "Position", default="0 " * rank).split()[:rank], float)
    directions = axes.reshape(rank, rank).T if axes.size else np.eye(rank)
    affine = np.eye(3, 4)
    affine[:rank, : min(rank, 3)] = (directions * spacing.reshape(rank))[:3, :3]
    affine[:rank, 3] = origin.reshape(rank)[:3]
    affine *= MM_PER_UNIT.get(field("DistanceUnits"), 1.0)
    shape, byte_count = (*sizes, 1, 1)[3::-1], math.prod(sizes) * dtype.itemsize

    def read_voxels() -> np.ndarray:
        is_local, skipped = source.upper() == "LOCAL", int(field("HeaderSize", default="0"))
        with (path if is_local else path.parent / source).open("rb") as stream:
            # A header size of -1 says that the voxels end the file.
            start = stream.seek(0, io.SEEK_END) - byte_count if skipped < 0 else skipped
            stream.seek(max(start, len(text) * is_local))
            if not field("CompressedData").startswith(TRUE):
                return np.fromfile(stream, dtype, math.prod(sizes)).reshape(shape)
            inflater = isal_zlib.decompressobj(ZLIB_OR_GZIP)
            voxels = inflater.decompress(stream.read(), byte_count + 1)
        if not inflater.eof:
            raise EOFError
        return np.frombuffer(voxels, dtype).reshape(shape)

    grid = orthogonal_grid(shape[1:], affine[:, :3], affine[:, 3])
    return Header(grid, shape[0], read_voxels, is_oriented=bool(axes.size))
