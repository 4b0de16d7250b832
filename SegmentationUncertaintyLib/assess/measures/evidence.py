"""What a phase's checked slices say of each structure."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from SegmentationUncertaintyLib.assess.measures.profiles import slice_volumes_ml
from SegmentationUncertaintyLib.assess.truths.slices import SliceErrors, most_telling
from SegmentationUncertaintyLib.core.checked import Checks
from SegmentationUncertaintyLib.core.samples import Samples

# The image's lesson and the slices' areas err in different ways, so a blend of the two errs least.
LESSON_SHARE = 0.7


class Doubts(NamedTuple):
    """What checks leave open. The error model weighs these.

    Attributes
    ----------
    by_area
        The standard deviation of the volume, given the areas of the checked slices.
    by_image
        The sum of the voxels' variances, given the reader's way of drawing.
    between
        How far the volumes that these two predict lie apart.
    shell
        What the whole structure gains when its outlines move out by one voxel.
    """

    by_area: float = 0.0
    by_image: float = 0.0
    between: float = 0.0
    shell: float = 0.0


@dataclass(frozen=True, kw_only=True)
class SliceEvidence:
    """Each slice's volume of one structure, as predicted from `count` slices.

    Attributes
    ----------
    remaining_share
        How much of the doubt such slices cannot settle, whatever the reader draws.
    is_fine
        The reader corrects even single voxels of this structure.
    is_as_proposed
        The slices are those that we would have chosen, which the calibration knows.
    """

    volumes_ml: np.ndarray
    doubts_ml: Doubts
    remaining_share: float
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
    found = {}
    for name in filter(drawn_ml.__contains__, errors):
        own, lesson = errors[name], checks.lessons.get(name)
        fine = [number - 1 for number in checks.fine.get(name, ())]
        by_area = own.given(drawn_ml[name], checked, fine)
        by_image = own.given(drawn_ml[name], checked, fine, lesson.volume_ml) if lesson else by_area
        apart_ml = by_image.volumes_ml - by_area.volumes_ml
        found[name] = SliceEvidence(
            volumes_ml=by_area.volumes_ml + LESSON_SHARE * apart_ml,
            doubts_ml=Doubts(
                by_area.sd_ml, lesson.doubt_ml if lesson else 0.0, abs(apart_ml.sum()), own.shell_ml.sum()
            ),
            remaining_share=by_area.remaining_share,
            count=len(checked),
            is_fine=2 * len(fine) >= (int(np.count_nonzero(own.volumes_ml[checked])) or 1),
            is_as_proposed=is_as_proposed,
        )
    return found
