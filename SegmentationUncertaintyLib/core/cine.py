"""A stack of slices over one cycle."""

from dataclasses import dataclass

import numpy as np

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image


@dataclass(frozen=True, eq=False)
class Cine:
    """Frames in (t, k, j, i) order on one grid. `times_ms` ascends, or is None if the file gives no times."""

    frames: np.ndarray
    grid: Grid
    times_ms: np.ndarray | None = None
    name: str = "cine"
    beats_per_minute: float | None = None
    is_oriented: bool = True

    def frame(self, index: int) -> Image:
        return Image(self.frames[index], self.grid, self.name, self.is_oriented)
