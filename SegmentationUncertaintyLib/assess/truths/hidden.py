"""Draws of what a scan hides or scales wrongly, of which no sample can tell."""

from collections.abc import Mapping

import numpy as np

from SegmentationUncertaintyLib.assess.measures.findings import Findings
from SegmentationUncertaintyLib.assess.truths.basis import furthest
from SegmentationUncertaintyLib.core.catalogue import Part


def with_hidden(
    findings: Findings,
    seen_ml: Mapping[Part, np.ndarray],
    errors: Mapping[Part, np.ndarray],
    largest_ml: Mapping[str, float],
) -> dict[Part, np.ndarray]:
    """Turn draws of what the image shows, and their `errors` in spreads, into draws of the whole."""
    random, whole_ml = np.random.default_rng(1), {}
    shares: dict[str, np.ndarray] = {}
    scale = scale_factors(findings, next(iter(errors.values())))
    for part, volumes_ml in seen_ml.items():
        name, coins = part[0], random.integers(2, size=len(scale))
        # The draws that err low lack nothing, and those near the upper bound all that the flags allow for.
        # An organ shortens as it contracts, so a later phase lacks what the earlier one does, or nothing.
        shares[name] = shares[name] * coins if name in shares else np.clip(2 * errors[part], 0, 1)
        whole_ml[part] = scale * (volumes_ml + shares[name] * unseen_ml(findings, part))
        if findings.has_failed and name in largest_ml:
            # The contours may be anywhere, and only the sizes that the organ can have bound the truth.
            anywhere_ml = largest_ml[name] * np.clip(0.5 + errors[part], 0, 1)
            whole_ml[part] = furthest([anywhere_ml, whole_ml[part]], errors[part])
    return whole_ml


def unseen_ml(findings: Findings, part: Part) -> float:
    unseen = (beyond for flag in findings.flags for beyond in flag.unseen)
    return sum(beyond.volume_ml for beyond in unseen if (beyond.structure, beyond.phase) == part)


def scale_factors(findings: Findings, errors: np.ndarray) -> np.ndarray:
    """Draw the factor on all volumes of a scan whose voxel size is in doubt."""
    factors = [1, *(factor for flag in findings.flags for factor in flag.volume_factors or ())]
    return np.interp(errors, [-0.5, 0, 0.5], [min(factors), 1, max(factors)])
