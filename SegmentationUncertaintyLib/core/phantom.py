"""A made-up case of known volumes."""

from dataclasses import dataclass

import numpy as np

from SegmentationUncertaintyLib.core.image import Image


@dataclass(frozen=True, eq=False)
class Phantom:
    """`truth` is by structure, followed by "/" and the phase where there are several."""

    scans: dict[str, Image]
    truth: dict[str, np.ndarray]

    @property
    def volumes_ml(self) -> dict[str, float]:
        voxel_ml = next(iter(self.scans.values())).grid.voxel_ml
        return {name: float(mask.sum() * voxel_ml) for name, mask in self.truth.items()}
