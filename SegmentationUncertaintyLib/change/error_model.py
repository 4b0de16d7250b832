"""How the errors of two scans combine into the error of their difference.

Each true value lies about its measured one as its own two bounds say. Part of that error repeats at the next
scan and cancels, and each scan adds an error of its own. None of this is calibrated on real follow-up.
"""

import math
from functools import cache
from statistics import NormalDist

import numpy as np

from SegmentationUncertaintyLib.results.summary import Measurement

RESCAN_VOLUME_SPREAD = 0.04
DRAWS = 50_000
# A volume that may be zero could have grown without limit. These keep such a ratio finite.
LEAST_ML = 1e-4
LEAST_SHARE = 0.02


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
