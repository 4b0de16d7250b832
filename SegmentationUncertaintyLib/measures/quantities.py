"""Volumes and what derives from them, for the point estimate and for each sample."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from SegmentationUncertaintyLib.catalogue import Phase
from SegmentationUncertaintyLib.samples import Samples

MYOCARDIUM_G_PER_ML = 1.05
VENTRICLES = ("lv", "rv")
UNITS = {"volume": "mL", "stroke_volume": "mL", "ejection_fraction": "%", "mass": "g"}
BOUNDS = {
    "volume": (0, math.inf),
    "stroke_volume": (0, math.inf),
    "ejection_fraction": (0, 100),
    "mass": (0, math.inf),
}


class Key(NamedTuple):
    """Which number of a study is meant."""

    structure: str
    phase: Phase
    quantity: str

    def __str__(self) -> str:
        return "/".join(filter(None, self))


@dataclass(frozen=True, eq=False)
class Quantity:
    """`value` is measured on the point estimate; `draws` holds one value per sample."""

    value: float
    draws: np.ndarray


def sampled_quantities(phases: Mapping[Phase, Samples]) -> dict[Key, Quantity]:
    volumes_ml = {
        (name, phase): np.r_[np.count_nonzero(one.estimate), one.voxel_counts()] * samples.grid.voxel_ml
        for phase, samples in phases.items()
        for name, one in samples.structures.items()
    }
    return {key: Quantity(float(one[0]), one[1:]) for key, one in derived(volumes_ml).items()}


def derived(volumes_ml: Mapping[tuple[str, Phase], np.ndarray]) -> dict[Key, np.ndarray]:
    """Return every quantity that these volumes give, element by element, grouped by structure."""
    values: dict[Key, np.ndarray] = {}
    for name in dict.fromkeys(name for name, _ in volumes_ml):
        by_phase = {phase: one for (other, phase), one in volumes_ml.items() if other == name}
        values |= {Key(name, phase, "volume"): one for phase, one in by_phase.items()}
        if name in VENTRICLES and {"ed", "es"} <= by_phase.keys():
            stroke_ml = by_phase["ed"] - by_phase["es"]
            values[Key(name, None, "stroke_volume")] = stroke_ml
            # An absent ventricle ejects nothing; quality control fails such a study.
            diastolic_ml = np.where(by_phase["ed"] > 0, by_phase["ed"], np.inf)
            values[Key(name, None, "ejection_fraction")] = 100 * stroke_ml / diastolic_ml + 0.0
        if name == "myocardium" and "ed" in by_phase:
            values[Key(name, "ed", "mass")] = by_phase["ed"] * MYOCARDIUM_G_PER_ML
    return values


def body_surface_m2(height_cm: float, weight_kg: float) -> float:
    """Mosteller's formula."""
    return math.sqrt(height_cm * weight_kg / 3600)
