"""What can be reported of a structure, and how each is measured. Cheap to import."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from SegmentationUncertaintyLib.core.catalogue import Code, Phase

if TYPE_CHECKING:
    import numpy as np

    from SegmentationUncertaintyLib.core.grid import Grid
    from SegmentationUncertaintyLib.core.samples import StructureSamples

INDEX_SUFFIX = "_index"
"""Ends the name of a quantity per square metre of body surface."""


class Key(NamedTuple):
    """Which number of a study is meant."""

    structure: str
    phase: Phase
    quantity: str

    def __str__(self) -> str:
        return "/".join(filter(None, self))


@dataclass(frozen=True, kw_only=True)
class Cutoffs:
    """Values at which treatment changes. `setting` and `option` name them in `change`."""

    values: tuple[float, ...]
    label: str
    flag_code: str
    setting: str
    option: str


@dataclass(frozen=True, kw_only=True)
class Quantity:
    """A number with a unit, which can only lie within `limits`.

    Beside the volumes, `change` follows one that has a `rescan_sd`: how far it varies between two scans.
    """

    name: str
    unit: str
    code: Code
    limits: tuple[float, float] = (0.0, math.inf)
    cutoffs: Cutoffs | None = None
    rescan_sd: float | None = None


@dataclass(frozen=True, kw_only=True)
class Measured(Quantity):
    """Measured on every structure's mask. It grows as a length does to the power `dimension`."""

    measure: Callable[["np.ndarray", "Grid"], float]
    dimension: int

    def values(self, structure: "StructureSamples", grid: "Grid") -> list[float]:
        """Measure the estimate, and then each sample."""
        grid = grid.cropped(structure.box)
        draws = (self.measure(structure.mask(sample), grid) for sample in range(len(structure.draws)))
        return [self.measure(structure.estimate, grid), *draws]


class Volume(Measured):
    def values(self, structure: "StructureSamples", grid: "Grid") -> list[float]:
        """Count the packed samples, which spares building their masks."""
        return [self.measure(structure.estimate, grid), *(structure.voxel_counts() * grid.voxel_ml)]


@dataclass(frozen=True, kw_only=True)
class Derived(Quantity):
    """`formula` of the arrays of the `sources`, listed under `structure` and `phase`."""

    structure: str
    phase: Phase = None
    sources: tuple[Key, ...]
    formula: Callable[..., Any]

    @property
    def key(self) -> Key:
        return Key(self.structure, self.phase, self.name)


@dataclass(frozen=True, kw_only=True)
class Flow(Quantity):
    """The millilitres of `source` in each cycle, as litres a minute. It needs the case's rate."""

    source: Key
    unit: str = "L/min"


VOLUME = Volume(
    name="volume",
    unit="mL",
    code=Code("118565006", "SCT", "Volume"),
    measure=lambda mask, grid: float(mask.sum() * grid.voxel_ml),
    dimension=3,
)
