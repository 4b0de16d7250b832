"""All that calibration and quality control need to know of a study's samples."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from SegmentationUncertaintyLib.catalogue import Phase
from SegmentationUncertaintyLib.measures.agreement import Agreement, agreement
from SegmentationUncertaintyLib.measures.quantities import Key, Quantity, sampled_quantities
from SegmentationUncertaintyLib.samples import Samples
from SegmentationUncertaintyLib.threads import in_threads

Part = tuple[str, Phase]
"""A structure in one phase."""


@dataclass(frozen=True, eq=False)
class Findings:
    quantities: dict[Key, Quantity]
    agreements: dict[Part, Agreement]
    members: np.ndarray | None


def measure(phases: Mapping[Phase, Samples], slice_axis: int) -> Findings:
    def agreement_of(part: Part) -> Agreement:
        name, phase = part
        samples = phases[phase]
        return agreement(samples.structures[name], samples.grid, slice_axis, samples.members)

    parts = [(name, phase) for phase, samples in phases.items() for name in samples.structures]
    agreements = dict(zip(parts, in_threads(agreement_of, parts), strict=True))
    return Findings(sampled_quantities(phases), agreements, next(iter(phases.values())).members)
