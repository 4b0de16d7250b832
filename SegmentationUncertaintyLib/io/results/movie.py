"""The frames of a sequence with their rough contours, which a result keeps only to play them."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.prediction import Movie
from SegmentationUncertaintyLib.io.results.sample_files import stored_arrays
from SegmentationUncertaintyLib.io.results.sheets import from_sheet, to_sheet

STORED_QUALITY = 92


def write_movie(movie: Movie, path: Path) -> None:
    sheet = to_sheet(movie.frames.reshape(-1, *movie.grid.shape[1:]), STORED_QUALITY)
    np.savez_compressed(
        path,
        shape=np.array(movie.frames.shape),
        index_to_lps=movie.grid.index_to_lps,
        sheet=np.frombuffer(sheet, np.uint8),
        structures=np.array(list(movie.masks), str),
        masks=np.array([np.packbits(mask) for mask in movie.masks.values()]),
    )


def read_movie(path: Path) -> Movie:
    with stored_arrays(path, "Restore it, or delete it.") as arrays:
        shape: Sequence[int] = arrays["shape"].tolist()
        frames = from_sheet(arrays["sheet"].tobytes(), (shape[0] * shape[1], *shape[2:]))
        masks = {
            name: np.unpackbits(packed, count=math.prod(shape)).view(bool).reshape(shape)
            for name, packed in zip(arrays["structures"].tolist(), arrays["masks"], strict=True)
        }
        return Movie(Grid(tuple(shape[1:]), arrays["index_to_lps"]), frames.reshape(shape), masks)
