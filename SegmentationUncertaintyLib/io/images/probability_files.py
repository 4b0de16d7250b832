"""Probability maps: one volume or one per class, as shares, as bytes, or in nnU-Net's .npz."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.filters import upright
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.images.files import read_header
from SegmentationUncertaintyLib.io.images.header import check_size
from SegmentationUncertaintyLib.io.images.segmentation import (
    LABEL_TOLERANCE,
    Segment,
    Segmentation,
    boxes_per_voxel,
    label_boxes,
)
from SegmentationUncertaintyLib.io.label_tables import Label, stem_of, table_beside

# A softmax is never quite zero, and would otherwise put the whole image in doubt.
LEAST_PROBABILITY = 0.02
BESIDE_A_HOLE = 0.1
HOLES = (
    "some of its values are NaN (not a number), as after an overflow, so part of a structure may be lost. "
    "Predict it again in full precision, or give the label map."
)
CORNERS = np.ix_(*[[0, -1]] * 3)
CERTAIN_BYTE = 255
FEWEST_BYTE_LEVELS = 16
NPZ_KEYS = ("probabilities", "softmax")
NNUNET_SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".mha")
LEAST_SHARE_AS_LABELLED = 0.5


def as_probabilities(volumes: np.ndarray) -> np.ndarray | None:
    """Return shares from 0 to 1, unless the volumes are a label map. One mask per volume counts as shares."""
    if volumes.dtype.kind in "iu" and _holds_bytes(volumes):
        return volumes / np.float32(CERTAIN_BYTE)
    if len(volumes) == 1 and volumes.dtype.kind != "f":
        return None
    least, most = np.fmin.reduce(volumes, None), np.fmax.reduce(volumes, None)
    if least < -LABEL_TOLERANCE or most > 1 + LABEL_TOLERANCE:
        return None
    between = ((np.abs(plane - 0.5) < 0.5 - LABEL_TOLERANCE).any() for plane in volumes[0])
    return volumes if len(volumes) > 1 or any(between) else None


def require_no_holes(volumes: np.ndarray) -> None:
    """NaN may spell the background. Where 0 does that, NaN beside a structure is a lost part of it."""
    if volumes.dtype.kind != "f" or not np.isnan(volumes.min()):
        return
    for volume in volumes[int(_has_background(volumes)) :]:
        lost = np.isnan(volume)
        is_background = lost[CORNERS].any() and not (volume < LEAST_PROBABILITY).any()
        if not is_background and (ndimage.binary_dilation(lost) & (volume > BESIDE_A_HOLE)).any():
            raise InputError(HOLES)


def probability_segments(volumes: np.ndarray) -> list[Segment]:
    structures = volumes[int(_has_background(volumes)) :]
    return [_segment(volume, value) for value, volume in enumerate(structures, 1)]


def _has_background(volumes: np.ndarray) -> bool:
    """Of several classes the first is usually the background, which fills the corners of what was predicted.

    Some tools predict only a block of the image, and leave every class 0 outside it.
    """
    if len(volumes) == 1:
        return False
    predicted = np.asarray(volumes.any(axis=0))
    box = bounding_box(predicted)
    first = volumes[0][box] if predicted[box].all() else volumes[0]
    return bool(np.median(np.nan_to_num(first[CORNERS])) > 0.5)


def read_npz(path: Path, image_grid: Grid | None) -> tuple[Segmentation, list[Label]]:
    """Read nnU-Net's probabilities, and the labels that still have to name them.

    Their geometry is in a pickle, which could run code, so it comes from the label map beside them.
    """
    volumes, table = _npz_volumes(path), table_beside(path)
    twins = (path.with_name(stem_of(path) + suffix) for suffix in NNUNET_SUFFIXES)
    header = next(map(read_header, filter(Path.is_file, twins)), None)
    if not (grid := header.grid if header else image_grid):
        raise InputError("it has no geometry. Keep the label map that nnU-Net wrote beside it.")
    regions = table if any(len(label.values) > 1 for label in table) else []
    if regions and len(regions) != len(volumes):
        raise InputError(
            f"it has {len(volumes)} classes, but the table beside it has {len(regions)} regions."
        )
    sums = volumes[:, ::3, ::3, ::3].sum(axis=0)
    is_softmax = not regions and len(volumes) > 1 and np.allclose(sums[sums > 0], 1, atol=0.02)
    # Classes that add up to 1 only within the structures are masks, of which none is the background.
    is_softmax = is_softmax and (sums.all() or _has_background(volumes) or len(volumes) == len(table) + 1 > 1)
    winners = volumes.argmax(axis=0) if is_softmax else None
    held = (volumes > 0.5).any(axis=0) if winners is None else winners > 0
    grid = _grid_of(np.asarray(held), grid, header.read()[0] > 0 if header else None)
    segments = [
        _segment(volume, value, winners, regions[value - 1].name if regions else None)
        for value, volume in enumerate(volumes[int(is_softmax) :], 1)
    ]
    return Segmentation(grid, segments), [] if regions else table


def _npz_volumes(path: Path) -> np.ndarray:
    with zipfile.ZipFile(path) as archive:
        members = [name for key in NPZ_KEYS if (name := f"{key}.npy") in archive.namelist()]
        if not members:
            raise InputError("it has no array named probabilities. Give the .npz of nnU-Net, or a label map.")
        with archive.open(members[0]) as stream:
            np.lib.format.read_magic(stream)
            shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
            if len(shape) != 4 or dtype.kind != "f":
                raise InputError("its array is not one volume of probabilities per class. Give a label map.")
            check_size(shape[::-1], dtype.itemsize)
            stream.seek(0)
            volumes: np.ndarray = np.lib.format.read_array(stream, allow_pickle=False)
    if np.isnan(least := volumes.min()):
        raise InputError(HOLES)
    if not -LABEL_TOLERANCE <= least <= volumes.max() <= 1 + LABEL_TOLERANCE:
        raise InputError("its values are not all from 0 to 1. Give probabilities, not logits.")
    return volumes


def _grid_of(held: np.ndarray, stored: Grid, labelled: np.ndarray | None) -> Grid:
    """One of nnU-Net's readers turns images to RAS, and only its label maps are turned back."""
    given = Image(np.broadcast_to(True, stored.shape) if labelled is None else labelled, stored)
    turned = upright(given)
    ras = Image(np.flip(turned.voxels, (1, 2)), turned.grid.reordered(range(3), (1, 2)))
    if not (fitting := [image for image in (given, ras) if image.grid.shape == held.shape]):
        sizes = "×".join(map(str, held.shape[::-1]))
        raise InputError(
            f"its {sizes} voxels are not those of its image ({stored.describe()}). Give the probabilities of "
            "this scan, with the label map that nnU-Net wrote beside them."
        )
    best = max(fitting, key=lambda image: np.count_nonzero(image.voxels & held))
    # Post-processing may have taken much from the label map, but it adds nothing.
    if labelled is not None and np.sum(best.voxels & held) < LEAST_SHARE_AS_LABELLED * labelled.sum():
        raise InputError("it contradicts the label map of the same name. Give the files of one prediction.")
    return best.grid


def _segment(
    volume: np.ndarray, value: int, winners: np.ndarray | None = None, region: str | None = None
) -> Segment:
    box = bounding_box(volume >= LEAST_PROBABILITY)
    probability = np.where(volume[box] >= LEAST_PROBABILITY, np.minimum(volume[box], 1), 0).astype(np.float32)
    mask = probability >= 0.5 if winners is None else winners[box] == value
    return Segment(
        region or f"label_{value}", mask, box, value=None if region else value, probability=probability
    )


def _holds_bytes(volumes: Sequence[np.ndarray] | np.ndarray) -> bool:
    """Tell probabilities from labels, which are local, and from a scan, whose values are mostly middling."""
    highest = np.max(volumes)
    if not CERTAIN_BYTE // 2 < highest <= CERTAIN_BYTE or np.min(volumes) < 0:
        return False
    if len(volumes) > 1:
        return bool(
            highest == CERTAIN_BYTE and min(np.median(volume[::2, ::2, ::2]) for volume in volumes) == 0
        )
    counts = np.sum(
        [np.bincount(plane.ravel().astype(np.uint8), minlength=256) for plane in volumes[0]], axis=0
    )
    if (levels := np.count_nonzero(counts)) < FEWEST_BYTE_LEVELS or counts[:6].sum() < counts.sum() / 2:
        return False
    # Towards its rim a probability fades out, and in a large structure it saturates.
    is_sure = (
        max(counts[1:27].sum(), counts[230:].sum()) > 2 * counts[27:230].reshape(7, -1).sum(axis=1).max()
    )
    return bool(is_sure and boxes_per_voxel(list(label_boxes(volumes[0]).values())) > levels / 10)
