"""The longest chord in an axial slice, and the longest at right angles to it. Neither crosses a cavity.

Each pixel holds one bit for each mask, so all samples are measured at once. A coarse pass chooses the
slices, and a fine pass measures them.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.core.catalogue import Code
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.quantities import Measured
from SegmentationUncertaintyLib.core.samples import StructureSamples

COARSE_ANGLES, FINE_ANGLES = 12, 90
COARSE_STEPS, FINE_STEPS, FINE_LINES = 40, 256, 64
STEPS_PER_PIXEL = 3
SLICES_MEASURED = 3
PINHOLE_MM2 = 5.0
# The longest of many chords runs from corner to corner of its pixels, and so overshoots the outline.
OVERSHOOT_PIXELS = 0.3
BYTES_AT_ONCE = 500_000


@dataclass(frozen=True, eq=False)
class Diameters:
    """Of the estimate and then of each sample: `lengths_mm` (masks, 2) and `ends_lps_mm` (2, 2, 3).

    The long axis comes first. Only the estimate's ends are kept.
    """

    lengths_mm: np.ndarray
    ends_lps_mm: np.ndarray


def diameters(part: StructureSamples, grid: Grid) -> Diameters:
    """`grid` is the whole grid, of which `part` covers a box."""
    grid, axis, count = grid.cropped(part.box), grid.axial_axis, len(part.draws) + 1
    pixel_mm = np.delete(grid.spacing_mm, axis)
    planes = np.moveaxis(_packed(part, axis, pixel_mm), axis, 2)
    reach_mm = float(np.linalg.norm(pixel_mm * planes.shape[:2]))

    chosen = np.arange(planes.shape[2])[:, None].repeat(8 * planes.shape[3], axis=1)
    if len(chosen) > SLICES_MEASURED:
        step_mm = max(pixel_mm.min(), reach_mm / COARSE_STEPS)
        runs = _Chords(pixel_mm, reach_mm, COARSE_ANGLES, step_mm, step_mm).longest(planes)[0]
        # Of slices that tie, the one that is wider all round comes first.
        chosen = np.argsort(-runs.max(axis=0) - runs.mean(axis=0) / 10, axis=0)[:SLICES_MEASURED]
        gathered = np.zeros((*planes.shape[:2], *chosen.shape[:1], planes.shape[3]), np.uint8)
        for mask in range(count):
            gathered[..., mask // 8] |= planes[:, :, chosen[:, mask], mask // 8] & np.uint8(128 >> mask % 8)
        planes = gathered

    step_mm = max(pixel_mm.min() / STEPS_PER_PIXEL, reach_mm / FINE_STEPS)
    chords = _Chords(pixel_mm, reach_mm, FINE_ANGLES, step_mm, max(pixel_mm.min() / 2, reach_mm / FINE_LINES))
    runs, starts = chords.longest(planes)
    overshoot_mm = OVERSHOOT_PIXELS * (np.abs(chords.along) @ pixel_mm)[:, None, None]
    lengths_mm = np.maximum(runs[..., :count] * step_mm - overshoot_mm, pixel_mm.min()) * (
        runs[..., :count] > 0
    )
    across_mm = np.roll(lengths_mm, FINE_ANGLES // 2, axis=0)
    angle, plane = np.divmod(lengths_mm.reshape(-1, count).argmax(axis=0), planes.shape[2])
    found_mm = np.column_stack([each[angle, plane, np.arange(count)] for each in (lengths_mm, across_mm)])

    ends = []
    for turn, length_mm in zip((angle[0], angle[0] - FINE_ANGLES // 2), found_mm[0], strict=True):
        middle_mm = chords.middle_mm(turn, starts[turn, plane[0]], runs[turn, plane[0], 0])
        in_plane = (middle_mm + np.outer([-0.5, 0.5], chords.along[turn]) * length_mm) / pixel_mm
        ends.append(np.insert(in_plane + np.subtract(planes.shape[:2], 1) / 2, axis, chosen[plane[0], 0], 1))
    return Diameters(found_mm, grid.to_lps_mm(ends))


def _packed(part: StructureSamples, axis: int, pixel_mm: np.ndarray) -> np.ndarray:
    """Return (k, j, i, bytes) with the estimate as the first bit, and with its pinholes filled in all."""
    in_plane = np.zeros((3, 3, 3), bool)
    np.moveaxis(in_plane, axis, 0)[1] = ndimage.generate_binary_structure(2, 1)
    rim = [(0, 0) if side == axis else (1, 1) for side in range(3)]
    gaps = ndimage.label(np.pad(~part.estimate, rim, constant_values=True), in_plane)[0]
    is_pinhole = np.bincount(gaps.ravel()) * pixel_mm.prod() <= PINHOLE_MM2
    is_pinhole[0] = False
    pinholes = is_pinhole[gaps[tuple(slice(side, -side or None) for side, _ in rim)]]

    draws = np.packbits(np.vstack([np.zeros(len(part.varying), bool), part.draws]).T, axis=1)
    words = np.zeros((*part.estimate.shape, draws.shape[1]), np.uint8)
    words[part.certain] = 127, *[255] * (draws.shape[1] - 1)
    words.reshape(-1, draws.shape[1])[part.varying] = draws
    words[part.estimate, 0] |= 128
    words[pinholes] = 255
    return words


class _Chords:
    """Parallel lines across a slice at each of many angles. Positions are from the slice's centre."""

    def __init__(
        self, pixel_mm: np.ndarray, reach_mm: float, angles: int, step_mm: float, gap_mm: float
    ) -> None:
        radians = np.pi * np.arange(angles) / angles
        self.pixel_mm, self.step_mm = pixel_mm, step_mm
        self.along = np.column_stack([np.cos(radians), np.sin(radians)])
        self.across = self.along[:, ::-1] * [-1, 1]
        self.steps_mm, self.lines_mm = (
            np.arange(-reach_mm / 2, reach_mm / 2, spacing_mm, dtype=np.float32)
            for spacing_mm in (step_mm, gap_mm)
        )

    def longest(self, planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the steps of the longest runs (angles, slices, bits), and where the first bit's start.

        `planes` is (rows, columns, slices, bytes).
        """
        pixels = np.pad(planes, [(1, 1), (1, 1), (0, 0), (0, 0)])
        at_once = max(BYTES_AT_ONCE // (self.steps_mm.size * self.lines_mm.size * planes[0, 0].size), 1)
        runs, starts = [], []
        for first in range(0, len(self.along), at_once):
            indices = self._pixels_met(slice(first, first + at_once), pixels.shape[:2])
            steps, begun = _longest_runs(pixels.reshape(-1, *planes.shape[2:]).take(indices, axis=0))
            runs.append(steps)
            starts.append(begun)
        return np.concatenate(runs), np.concatenate(starts)

    def middle_mm(self, angle: int, start: int, steps: int) -> np.ndarray:
        step, line = divmod(start, len(self.lines_mm))
        along_mm = self.steps_mm[step] + (steps - 1) * self.step_mm / 2
        return np.asarray(along_mm * self.along[angle] + self.lines_mm[line] * self.across[angle])

    def _pixels_met(self, angles: slice, shape: tuple[int, ...]) -> np.ndarray:
        """Return flat indices of shape (steps, lines, angles). What lies outside meets the empty border."""
        row, column = (
            (
                np.outer(self.steps_mm, self.along[angles, side] / pixel_mm).astype(np.float32)[:, None]
                + (np.outer(self.lines_mm, self.across[angles, side] / pixel_mm) + size / 2).astype(
                    np.float32
                )
            )
            .clip(0, size - 1)
            .astype(np.int32)
            for side, (pixel_mm, size) in enumerate(zip(self.pixel_mm, shape, strict=True))
        )
        return np.asarray(row * shape[1] + column)


def _longest_runs(bits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Search in binary for each bit's longest run along the first axis of (steps, lines, ..., bytes)."""
    # Level n marks where a run of 2**n starts.
    levels = [bits]
    while len(level := levels[-1]) > (length := 2 ** (len(levels) - 1)):
        levels.append(level[:-length] & level[length:])
    starts = np.full((len(bits) + 1, *bits.shape[1:]), 255, np.uint8)
    steps = np.zeros((*bits.shape[2:-1], 8 * bits.shape[-1]), int)
    for power, level in reversed(list(enumerate(levels))):
        longer = level & starts[2**power :]
        exists = np.bitwise_or.reduce(np.bitwise_or.reduce(longer))
        if exists.any():
            starts &= np.broadcast_to(~exists, starts.shape[1:]).copy()
            starts[: len(longer)] |= longer
            steps += np.unpackbits(exists, axis=-1).astype(int) << power
    return steps, (starts[..., 0] >= 128).reshape(-1, *bits.shape[2:-1]).argmax(axis=0)


def _diameter_mm(which: int, mask: np.ndarray, grid: Grid) -> float:
    return float(diameters(StructureSamples.from_masks(mask[None], mask, mask), grid).lengths_mm[0, which])


LONG_AXIS, SHORT_AXIS = (
    Measured(name=name, unit="mm", code=code, measure=partial(_diameter_mm, which), dimension=1)
    for which, (name, code) in enumerate(
        [
            ("long_axis", Code("103339001", "SCT", "Long axis")),
            ("short_axis", Code("103340004", "SCT", "Short axis")),
        ]
    )
)
