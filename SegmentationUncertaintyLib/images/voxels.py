"""Between stored bytes and voxel values."""

import io
import struct
import zlib
from collections.abc import Iterable, Iterator
from functools import cache, reduce
from operator import xor

import numpy as np
from numpy.typing import ArrayLike

CHUNK_POWER = 20
CHUNK_BYTES = 2**CHUNK_POWER
BLOCK_POWER = 14
ALL_BITS = 2**32 - 1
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


def gzipped(pieces: Iterable[np.ndarray | int]) -> Iterator[bytes]:
    """Yield one gzip stream of arrays, as little-endian bytes, and of runs of zeros, given by their bytes.

    After a full flush, deflate refers to nothing earlier. So a run of zeros is compressed once, and its
    output stands for all others of that length.
    """
    deflater = zlib.compressobj(level=1, wbits=-zlib.MAX_WBITS)
    zeros = bytes(2**BLOCK_POWER)
    checksum = size = 0
    yield GZIP_HEADER
    for piece in pieces:
        if isinstance(piece, int):
            size += piece
            powers = [power for power in range(CHUNK_POWER) if piece >> power & 1]
            for power in [*powers, *[CHUNK_POWER] * (piece >> CHUNK_POWER)]:
                checksum = _linear_map(_checksum_shift(power), checksum ^ ALL_BITS) ^ ALL_BITS
                yield _deflated_zeros(power)
            continue
        data = np.ascontiguousarray(piece, piece.dtype.newbyteorder("<")).reshape(-1).view(np.uint8).data
        checksum, size = zlib.crc32(data, checksum), size + len(data)
        for start in range(0, len(data), len(zeros)):
            if (block := bytes(data[start : start + len(zeros)])) == zeros:
                yield _deflated_zeros(BLOCK_POWER)
            else:
                yield deflater.compress(block) + deflater.flush(zlib.Z_FULL_FLUSH)
    yield deflater.flush() + struct.pack("<II", checksum, size % 2**32)


@cache
def _deflated_zeros(power: int) -> bytes:
    deflater = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    return deflater.compress(bytes(2**power)) + deflater.flush(zlib.Z_FULL_FLUSH)


@cache
def _checksum_shift(power: int) -> list[int]:
    """Return what becomes of each bit of the CRC's register over 2**power zeros, which act linearly on it."""
    if power == 0:
        return [zlib.crc32(b"\0", 1 << bit ^ ALL_BITS) ^ ALL_BITS for bit in range(32)]
    half = _checksum_shift(power - 1)
    return [_linear_map(half, column) for column in half]


def _linear_map(columns: list[int], bits: int) -> int:
    return reduce(xor, (column for bit, column in enumerate(columns) if bits >> bit & 1), 0)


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
