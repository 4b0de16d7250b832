"""The samples' agreement after an edit, at a small part of the cost of measuring it afresh."""

from dataclasses import replace

import numpy as np

from SegmentationUncertaintyLib.assess.measures.agreement import Agreement, agreement
from SegmentationUncertaintyLib.core.samples import Samples, StructureSamples

PAIRED_SAMPLES = 6


def remeasured(
    earlier: Agreement, before: StructureSamples, after: StructureSamples, samples: Samples, slice_axis: int
) -> Agreement:
    """Overlaps are exact. Surface distances are scaled by how the edit changed those of a few samples."""
    if after is before:
        return earlier
    new = agreement(after, samples.grid, slice_axis, samples.members, assd_samples=PAIRED_SAMPLES)
    old = agreement(replace(before, draws=before.draws[:PAIRED_SAMPLES]), samples.grid, slice_axis, None)
    all_mm, few_mm = (known.at(new.indices, known.assd_mm, blank=0) for known in (earlier, old))
    scaled_mm = np.divide(all_mm * new.assd_mm, few_mm, out=new.assd_mm.copy(), where=few_mm > 0)
    untouched = new.dice == earlier.at(new.indices, earlier.dice, blank=1)
    return replace(new, assd_mm=np.where(untouched, all_mm, scaled_mm))
