"""Signs of how large a quantity's error may be, each in the quantity's own unit."""

from collections.abc import Mapping

import numpy as np

from SegmentationUncertaintyLib.measures.findings import Findings, Part
from SegmentationUncertaintyLib.measures.quantities import Key, derived

NUDGE_ML = 1e-3


def difficulty(findings: Findings) -> dict[Key, dict[str, float]]:
    """Return each quantity's signs: where two members' samples differ, and how large the surface is."""
    parts = findings.agreements.items()
    disputed = carried(findings, {part: one.pairwise_ml[-1] for part, one in parts})
    boundary = carried(findings, {part: one.volume_ml[-1] ** (2 / 3) for part, one in parts})
    return {key: {"constant": 1.0, "disputed": disputed[key], "boundary": boundary[key]} for key in disputed}


def carried(findings: Findings, doubts_ml: Mapping[Part, float]) -> dict[Key, float]:
    """Carry a doubt about each volume into every quantity, through the quantity's derivatives."""
    nudges_ml = NUDGE_ML * np.eye(len(doubts_ml), len(doubts_ml) + 1, 1)
    # One more millilitre keeps the derivatives of an empty ventricle's ejection fraction finite.
    nudged = derived(
        {
            part: findings.agreements[part].volume_ml[-1] + 1 + row
            for part, row in zip(doubts_ml, nudges_ml, strict=True)
        }
    )
    return {
        key: float(np.linalg.norm((values[1:] - values[0]) / NUDGE_ML * list(doubts_ml.values())))
        for key, values in nudged.items()
    }
