"""Each quantity's bounds: a confidence interval where a calibration holds, and otherwise a sample range."""

import numpy as np

from SegmentationUncertaintyLib.calibration.calibration import Calibration
from SegmentationUncertaintyLib.calibration.difficulty import difficulty
from SegmentationUncertaintyLib.measures.findings import Findings
from SegmentationUncertaintyLib.measures.quantities import BOUNDS, UNITS, Key
from SegmentationUncertaintyLib.results.summary import Measurement


def measurements(findings: Findings, level: float, calibration: Calibration | None) -> dict[Key, Measurement]:
    """Bound every quantity, by `calibration` if one is given and knows it."""
    signs = difficulty(findings) if calibration else {}
    bounded = {}
    for key, quantity in findings.quantities.items():
        model = calibration.errors.get(str(key)) if calibration else None
        if model:
            bounds = quantity.value + np.array(model.error_bounds(signs[key], level))
        else:
            bounds = np.quantile(quantity.draws, [(1 - level) / 2, (1 + level) / 2])
        lower, upper = np.clip(bounds, *BOUNDS[key.quantity]).tolist()
        bounded[key] = Measurement(
            *key,
            unit=UNITS[key.quantity],
            value=quantity.value,
            lower=min(lower, quantity.value),
            upper=max(upper, quantity.value),
            level=level,
            calibrated=model is not None,
        )
    return bounded
