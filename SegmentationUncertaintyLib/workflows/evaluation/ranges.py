"""How well the estimated ranges of lesions and of changes hold. No calibration is fitted on either."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from SegmentationUncertaintyLib.assess.change.contrasts import contrast, differences_of, percent_range
from SegmentationUncertaintyLib.assess.truths.draws import Truth
from SegmentationUncertaintyLib.core.quantities import VOLUME
from SegmentationUncertaintyLib.io.images.frames import grouped
from SegmentationUncertaintyLib.workflows.evaluation.figures import Row
from SegmentationUncertaintyLib.workflows.evaluation.fitting import HeldOut

# Below this a lesion is a speck, whose volume nobody reports.
LEAST_LESION_ML = 0.1

Tested = Mapping[tuple[str, str], list[tuple[float, float, float]]]
"""By quantity and unit, rows of the lower bound, the upper bound and the true value."""


def lesion_rows(held_out: Sequence[HeldOut], level: float) -> Iterator[Row]:
    """A lesion that the reference lacks has a true volume of 0."""
    tested = defaultdict(list)
    for test in (test for test in held_out if test.trial.lesions):
        truths = test.truths(level)
        for structure, extent, chance, true_ml in test.trial.lesions:
            if extent.volume_ml >= LEAST_LESION_ML:
                bounds = truths.of_lesion(structure, extent, chance).bounds(level)
                tested[f"{structure}/volume", VOLUME.unit].append((*bounds, true_ml))
    return _rows(tested, "lesions")


def change_rows(held_out: Sequence[HeldOut], level: float) -> Iterator[Row]:
    """Compare each case with the same patient's next one."""
    visits, tested = grouped(held_out, lambda test: test.trial.patient), defaultdict(list)
    for earlier, later in (pair for own in visits for pair in pairwise(own)):
        study, before, now = later.trial.findings.study, earlier.trial.true_values, later.trial.true_values
        correlation = study.follow_up.error_correlation * (earlier.trial.conditions == later.trial.conditions)
        first, second = (test.truths(level).quantities for test in (earlier, later))
        for key in (key for key in before if key in now):
            if (rescan_sd := study.quantity(key).rescan_sd) is not None:
                draws = differences_of(first[key], second[key], correlation, rescan_sd)
                bounds = Truth(second[key].value - first[key].value, draws).bounds(level)
                tested[str(key), "points"].append((*bounds, now[key] - before[key]))
            elif key.quantity == VOLUME.name and first[key].value and before[key]:
                ratios = contrast(first[key], second[key], correlation).ratios
                found = percent_range(second[key].value / first[key].value, ratios, level)
                tested[str(key), "%"].append((found.lower, found.upper, 100 * now[key] / before[key] - 100))
    return _rows(tested, "changes")


def _rows(tested: Tested, counted: str) -> Iterator[Row]:
    for (quantity, unit), rows in tested.items():
        lower, upper, true = np.transpose(rows)
        yield {
            "quantity": quantity,
            "unit": unit,
            counted: len(rows),
            "coverage": float(np.mean((lower <= true) & (true <= upper))),
            "median_width": float(np.median(upper - lower)),
        }
