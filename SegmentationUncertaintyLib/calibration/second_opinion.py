"""Bounds in a second opinion. The true value is the same whoever drew the mask, so they are our own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from SegmentationUncertaintyLib.calibration.bounds import Bounded, bounded
from SegmentationUncertaintyLib.calibration.calibration import Calibration
from SegmentationUncertaintyLib.calibration.difficulty import values_at
from SegmentationUncertaintyLib.measures.findings import Findings


def bounded_as_ours(
    findings: Findings, calibrations: Sequence[Calibration], level: float
) -> Iterator[Bounded]:
    """Widen the bounds of our own estimate to hold the given value. An interval then holds no less often."""
    for found in bounded(_as_ours(findings), calibrations, level):
        ours = found.measurement
        value = float(findings.values[ours.key][0])
        lower, upper = min(ours.lower, value), max(ours.upper, value)
        yield replace(found, measurement=replace(ours, value=value, lower=lower, upper=upper, adjusted=None))


def _as_ours(findings: Findings) -> Findings:
    given_ml = {part: agreement.volume_ml[-1] for part, agreement in findings.agreements.items()}
    own_ml = given_ml | findings.own_volumes_ml
    values = values_at(findings, {part: np.array([own_ml[part] - given_ml[part]]) for part in given_ml})
    return replace(
        findings,
        values={key: np.r_[values[key], drawn[1:]] for key, drawn in findings.values.items()},
        agreements={
            part: replace(agreement, volume_ml=np.r_[agreement.volume_ml[:-1], own_ml[part]])
            for part, agreement in findings.agreements.items()
        },
    )
