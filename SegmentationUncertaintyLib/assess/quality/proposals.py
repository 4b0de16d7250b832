"""The slices that a reader should check next."""

from collections.abc import Iterable

from SegmentationUncertaintyLib.assess.measures.profiles import profile_of
from SegmentationUncertaintyLib.assess.quality.slices import slice_position
from SegmentationUncertaintyLib.assess.truths.slices import SliceErrors, most_telling
from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.checked import Checks, SliceToCheck
from SegmentationUncertaintyLib.core.prediction import Prediction

PROPOSED = 3


def checks_of(prediction: Prediction, phase: Phase) -> Checks:
    """Return the phase's checks so far, which may be none."""
    samples = prediction.phases[phase]
    return next((checks for checks in prediction.checks if checks.phase == phase), None) or Checks(
        phase=phase, profiles={name: profile_of(samples, name) for name in samples.structures}
    )


def proposed_slices(prediction: Prediction) -> list[SliceToCheck]:
    proposed = []
    for phase in prediction.phases:
        checks = checks_of(prediction, phase)
        indices = most_telling(
            map(SliceErrors, checks.profiles.values()), PROPOSED, [n - 1 for n in checks.slices]
        )
        proposed += placed_slices(prediction, phase, (index + 1 for index in indices))
    return proposed


def placed_slices(prediction: Prediction, phase: Phase, numbers: Iterable[int]) -> list[SliceToCheck]:
    """Give each slice a position in the structure that it shows most of."""
    samples, found = prediction.phases[phase], []
    for number in sorted(numbers):
        shown = {
            name: part.probability[row].sum() + part.estimate[row].sum()
            for name, part in samples.structures.items()
            if 0 <= (row := number - 1 - part.box[0].start) < len(part.estimate)
        }
        name = max(samples.structures, key=lambda name: shown.get(name, 0))
        position = slice_position(samples, name, 0, number - 1)
        found.append(SliceToCheck(slice=number, phase=phase, position_lps_mm=position))
    return found
