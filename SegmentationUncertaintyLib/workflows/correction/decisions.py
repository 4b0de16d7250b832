"""Correcting a region with one click. Light enough for Slicer's own process."""

from enum import StrEnum

import numpy as np

from SegmentationUncertaintyLib.core.boxes import placed
from SegmentationUncertaintyLib.core.samples import Samples, StructureSamples
from SegmentationUncertaintyLib.workflows.correction.regions import Region


class Decision(StrEnum):
    """The region belongs to its structure, or does not, or is right as it is drawn."""

    ACCEPT = "accept"
    REJECT = "reject"
    CONFIRM = "confirm"


def strokes(samples: Samples, region: Region, decision: Decision) -> dict[str, tuple[np.ndarray, bool]]:
    """Return, by structure, the voxels of `region.box` to paint (True) or to erase (False).

    Nested structures stay nested and separate ones stay separate. What a structure gives up goes to a
    neighbour that probably owns it.
    """
    if decision == Decision.CONFIRM:
        return {}
    own, accepted = samples.structures[region.structure], decision == Decision.ACCEPT
    painted = {region.structure: (region.mask, accepted)}
    unclaimed = region.mask & placed(own.estimate, own.box, region.box)
    for name, other in samples.structures.items():
        if other is own:
            continue
        size, other_size, shared = _overlap(own, other)
        if size and shared == (size if accepted else other_size):
            painted[name] = region.mask, accepted
        elif not shared and accepted:
            painted[name] = region.mask, False
        elif not shared:
            chance, other_chance = (placed(part.probability, part.box, region.box) for part in (own, other))
            painted[name] = unclaimed & (other_chance > (1 - chance) / 2), True
            unclaimed = unclaimed & ~painted[name][0]
    return painted


def _overlap(own: StructureSamples, other: StructureSamples) -> tuple[int, int, int]:
    """Count the voxels of each and of both. An empty estimate shows no relation, but its samples do."""
    masks = [own.estimate, other.estimate]
    if not own.estimate.any():
        largest = int(own.voxel_counts().argmax())
        masks = [own.mask(largest), other.mask(largest)]
    both = masks[0] & placed(masks[1], other.box, own.box)
    return int(masks[0].sum()), int(masks[1].sum()), int(both.sum())
