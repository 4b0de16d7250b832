"""Our best bounds for each true value: a confidence interval, or else an estimated range that is wider."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from SegmentationUncertaintyLib.calibration.calibration import Calibration, Origin
from SegmentationUncertaintyLib.calibration.conformal import patients_needed
from SegmentationUncertaintyLib.calibration.difficulty import difficulty, propagated, values_at
from SegmentationUncertaintyLib.calibration.unknowns import Unknown, unknowns
from SegmentationUncertaintyLib.measures.findings import Findings
from SegmentationUncertaintyLib.quantities import VOLUME, Key, Measured
from SegmentationUncertaintyLib.results.summary import Measurement

# How far a careful reader's contour lies off all round, as a standard deviation: about the spread that is
# seen between core laboratories. Where voxels are much finer, so is the anatomy.
READER_OFFSET_MM = 0.75
MOST_READER_OFFSET_VOXELS = 1.2


@dataclass(frozen=True, eq=False)
class Bounded:
    """`start` is the calibration that the bounds start from, and `reasons` why it cannot vouch for them."""

    measurement: Measurement
    start: Calibration | None
    reasons: list[str]


def bounded(
    findings: Findings, calibrations: Sequence[Calibration], level: float, range_factor: float = 1.0
) -> Iterator[Bounded]:
    """Bound each quantity by the first of `calibrations` that has it.

    `range_factor` scales what the samples and a reader's error allow, where others drew the contours.
    """
    study, features = findings.study, difficulty(findings)
    readers, unseen = _reader_errors(findings, level), _unseen_changes(findings)
    for key, values in findings.values.items():
        quantity, value = study.quantity(key), float(values[0])
        spread = np.quantile(values[1:], [(1 - level) / 2, (1 + level) / 2])
        knowing = [calibration for calibration in calibrations if str(key) in calibration.errors]
        start = knowing[0] if knowing else None
        estimates, causes = _from_calibration(findings, key, features[key], start, level)
        errors = [estimate - value for estimate in estimates]
        if causes and start and start.origin == Origin.SITE:
            # A site's calibration that does not apply must not undercut the one that is used without it.
            usual = next((other for other in knowing if other.origin != Origin.SITE), None)
            errors += [
                estimate - value
                for estimate in _from_calibration(findings, key, features[key], usual, level)[0]
            ]
        if causes:
            errors += [*(spread - value)]
        if any(cause.other_contours for cause in causes):
            below, above = range_factor * np.hypot(
                readers[key], [max(value - spread[0], 0), max(spread[1] - value, 0)]
            )
            # A contour that lies inside by as much loses less than one outside gains, and never all.
            shrinks = isinstance(quantity, Measured) and value > 0
            errors += [-below * value / (value + below) if shrinks else -below, above]
        if findings.has_failed and start and start.size_limits_ml:
            # The contours may then be anywhere, and only the sizes that the organ can have bound the truth.
            largest_ml = {part: start.size_limits_ml.get(part[0], (0, 0))[1] for part in findings.agreements}
            errors += [sign * propagated(findings, largest_ml)[key] for sign in (-1, 1)]
        reasons = [cause.reason for cause in causes]
        if unseen[key].any() or any(flag.volume_factors for flag in findings.flags):
            reasons.append("the image may not show a structure whole or at its true size, as the flags say")
        adjusted = None
        if start and start.removes_offset and not reasons:
            lower, adjusted, upper = np.clip(estimates, *quantity.limits).tolist()
        else:
            bounds = value + np.array([min(0, *errors), max(0, *errors)]) + unseen[key]
            lower, upper = np.clip(bounds, *quantity.limits).tolist()
            lower, upper = min(lower, value), max(upper, value)
        measurement = Measurement(
            *key,
            unit=quantity.unit,
            value=value,
            lower=lower,
            upper=upper,
            level=level,
            calibrated=not reasons,
            adjusted=adjusted,
            within_scan=any(flag.within_scan and flag.structure == key.structure for flag in findings.flags),
            sample_lower=float(spread[0]),
            sample_upper=float(spread[1]),
        )
        yield Bounded(measurement, start, reasons)


def _from_calibration(
    findings: Findings, key: Key, features: dict[str, float], calibration: Calibration | None, level: float
) -> tuple[list[float], list[Unknown]]:
    """Return the calibration's `ErrorModel.estimates`, widened for each cause that it does not know."""
    if calibration is None:
        return [], [Unknown("no calibration covers this structure and method", 1, other_contours=True)]
    model, causes = calibration.errors[str(key)], list(unknowns(findings, calibration))
    if len(model.scores) < (needed := patients_needed(level)):
        reason = f"a level of {100 * level:g}% needs a calibration on {needed} patients or more"
        causes.append(Unknown(reason, 1, other_contours=True))
    widening = math.prod(cause.widening for cause in causes)
    return model.estimates(float(findings.values[key][0]), features, level, widening), causes


def reader_offset_mm(finest_spacing_mm: float) -> float:
    """Return the standard deviation by which a reader's contour lies off all round."""
    return min(READER_OFFSET_MM, MOST_READER_OFFSET_VOXELS * float(finest_spacing_mm))


def _reader_errors(findings: Findings, level: float) -> dict[Key, float]:
    offset_mm = reader_offset_mm(findings.finest_spacing_mm) * NormalDist().inv_cdf((1 + level) / 2)
    return propagated(findings, {part: area * offset_mm / 1000 for part, area in findings.areas_mm2.items()})


def _unseen_changes(findings: Findings) -> dict[Key, np.ndarray]:
    """Return how far down and up each quantity would go, with what the image hides or scales wrongly."""
    parts = list(findings.agreements)
    unseen = [beyond for flag in findings.flags for beyond in flag.unseen]
    unseen_ml = [
        sum(beyond.volume_ml for beyond in unseen if (beyond.structure, beyond.phase) == part)
        for part in parts
    ]
    factors = [factor for flag in findings.flags for factor in flag.volume_factors or ()]
    volumes_ml = [findings.values[Key(*part, VOLUME.name)][0] for part in parts]
    # What a later phase lacks, such as the end of a stack, an earlier one lacks too.
    together = [
        [name == other and row <= column for column, (other, _) in enumerate(parts)]
        for row, (name, _) in enumerate(parts)
    ]
    # The first column changes nothing. Then each structure grows, phase by phase, and then all are scaled.
    additions_ml = np.c_[
        np.zeros(len(parts)),
        max([1, *factors]) * np.array(unseen_ml)[:, None] * together,
        np.outer(volumes_ml, np.subtract(factors, 1)),
    ]
    grown = values_at(findings, dict(zip(findings.agreements, additions_ml, strict=True)))
    # Of the columns of one cause, which are one structure or the scale, only the most extreme counts.
    causes = np.array([*(name for name, _ in parts), *[""] * len(factors)])
    extremes = {}
    for key, values in grown.items():
        changes = values[1:] - values[0]
        by_cause = [changes[causes == cause] for cause in set(causes[changes != 0])]
        extremes[key] = sum(
            (np.array([own.min(initial=0), own.max(initial=0)]) for own in by_cause), np.zeros(2)
        )
    return extremes
