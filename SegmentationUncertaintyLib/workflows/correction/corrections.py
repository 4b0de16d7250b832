"""A user's strokes and clicks, gathered as one correction per structure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from SegmentationUncertaintyLib.core.boxes import enclosing_box, placed, relative_box
from SegmentationUncertaintyLib.core.grid import Box
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.io.outlines import Outline
from SegmentationUncertaintyLib.workflows.correction.decisions import Decision, strokes
from SegmentationUncertaintyLib.workflows.correction.regions import Region


@dataclass(frozen=True, eq=False)
class Correction:
    """A structure `before` and `after` the edit, and the voxels that it `fixed`, changed or not.

    All three cover `box`, which holds the structure's earlier box too.
    """

    box: Box
    before: np.ndarray
    after: np.ndarray
    fixed: np.ndarray


def corrections(
    samples: Samples,
    shown: Samples,
    outlines: Mapping[str, Outline] | None,
    decisions: Sequence[tuple[Region, Decision]],
    checked: Sequence[int] = (),
) -> dict[str, Correction]:
    """Return the structures of one phase that the user touched.

    `outlines` are the whole edited segmentation, if there is one, and its strokes are where it differs from
    what was `shown`. They prevail over the decisions. All of each `checked` slice, from 1, is then right.
    """
    painted = [(region, strokes(samples, region, decision)) for region, decision in decisions]
    found = {}
    for name, part in samples.structures.items():
        clicks = [(region.box, *by_name[name]) for region, by_name in painted if name in by_name]
        drawn = outlines.get(name) if outlines else None
        drawn_boxes = [drawn.box] if drawn and drawn.mask.any() else []
        box = enclosing_box(
            [part.box, *drawn_boxes, *(box for box, mask, paints in clicks if paints and mask.any())]
        )
        before = placed(part.estimate, part.box, box)
        after = before.copy()
        for click_box, mask, paints in clicks:
            after[placed(mask, click_box, box)] = paints
        if outlines:
            mask = placed(drawn.mask, drawn.box, box) if drawn else np.zeros_like(before)
            seen = shown.structures[name]
            np.copyto(after, mask, where=mask != placed(seen.estimate, seen.box, box))
        fixed = after != before
        if before.any() and not after.any():
            # Whoever erases all of a structure says that it is absent.
            fixed |= placed((part.probability > 0) | part.certain | part.varying_mask(), part.box, box)
        for region, _ in decisions:
            if region.structure == name:
                fixed[relative_box(region.box, box)] |= region.mask
        fixed[np.isin(np.arange(box[0].start, box[0].stop) + 1, checked)] = True
        if fixed.any():
            found[name] = Correction(box, before, after, fixed)
    return found


def differences(earlier: Samples, later: Samples) -> dict[str, Correction]:
    """Return the structures that were replaced, whose later boxes hold the earlier ones."""
    found = {}
    for name, part in later.structures.items():
        if part is not (old := earlier.structures[name]):
            before = placed(old.estimate, old.box, part.box)
            found[name] = Correction(part.box, before, part.estimate, before != part.estimate)
    return found
