"""A series that may be one of the four sequences, and how good a one it is."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.io.images.frames import Frame
from SegmentationUncertaintyLib.io.images.series import Series, frames_of
from SegmentationUncertaintyLib.io.images.stacks import Stack, layouts_of, slices_of, volume_stack
from SegmentationUncertaintyLib.studies.brain.naming import SPOILT, Weighting
from SegmentationUncertaintyLib.studies.brain.series.kinds import is_derived, may_be_angiography, words_of

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.studies.brain.prepare.sequence_checks import Appearance

WHOLE_BRAIN_MM = 90
THIN_SLICE_MM = 2.0
# The networks learnt from axial slices, which are worth slices half as thick again in another plane.
OTHER_PLANE_FACTOR = 1.5


@dataclass(eq=False)
class Candidate:
    """`place` counts in the order of acquisition. `by_looks` is set once its images had to decide."""

    series: Series
    place: int
    weighting: Weighting | None
    has_contrast: bool | None = None
    by_looks: bool = False

    @cached_property
    def slices(self) -> list[list[Frame]]:
        return slices_of(max(layouts_of(self.series.frames), key=len))

    @property
    def step_mm(self) -> float:
        first, last = self.slices[0][0], self.slices[-1][0]
        return float((last.position_mm - first.position_mm) @ first.normal) / max(len(self.slices) - 1, 1)

    @property
    def is_whole(self) -> bool:
        return self.step_mm * len(self.slices) >= WHOLE_BRAIN_MM

    @property
    def is_derived(self) -> bool:
        return is_derived(self.series.acquisition)

    @cached_property
    def stack(self) -> Stack | InputError:
        try:
            return volume_stack(frames_of([self.series]))
        except InputError as error:
            return error

    @cached_property
    def look(self) -> "Appearance | None":
        from SegmentationUncertaintyLib.studies.brain.series.looks import look_of

        return look_of(self.stack) if isinstance(self.stack, Stack) else None

    @property
    def is_hollow(self) -> bool:
        from SegmentationUncertaintyLib.studies.brain.series.looks import is_hollow

        return isinstance(self.stack, Stack) and is_hollow(self.stack)

    @property
    def merit(self) -> tuple:
        """Order candidates, the best last. Of two alike, the later was taken because the first was poor."""
        first, acquisition = self.slices[0][0], self.series.acquisition
        coarsest_mm = max(self.step_mm, *first.spacing_mm)
        if coarsest_mm > THIN_SLICE_MM and np.abs(first.normal).argmax() != 2:
            coarsest_mm *= OTHER_PLANE_FACTOR
        words = words_of(acquisition)
        return (
            not self.is_derived,
            not may_be_angiography(acquisition),
            not SPOILT.search(words),
            -round(3 * np.log2(max(coarsest_mm, 1))),
            # Siemens keeps a copy without the correction of distortion, and one without that of shading.
            "nd" not in words.split(),
            "NORM" in acquisition.image_type,
            self.place,
        )
