"""NRRD: volumes, Slicer's sequences and the layers of its segmentations."""

import re
import struct
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import nrrd
import numpy as np
from isal import isal_zlib

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.grid import Box, Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.images.header import (
    MM_PER_UNIT,
    NOT_SCALAR,
    Header,
    check_size,
    orthogonal_grid,
)

SIGNS_TO_LPS = dict.fromkeys(("right-anterior-superior", "ras", "rast"), (-1, -1, 1)) | dict.fromkeys(
    ("left-anterior-superior", "las", "last"), (1, -1, 1)
)
MS_PER_UNIT = {"s": 1000.0, "sec": 1000.0, "ms": 1.0, "msec": 1.0}
FLOAT_TYPES = {"float32": "float", "float64": "double"}
SPATIAL_KINDS = ("domain", "space", "none", "???")
STACK_KINDS = (*SPATIAL_KINDS, "list", "time", "vector")
GZIP_HEADER = b"\x1f\x8b\x08" + bytes(6) + b"\xff"
MAX_HEADER_BYTES = 2**24


def read_header(path: Path) -> Header:
    with path.open("rb") as stream:
        lines = list(_header_lines(stream))
        header_bytes = stream.tell()
    # pynrrd would drop whatever is not ASCII from key-value pairs, and leave their escapes in.
    pairs = [line.split(":=", 1) for line in lines if _is_pair(line)]
    fields = {key: re.sub(r"\\([\\n])", lambda m: m[1].replace("n", "\n"), text) for key, text in pairs}
    header = nrrd.read_header(iter([line for line in lines if not _is_pair(line)]))
    sizes = header["sizes"].tolist()
    check_size(sizes, _bytes_per_voxel(header["type"]))

    spatial = _spatial_axes(header)
    stacked = [axis for axis, size in enumerate(sizes) if axis not in spatial and size > 1]
    for axis in stacked:
        kind = header.get("kinds", ["list"] * len(sizes))[axis].lower()
        is_colour = kind == "vector" and sizes[axis] in (3, 4) and "Segment0_ID" not in fields
        if kind not in STACK_KINDS or is_colour or len(stacked) > 1:
            raise InputError(NOT_SCALAR)
    grid = _grid(header, spatial)

    def read_voxels() -> np.ndarray:
        with path.open("rb") as stream:
            stream.seek(header_bytes)
            stored = nrrd.read_data(header, stream, str(path), index_order="F")
        return np.moveaxis(stored, spatial, range(len(spatial))).T.reshape(-1, *grid.shape)

    count, times_ms = (sizes[stacked[0]], _times_ms(header, fields, stacked[0])) if stacked else (1, None)
    return Header(grid, count, read_voxels, times_ms, fields, is_oriented="space" in header)


def write_image(image: Image, path: Path) -> None:
    """Write a gzip-compressed NRRD file. A mask is stored as bytes."""
    voxels = image.voxels.view(np.uint8) if image.voxels.dtype == bool else image.voxels
    write_voxels(voxels, image.grid, path, {})


def write_voxels(voxels: np.ndarray, grid: Grid, path: Path, fields: Mapping[str, str]) -> None:
    """Write voxels of shape (k, j, i), or (k, j, i, layer), with key-value pairs of any text."""
    _write(voxels, voxels.shape, voxels.dtype, grid, path, fields)


def write_block(block: Iterable[np.ndarray], box: Box, grid: Grid, path: Path) -> None:
    """Write a map on `grid` that is zero but for the planes of `block` in `box`, never holding it whole."""

    plane = np.zeros(grid.shape[1:], block.dtype if isinstance(block, np.ndarray) else np.float32)

    def planes() -> Iterator[np.ndarray | None]:
        yield from [None] * box[0].start
        for part in block:
            plane[box[1:]] = part
            yield plane
        yield from [None] * (grid.shape[0] - box[0].stop)

    _write(planes(), grid.shape, plane.dtype, grid, path, {})


def _write(
    planes: Iterable[np.ndarray | None],
    shape: tuple[int, ...],
    dtype: np.dtype,
    grid: Grid,
    path: Path,
    fields: Mapping[str, str],
) -> None:
    # The header is ours because pynrrd writes only ASCII, and needs the whole volume in memory.
    layered = len(shape) == 4
    *steps, origin = (nrrd.format_vector(column) for column in grid.index_to_lps[:3].T)
    lines = [
        "NRRD0004",
        f"type: {FLOAT_TYPES.get(dtype.name, dtype.name)}",
        f"dimension: {len(shape)}",
        "space: left-posterior-superior",
        f"sizes: {' '.join(map(str, shape[::-1]))}",
        f"space directions: {'none ' * layered}{' '.join(steps[::-1])}",
        f"kinds: {'list ' * layered}domain domain domain",
        "endian: little",
        "encoding: gzip",
        f"space origin: {origin}",
        *(f"{key}:={_escaped(text)}" for key, text in fields.items()),
    ]
    with path.open("wb") as stream:
        stream.write("\n".join([*lines, "", ""]).encode(errors="replace"))
        stream.writelines(_gzipped(planes, np.zeros(shape[1:], dtype.newbyteorder("<"))))


def _gzipped(planes: Iterable[np.ndarray | None], blank: np.ndarray) -> Iterator[bytes]:
    """None stands for `blank`, which is compressed only once: it is most of a small structure's map.

    ISA-L compresses zeros twenty times as fast as zlib. A full flush makes the next plane independent.
    """
    deflater = isal_zlib.compressobj(1, wbits=-isal_zlib.MAX_WBITS)

    def packed(plane: np.ndarray) -> tuple[bytes, int]:
        voxels = np.ascontiguousarray(plane, blank.dtype).data
        return deflater.compress(voxels) + deflater.flush(isal_zlib.Z_FULL_FLUSH), isal_zlib.crc32(voxels)

    packed_blank, checksum, size = packed(blank), 0, 0
    yield GZIP_HEADER
    for plane in planes:
        piece, own_checksum = packed_blank if plane is None else packed(plane)
        checksum, size = isal_zlib.crc32_combine(checksum, own_checksum, blank.nbytes), size + blank.nbytes
        yield piece
    yield deflater.flush() + struct.pack("<II", checksum, size % 2**32)


def _escaped(text: str) -> str:
    """Escape as the format does. It has no escape for a carriage return, which would end the line."""
    return re.sub(r"\r\n?|\n", r"\\n", text.replace("\\", "\\\\").replace("\0", ""))


def _header_lines(stream: BinaryIO) -> Iterator[str]:
    if stream.read(4) != b"NRRD":
        raise InputError("it has no NRRD header: it is damaged, or in another format. Export it again.")
    stream.seek(0)
    while line := stream.readline(MAX_HEADER_BYTES - stream.tell()).rstrip(b"\r\n"):
        yield line.decode(errors="replace")


def _is_pair(line: str) -> bool:
    return ":=" in line and ": " not in line.partition(":=")[0]


def _bytes_per_voxel(type_name: str) -> int:
    widths = {"char|8": 1, "short|16": 2, "double|long|64": 8}
    return next((width for words, width in widths.items() if re.search(words, type_name)), 4)


def _spatial_axes(header: dict[str, Any]) -> list[int]:
    if "space directions" in header:
        axes = [axis for axis, step in enumerate(header["space directions"]) if _has_length(step)]
    else:
        kinds = header.get("kinds", ["domain"] * header["dimension"])
        axes = [axis for axis, kind in enumerate(kinds) if kind.lower() in SPATIAL_KINDS]
    return axes[:3]


def _has_length(step: np.ndarray | None) -> bool:
    return step is not None and not np.isnan(step).all()


def _grid(header: dict[str, Any], spatial: list[int]) -> Grid:
    if len(spatial) < 3:
        raise InputError("it is a 2D image, but a 3D volume is needed. Export the whole series.")
    if "space directions" in header:
        steps = np.column_stack([header["space directions"][axis][:3] for axis in spatial])
        units = header.get("space units", [""] * 3)[:3]
    else:
        steps = np.diag(header.get("spacings", np.full(header["dimension"], np.nan))[spatial])
        units = [header.get("units", [""] * header["dimension"])[axis] for axis in spatial]
    signs = SIGNS_TO_LPS.get(header.get("space", "").lower().removesuffix("-time"), (1, 1, 1))
    to_lps_mm = np.diag(np.multiply(signs, [MM_PER_UNIT.get(unit.lower(), 1.0) for unit in units]))
    origin = header.get("space origin", np.zeros(3))[:3]
    return orthogonal_grid(header["sizes"][spatial][::-1].tolist(), to_lps_mm @ steps, to_lps_mm @ origin)


def _times_ms(header: dict[str, Any], fields: Mapping[str, str], axis: int) -> np.ndarray | None:
    """Return the index values of a Slicer sequence, if they are times."""
    unit = header.get("units", [""] * header["dimension"])[axis]
    if unit not in MS_PER_UNIT or fields.get(f"axis {axis} index type") != "numeric":
        return None
    return np.array(fields.get(f"axis {axis} index values", "").split(), float) * MS_PER_UNIT[unit]
