"""How the errors of two scans combine into the error of their difference.

Where sample n of both scans is the same network with the same weights, the change is measured on each such
pair, and what a network gets wrong both times cancels. Otherwise each true value lies about its measured one
as its own two bounds say, and part of that error is taken to repeat. Neither is calibrated on real follow-up.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from SegmentationUncertaintyLib.calibration.bounds import reader_offset_mm
from SegmentationUncertaintyLib.declarations import PairedError
from SegmentationUncertaintyLib.images.grid import Grid
from SegmentationUncertaintyLib.lesions.listing import ml_per_mm
from SegmentationUncertaintyLib.quantities import VOLUME
from SegmentationUncertaintyLib.results.lesions import Bounds
from SegmentationUncertaintyLib.results.summary import Measurement
from SegmentationUncertaintyLib.samples import StructureSamples

RESCAN_VOLUME_SPREAD = 0.04
DRAWS = 50_000
# A volume that may be zero could have grown without limit. These keep such a ratio finite.
LEAST_ML = 1e-4
LEAST_SHARE = 0.02
TAIL_DEGREES = 5
# Simulated scans share their anatomy, contrast timing and artefacts. A real pair's ratio varies by this much
# more. It is a cautious choice, not a fit, and so is the factor for scans after surgery.
REAL_RESCAN_SPREAD, AFTER_SURGERY = 0.07, 2.0
# Keeps the logarithm finite where a sample is empty.
EMPTY_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class SharedError:
    """Of two scans: the `correlation` of their errors, and if their samples pair, what then remains."""

    correlation: float
    paired: PairedError | None = None
    post_operative: bool = False
    members: np.ndarray | None = None


class Size(NamedTuple):
    """`values` of the estimate and then of each sample. It gains `per_mm` as its outline moves out."""

    values: np.ndarray
    per_mm: float
    reader_offset_mm: float


class Contrast(NamedTuple):
    """Draws of the ratio of a later volume to an earlier one, and the chance that each is measurable."""

    ratios: np.ndarray
    measurable_before: float
    measurable_now: float


def volume_of(part: StructureSamples, grid: Grid) -> Size:
    offset_mm = reader_offset_mm(grid.spacing_mm.min())
    return Size(np.array(VOLUME.values(part, grid)), ml_per_mm(part.estimate, grid), offset_mm)


def total(sizes: Sequence[Size]) -> Size:
    if not sizes:
        return Size(np.zeros(2), 0, 0)
    return Size(
        np.sum([size.values for size in sizes], axis=0),
        sum(size.per_mm for size in sizes),
        sizes[0].reader_offset_mm,
    )


def paired_contrast(earlier: Size, later: Size, error: SharedError, least_ml: float) -> Contrast:
    before, now = (
        float(np.mean(size.values[1:] >= least_ml)) if size.values[0] else 0.0 for size in (earlier, later)
    )
    return Contrast(ratios_of(earlier, later, error=error), before, now)


def bounded_contrast(earlier: Measurement, later: Measurement, repeated: float, least_ml: float) -> Contrast:
    before, now = (chance_of_reaching(volume, least_ml) for volume in (earlier, later))
    return Contrast(volume_ratios(earlier, later, repeated), before, now)


def ratios_of(earlier: Size, later: Size, *, error: SharedError) -> np.ndarray:
    """Draw the true ratio of two sizes."""
    if not (earlier.values[0] and later.values[0]):
        first, second = (np.resize(size.values[1:], DRAWS) + LEAST_ML for size in (earlier, later))
        return np.asarray(second / first)
    readers = [size.reader_offset_mm * size.per_mm / size.values[0] for size in (earlier, later)]
    if error.paired:
        # A reader's habit is the same at both visits, but weighs more on the smaller or thinner lesion.
        variance = (
            paired_sd(error.paired, earlier, later, error.members) ** 2 + (readers[1] - readers[0]) ** 2
        )
    else:
        first, second = np.hypot(readers, [_logs(earlier).std(), _logs(later).std()])
        variance = first**2 + second**2 - 2 * error.correlation * first * second
    variance += (REAL_RESCAN_SPREAD * (AFTER_SURGERY if error.post_operative else 1)) ** 2
    errors = _tailed() if error.paired else _errors(0)[0, 0]
    return np.asarray(
        later.values[0] / earlier.values[0] * np.exp(np.clip(math.sqrt(variance) * errors, -20, 20))
    )


def paired_sd(fitted: PairedError, earlier: Size, later: Size, members: np.ndarray | None) -> float:
    """Return the scale of the error in the logarithm of the ratio, as simulated later scans show it."""
    count = min(len(earlier.values), len(later.values)) - 1
    changes = _logs(later)[:count] - _logs(earlier)[:count]
    groups = np.unique(np.zeros(count) if members is None else members[:count], return_inverse=True)[1]
    means = np.bincount(groups, changes) / np.bincount(groups)
    # The spread within members tells the error best, and does not depend on how many members there are.
    within = math.sqrt(np.square(changes - means[groups]).sum() / max(count - len(means), 1))
    offsets = (fitted.offset_mm * size.per_mm / size.values[0] for size in (earlier, later))
    return math.hypot(max(fitted.spread_factor * within, changes.std(ddof=1)), *offsets)


def percent_range(ratio: float, ratios: np.ndarray, level: float) -> Bounds:
    lower, upper = np.quantile(ratios, [(1 - level) / 2, (1 + level) / 2])
    value, lower, upper = (float(100 * each - 100) for each in (ratio, min(lower, ratio), max(upper, ratio)))
    return Bounds(value, lower, upper)


def _logs(size: Size) -> np.ndarray:
    return np.asarray(np.log(size.values[1:] / size.values[0] + EMPTY_SHARE))


@cache
def _tailed() -> np.ndarray:
    return np.random.default_rng(0).standard_t(TAIL_DEGREES, DRAWS)


def volume_ratios(earlier: Measurement, later: Measurement, repeated: float) -> np.ndarray:
    """Draw the true ratio of two volumes whose errors have the correlation `repeated`."""
    # What was not found in one scan says nothing of the error in the other.
    first, second = _errors(repeated if earlier.value and later.value else 0)
    return _true_ml(later, *second) / _true_ml(earlier, *first)


def differences_of(earlier: Measurement, later: Measurement, repeated: float, rescan_sd: float) -> np.ndarray:
    """Draw the true change in a derived quantity, in its own unit."""
    first, second = (
        _true_values(measurement, error) + rescan_sd * rescan
        for measurement, (error, rescan) in zip((earlier, later), _errors(repeated), strict=True)
    )
    return second - first


def chance_of_reaching(volume: Measurement, least_ml: float) -> float:
    """Return the probability that a structure that was found is truly this large."""
    return float(np.mean(_true_ml(volume, *_errors(0)[0]) >= least_ml)) if volume.value else 0.0


@cache
def _errors(repeated: float) -> np.ndarray:
    """Return standard normal draws of shape (scan, the method's error or the scan's own, `DRAWS`)."""
    draws = np.random.default_rng(0).standard_normal((2, 2, DRAWS))
    draws[1, 0] = repeated * draws[0, 0] + math.sqrt(1 - repeated**2) * draws[1, 0]
    return draws


def _true_values(measurement: Measurement, errors: np.ndarray) -> np.ndarray:
    """Stretch each side of the errors, so that the bounds hold their share of the draws."""
    margins = np.where(errors < 0, measurement.best - measurement.lower, measurement.upper - measurement.best)
    return measurement.best + margins * errors / NormalDist().inv_cdf((1 + measurement.level) / 2)


def _true_ml(volume: Measurement, errors: np.ndarray, rescan: np.ndarray) -> np.ndarray:
    least_ml = max(LEAST_SHARE * volume.value, LEAST_ML)
    return np.maximum(_true_values(volume, errors), least_ml) * np.exp(RESCAN_VOLUME_SPREAD * rescan)
