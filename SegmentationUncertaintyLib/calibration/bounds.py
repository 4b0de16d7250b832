"""Each quantity's bounds: a confidence interval where a calibration holds, and otherwise a sample range."""

import numpy as np

from SegmentationUncertaintyLib.calibration.calibration import Calibration
from SegmentationUncertaintyLib.calibration.difficulty import difficulty
from SegmentationUncertaintyLib.measures.findings import Findings
from SegmentationUncertaintyLib.quantities import Key
from SegmentationUncertaintyLib.results.summary import Measurement


def measurements(findings: Findings, level: float, calibration: Calibration | None) -> dict[Key, Measurement]:
    """Bound every quantity, by `calibration` if one is given and knows it."""
    features = difficulty(findings) if calibration else {}
    bounded = {}
    for key, values in findings.values.items():
        quantity, value = findings.study.quantity(key), float(values[0])
        model = calibration.errors.get(str(key)) if calibration else None
        if model:
            bounds = value + np.array(model.error_bounds(features[key], level))
        else:
            bounds = np.quantile(values[1:], [(1 - level) / 2, (1 + level) / 2])
        lower, upper = np.clip(bounds, *quantity.limits).tolist()
        bounded[key] = Measurement(
            *key,
            unit=quantity.unit,
            value=value,
            lower=min(lower, value),
            upper=max(upper, value),
            level=level,
            calibrated=model is not None,
        )
    return bounded
