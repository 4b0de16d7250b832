"""A volume of bytes as one JPEG, with its slices side by side. One large picture encodes fastest."""

import base64
import io
import math
from collections.abc import Sequence

import numpy as np
import PIL.Image

# Tiles start on the edges of JPEG's blocks, so that no slice bleeds into its neighbour.
BLOCK_PX = 8


def sheet_layout(shape: Sequence[int]) -> tuple[int, int, int]:
    """Return the number of columns, and the height and width of a tile."""
    height, width = (BLOCK_PX * math.ceil(size / BLOCK_PX) for size in shape[1:])
    return min(math.ceil(math.sqrt(shape[0] * height / width)), shape[0]), height, width


def to_sheet(voxels: np.ndarray, quality: int) -> bytes:
    columns, height, width = sheet_layout(voxels.shape)
    sheet = np.zeros((math.ceil(len(voxels) / columns), height, columns, width), np.uint8)
    for index, plane in enumerate(voxels):
        sheet[index // columns, : plane.shape[0], index % columns, : plane.shape[1]] = plane
    return jpeg(sheet.reshape(-1, columns * width), quality)


def from_sheet(encoded: bytes, shape: Sequence[int]) -> np.ndarray:
    columns, height, width = sheet_layout(shape)
    sheet = np.asarray(PIL.Image.open(io.BytesIO(encoded), formats=["JPEG"]))
    tiles = sheet.reshape(-1, height, columns, width).swapaxes(1, 2).reshape(-1, height, width)
    return tiles[: shape[0], : shape[1], : shape[2]]


def jpeg(pixels: np.ndarray, quality: int) -> bytes:
    stream = io.BytesIO()
    PIL.Image.fromarray(pixels).save(stream, "JPEG", quality=quality, subsampling=0)
    return stream.getvalue()


def jpeg_url(encoded: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(encoded).decode()
