"""Features that tell how large a quantity's error may be, each in the quantity's own unit."""

from collections.abc import Mapping

import numpy as np

from SegmentationUncertaintyLib.catalogue import Part
from SegmentationUncertaintyLib.measures.findings import Findings, with_derived
from SegmentationUncertaintyLib.quantities import VOLUME, Key, Measured

NUDGE_ML = 1e-3


def difficulty(findings: Findings) -> dict[Key, dict[str, float]]:
    """Return each quantity's features: where two members' samples differ, and how large the surface is."""
    parts = findings.agreements.items()
    disputed = propagated(findings, {part: agreement.pairwise_ml[-1] for part, agreement in parts})
    boundary = propagated(findings, {part: agreement.volume_ml[-1] ** (2 / 3) for part, agreement in parts})
    return {key: {"constant": 1.0, "disputed": disputed[key], "boundary": boundary[key]} for key in disputed}


def propagated(findings: Findings, doubts_ml: Mapping[Part, float]) -> dict[Key, float]:
    """Carry a doubt about each volume into every quantity, through the quantity's derivatives."""
    nudges_ml = NUDGE_ML * np.eye(len(doubts_ml), len(doubts_ml) + 1, 1)
    # One more millilitre keeps the derivatives of a ratio finite where a structure is empty.
    nudged = values_at(findings, dict(zip(doubts_ml, 1 + nudges_ml, strict=True)))
    return {
        key: float(np.linalg.norm((values[1:] - values[0]) / NUDGE_ML * list(doubts_ml.values())))
        for key, values in nudged.items()
    }


def values_at(findings: Findings, changes_ml: Mapping[Part, np.ndarray]) -> dict[Key, np.ndarray]:
    """Return every quantity as it would be if each part grew by these volumes and kept its shape."""
    study, measured = findings.study, {}
    for key, values in findings.values.items():
        if isinstance(quantity := study.quantity(key), Measured):
            before_ml = findings.values[key._replace(quantity=VOLUME.name)][0]
            after_ml = np.maximum(before_ml + changes_ml[key.structure, key.phase], 0)
            growth = (after_ml / (before_ml or np.inf)) ** (quantity.dimension / 3)
            measured[key] = after_ml if quantity is VOLUME else values[0] * growth
    return with_derived(study, measured)
