"""Draws of what a scan hides or scales wrongly, of which no sample can tell."""

from collections.abc import Mapping

import numpy as np

from SegmentationUncertaintyLib.catalogue import Part
from SegmentationUncertaintyLib.measures.findings import Findings


def with_hidden(
    findings: Findings, seen_ml: Mapping[Part, np.ndarray], largest_ml: Mapping[str, float]
) -> dict[Part, np.ndarray]:
    """Turn draws of what the image shows into draws of the whole. `largest_ml` is what an organ can reach."""
    random, count = np.random.default_rng(1), len(next(iter(seen_ml.values())))
    scale, whole_ml = scale_factors(findings, count), {}
    shares: dict[str, np.ndarray] = {}
    for part, volumes_ml in seen_ml.items():
        name = part[0]
        if name in shares:
            # A ventricle shortens, so a later phase lacks either what the earlier one does, or nothing.
            shares[name] = shares[name] * random.integers(2, size=count)
        else:
            # Half of the draws lack nothing, and a sixth all that the flags allow for.
            shares[name] = random.standard_normal(count).clip(0, 1)
        whole_ml[part] = scale * (volumes_ml + shares[name] * unseen_ml(findings, part))
        if findings.has_failed and name in largest_ml:
            # The contours may be anywhere, and only the sizes that the organ can have bound the truth.
            anywhere_ml = random.uniform(0, largest_ml[name], count)
            whole_ml[part] = np.where(random.integers(2, size=count), anywhere_ml, whole_ml[part])
    return whole_ml


def unseen_ml(findings: Findings, part: Part) -> float:
    unseen = (beyond for flag in findings.flags for beyond in flag.unseen)
    return sum(beyond.volume_ml for beyond in unseen if (beyond.structure, beyond.phase) == part)


def scale_factors(findings: Findings, count: int) -> np.ndarray:
    """Draw the factor on all volumes of a scan whose voxel size is in doubt."""
    factors = [1, *(factor for flag in findings.flags for factor in flag.volume_factors or ())]
    sides = np.random.default_rng(2).standard_normal(count)
    return np.interp(sides, [-1, 0, 1], [min(factors), 1, max(factors)])
