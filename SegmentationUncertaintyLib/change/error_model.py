"""How the errors of two scans combine into the error of their difference.

The logarithm of a volume errs normally, with a spread read from its bounds. Part of that error repeats at the
next scan and cancels, and each scan adds an error of its own. None of this is calibrated on real follow-up.
"""

import math
from statistics import NormalDist

from SegmentationUncertaintyLib.results.summary import Measurement

RESCAN_VOLUME_SPREAD = 0.04
# Sample ranges are too narrow, above all because they miss a contour that is off all the way round.
CONTOUR_OFFSET_MM = 0.75
LEAST_ML = 1e-4
_NORMAL = NormalDist()


def quantile(level: float) -> float:
    """Return how many standard deviations to either side hold a share `level`."""
    return _NORMAL.inv_cdf((1 + level) / 2)


def volume_ratio(earlier: Measurement, later: Measurement, repeated: float) -> NormalDist:
    """Return the distribution of the logarithm of the true ratio of two volumes."""
    first, second = _log_volume(earlier), _log_volume(later)
    # What was not found in one scan says nothing of the error in the other.
    repeated = repeated if earlier.value and later.value else 0
    spread = _combined(first.stdev, second.stdev, repeated, RESCAN_VOLUME_SPREAD)
    return NormalDist(second.mean - first.mean, spread)


def difference(earlier: Measurement, later: Measurement, repeated: float, rescan_sd: float) -> NormalDist:
    """Return the distribution of the true change in a derived quantity, in its own unit."""
    first, second = (
        _widened(found, _half_width(found) / quantile(found.level), 2 * rescan_sd)
        for found in (earlier, later)
    )
    return NormalDist(later.value - earlier.value, _combined(first, second, repeated, rescan_sd))


def chance_of_reaching(volume: Measurement, least_ml: float) -> float:
    """Return the probability that a structure that was found is truly this large."""
    if not volume.value:
        return 0.0
    distribution = _log_volume(volume) + NormalDist(0, RESCAN_VOLUME_SPREAD)
    return 1 - distribution.cdf(math.log(least_ml)) if least_ml else 1.0


def _log_volume(volume: Measurement) -> NormalDist:
    # A volume of zero stands for the middle of what its bounds leave open.
    volume_ml = max(volume.value or _half_width(volume), LEAST_ML)
    # Exact for bounds from v/k to vk, and finite for bounds that reach zero.
    spread = math.asinh(_half_width(volume) / volume_ml) / quantile(volume.level)
    radius_mm = 10 * math.cbrt(3 * volume_ml / (4 * math.pi))
    offset_spread = 3 * math.log1p(CONTOUR_OFFSET_MM / radius_mm) if volume.value else 0
    return NormalDist(math.log(volume_ml), _widened(volume, spread, offset_spread))


def _half_width(measurement: Measurement) -> float:
    return (measurement.upper - measurement.lower) / 2


def _widened(measurement: Measurement, spread: float, unseen: float) -> float:
    return spread if measurement.calibrated else math.hypot(spread, unseen)


def _combined(first: float, second: float, repeated: float, rescan: float) -> float:
    return math.sqrt(first**2 + second**2 - 2 * repeated * first * second + 2 * rescan**2)
