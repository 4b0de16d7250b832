"""How a slice is turned, and how its contours are set apart: the same in pictures and in the viewer."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.io.outlines import estimate_of, shared_voxels

NESTED_SHARE = 0.9
# Beyond this many structures, comparing each pair costs more than it shows.
MOST_COMPARED = 12


@dataclass(frozen=True)
class Plane:
    """The slices across one axis of a grid, as radiologists turn them.

    `down` and `right` are an axis and the sign of its direction. `sides` are the letters for the left, right,
    top and bottom.
    """

    label: str
    across: int
    down: tuple[int, int]
    right: tuple[int, int]
    sides: str


def plane_across(grid: Grid, across: int) -> Plane:
    directions = (grid.index_to_lps[:3, :3] / grid.spacing_mm).T
    # Rightwards is the patient's left or back; downwards is the back or the feet.
    axes = sorted({0, 1, 2} - {across}, key=lambda axis: -np.abs(directions[axis]) @ [2, 1, 0])
    nearest = np.abs(directions).argmax(axis=1)
    right, down = ((axis, int(np.sign((directions[axis] * [1, 1, -1])[nearest[axis]]))) for axis in axes)
    sides = "".join(("RL", "AP", "SI")[nearest[axis]] for axis in axes)
    return Plane(("Sagittal", "Coronal", "Axial")[nearest[across]], across, down, right, sides)


def nesting(samples: Samples) -> dict[str, list[str]]:
    """List those within each structure. Where their contours would meet, its own moves out by a line each."""
    parts = samples.structures
    within: dict[str, list[str]] = {name: [] for name in parts}
    if len(parts) <= MOST_COMPARED:
        sizes = {name: np.count_nonzero(part.estimate) for name, part in parts.items()}
        # Of two that are equal, the later one counts as the inner.
        for outer, inner in combinations(sorted(parts, key=lambda name: -sizes[name]), 2):
            shared = shared_voxels(estimate_of(parts[inner]), estimate_of(parts[outer]))
            if shared > NESTED_SHARE * sizes[inner]:
                within[outer].append(inner)
    return within
