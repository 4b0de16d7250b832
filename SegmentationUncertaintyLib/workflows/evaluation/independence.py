"""References that were made from our own contours, which would make every error look like none."""

from collections.abc import Sequence

from SegmentationUncertaintyLib.core.catalogue import Part
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.workflows.evaluation.figures import structure_names
from SegmentationUncertaintyLib.workflows.evaluation.trial import Trial

# A reader differs from the estimate by more than our own samples do. Another seed differs by far less.
MOST_COPIED_SHORTFALL = 0.25
# So many copies cost a 90% interval about one point of coverage.
TOLERATED_SHARE = 0.1


def require_independent(trials: Sequence[Trial]) -> None:
    for name in structure_names(trials):
        drawn = [(trial, part) for trial in trials for part in trial.curves if part[0] == name]
        copied = [trial.case for trial, part in drawn if _is_copied(trial, part)]
        if len(copied) > TOLERATED_SHARE * len(drawn) and (len(set(copied)) > 1 or len(copied) == len(drawn)):
            raise InputError(
                f"In {len(set(copied))} cases, such as {copied[0]}, the reference of {name} equals our own "
                "contour on most slices, so it cannot show our error. Give references that were drawn from "
                "scratch, or name only those that were with --labels."
            )


def _is_copied(trial: Trial, part: Part) -> bool:
    truth, samples = trial.truth[part], trial.findings.agreements[part]
    filled = (truth.volume_ml + truth.presence)[:-1] > 0
    to_samples = samples.at(truth.indices, samples.dice, blank=1)
    same = 1 - truth.dice <= MOST_COPIED_SHORTFALL * (1 - to_samples)
    return bool(same[:-1][filled].mean() > 0.5)
