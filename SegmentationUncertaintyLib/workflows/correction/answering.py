"""Giving every sample the answer to a question, which tells presence and not outline."""

from dataclasses import replace

import numpy as np

from SegmentationUncertaintyLib.core.answers import Answer
from SegmentationUncertaintyLib.core.boxes import enclosing_box, placed
from SegmentationUncertaintyLib.core.samples import Samples, StructureSamples

# A sample with less than this share of the answer's contour does not count as having the slice.
PRESENT_SHARE = 0.5


def answered(samples: Samples, answer: Answer) -> Samples:
    """A sample that has the slice keeps its own contours there. No other slice changes."""
    box = enclosing_box([part.box for part in samples.structures.values()])
    slices = placed(np.broadcast_to(answer.slices, answer.masks[answer.structure].shape), answer.box, box)
    given = {name: placed(mask, answer.box, box) for name, mask in answer.masks.items()}
    # The estimate comes first, and always takes the answer's contours.
    stacks = {
        name: np.array(
            [placed(mask, part.box, box) for mask in (part.estimate, *map(part.mask, range(samples.count)))]
        )
        for name, part in samples.structures.items()
    }
    sizes, whole = (stacks[answer.structure] & slices).sum(axis=(1, 2, 3)), given[answer.structure].sum()
    overruled = (sizes < PRESENT_SHARE * whole) | (whole == 0) | (np.arange(len(sizes)) == 0)
    taken, structures = np.any([*given.values()], axis=0), dict(samples.structures)
    for name, part in samples.structures.items():
        stack, probability = stacks[name].copy(), placed(part.probability, part.box, box)
        stack[overruled] = (
            (stack[overruled] & ~slices) | given[name] if name in given else stack[overruled] & ~taken
        )
        changed = slices if name in given else (stack != stacks[name]).any(axis=0)
        if changed.any():
            probability[changed] = stack[1:, changed].mean(axis=0)
            structures[name] = StructureSamples.from_masks(stack[1:], stack[0], probability, box)
    return replace(samples, structures=structures, maps={})
