"""Between stored bytes and voxel values."""

import io
import struct
import zlib
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

CHUNK_BYTES = 2**20
BLOCK_BYTES = 2**14
GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"


def read_array(stream: io.BufferedIOBase, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Fill an array from `stream`, or raise EOFError. Small chunks spare a decompressor a second copy."""
    array = np.empty(shape, dtype)
    unfilled = array.reshape(-1).view(np.uint8).data
    while unfilled:
        count = stream.readinto(unfilled[:CHUNK_BYTES])
        if not count:
            raise EOFError
        unfilled = unfilled[count:]
    stream.read(1)  # gzip verifies its checksum only on reaching the end.
    return array


def gzipped(array: np.ndarray) -> Iterator[bytes]:
    """Yield a gzip stream of the array's little-endian bytes, quickly where they are mostly zero.

    After a full flush, deflate refers to nothing earlier. So one block of zeros is compressed once, and its
    output stands for all the others.
    """
    data = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view(np.uint8).data
    deflater = zlib.compressobj(level=1, wbits=-zlib.MAX_WBITS)
    zeros = bytes(BLOCK_BYTES)
    deflated_zeros = deflater.compress(zeros) + deflater.flush(zlib.Z_FULL_FLUSH)
    yield GZIP_HEADER
    for start in range(0, len(data), BLOCK_BYTES):
        block = bytes(data[start : start + BLOCK_BYTES])
        yield (
            deflated_zeros if block == zeros else deflater.compress(block) + deflater.flush(zlib.Z_FULL_FLUSH)
        )
    yield deflater.flush() + struct.pack("<II", zlib.crc32(data), len(data) % 2**32)


def rescaled(stored: np.ndarray, slope: ArrayLike, intercept: ArrayLike) -> np.ndarray:
    """Return `stored * slope + intercept` in the smallest type that keeps the stored values apart."""
    slope, intercept = np.asarray(slope, float), np.asarray(intercept, float)
    if (slope == 1).all() and (intercept == 0).all():
        return stored
    dtype = _rescaled_type(stored, slope, intercept)
    values = stored.astype(dtype)
    values *= slope.astype(dtype)
    values += intercept.astype(dtype)
    return values


def _rescaled_type(stored: np.ndarray, slope: np.ndarray, intercept: np.ndarray) -> np.dtype:
    if stored.dtype.kind in "iu" and not (slope % 1).any() and not (intercept % 1).any():
        largest = max(-int(stored.min()), int(stored.max()), 1) * np.abs(slope).max()
        if largest + np.abs(intercept).max() <= np.iinfo(np.int16).max:
            return np.dtype(np.int16)
    if (np.abs(intercept) > np.abs(slope) * 2**20).any():
        return np.dtype(np.float64)
    return np.promote_types(stored.dtype, np.float32)
