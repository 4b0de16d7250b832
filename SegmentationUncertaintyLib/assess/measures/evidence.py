"""What a phase's checked slices say of each structure."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from SegmentationUncertaintyLib.assess.measures.profiles import slice_volumes_ml
from SegmentationUncertaintyLib.assess.truths.slices import Learnt, SliceErrors, most_telling
from SegmentationUncertaintyLib.core.checked import Checks
from SegmentationUncertaintyLib.core.samples import Samples


@dataclass(frozen=True)
class SliceEvidence:
    """Of one structure, from `count` slices.

    Attributes
    ----------
    shell_ml
        What the whole structure gains when its outlines move out by one voxel.
    is_fine
        The reader corrects even single voxels, as some structure of the phase shows.
    is_as_proposed
        The slices are those that we would have chosen, which the calibration knows.
    """

    learnt: Learnt
    shell_ml: float
    count: int
    is_fine: bool
    is_as_proposed: bool


def evidence_in(checks: Checks, samples: Samples) -> dict[str, SliceEvidence]:
    """Read the reader's volumes off the estimates."""
    drawn_ml = {name: slice_volumes_ml(part, samples.grid) for name, part in samples.structures.items()}
    return evidence_of(checks, drawn_ml)


def evidence_of(checks: Checks, drawn_ml: Mapping[str, np.ndarray]) -> dict[str, SliceEvidence]:
    """`drawn_ml` has the volume in each slice, of which only the checked ones count."""
    errors = {name: SliceErrors(profile) for name, profile in checks.profiles.items()}
    checked = [number - 1 for number in checks.slices]
    is_as_proposed = set(checked) == set(most_telling(errors.values(), len(checked)))
    return {
        name: SliceEvidence(
            own.given(drawn_ml[name], checked, [number - 1 for number in checks.fine.get(name, ())]),
            float(own.shell_ml.sum()),
            len(checked),
            any(checks.fine.values()),
            is_as_proposed,
        )
        for name, own in errors.items()
        if name in drawn_ml
    }
