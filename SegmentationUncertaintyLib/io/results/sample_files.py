"""`samples.npz`: plain arrays, with the masks and draws packed into bits."""

import math
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.core.grid import Grid, box_shape
from SegmentationUncertaintyLib.core.samples import Samples, StructureSamples
from SegmentationUncertaintyLib.io.results.folder import require_as_written

_MOST = np.iinfo(np.uint16).max


def write_samples(samples: Samples, path: Path) -> None:
    arrays = {"shape": np.array(samples.grid.shape), "index_to_lps": samples.grid.index_to_lps}
    if samples.members is not None:
        arrays["members"] = samples.members
    for index, (name, structure) in enumerate(samples.structures.items()):
        if samples.own_volumes_ml and name in samples.own_volumes_ml:
            arrays[f"{index}/own_volume_ml"] = np.array(samples.own_volumes_ml[name])
        if samples.curves and name in samples.curves:
            arrays[f"{index}/curve"] = samples.curves[name]
        possible = structure.probability > 0
        masks = np.reshape(
            [structure.estimate, structure.certain, structure.varying_mask(), possible], (4, -1)
        )
        arrays |= {
            f"{index}/box": np.array([[side.start, side.stop] for side in structure.box]),
            f"{index}/masks": np.packbits(masks, axis=1),
            f"{index}/probability": np.rint(structure.probability[possible] * _MOST).astype(np.uint16),
            f"{index}/draws": np.packbits(structure.draws, axis=1),
        }
    np.savez(path, **arrays)  # type: ignore[arg-type]


@contextmanager
def stored_arrays(path: Path, remedy: str) -> Iterator[np.lib.npyio.NpzFile]:
    """Open a result's .npz, and turn whatever goes wrong in unpacking it into a refusal."""
    require_as_written(path)
    try:
        with np.load(path, allow_pickle=False) as arrays:
            yield arrays
    except (EOFError, ValueError, LookupError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(path, " is damaged (", private(error, "unreadable"), f"). {remedy}") from error


def read_samples(path: Path, structures: Sequence[str]) -> Samples:
    with stored_arrays(path, "Restore it, or run the analysis again.") as arrays:
        read = {}
        for index, name in enumerate(structures):
            box = tuple(slice(*side) for side in arrays[f"{index}/box"].tolist())
            shape = box_shape(box)
            masks = np.unpackbits(arrays[f"{index}/masks"], axis=1, count=math.prod(shape)).view(bool)
            estimate, certain, varying, possible = masks.reshape(-1, *shape)
            probability = np.zeros(shape, np.float32)
            probability[possible] = arrays[f"{index}/probability"] / _MOST
            draws = np.unpackbits(arrays[f"{index}/draws"], axis=1, count=varying.sum()).view(bool)
            read[name] = StructureSamples(box, estimate, probability, certain, np.flatnonzero(varying), draws)
        grid = Grid(tuple(arrays["shape"].tolist()), arrays["index_to_lps"])
        keys = {name: f"{index}/own_volume_ml" for index, name in enumerate(structures)}
        own_ml = {name: float(arrays[key]) for name, key in keys.items() if key in arrays}
        # Formats 1 and 2 have no curves, since their probabilities were stored calibrated.
        curves = {name: arrays[key] for n, name in enumerate(structures) if (key := f"{n}/curve") in arrays}
        return Samples(grid, read, {}, arrays.get("members"), own_ml or None, curves)
