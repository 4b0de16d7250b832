"""Signs of how large a quantity's error may be, each in the quantity's own unit."""

import numpy as np

from SegmentationUncertaintyLib.measures.agreement import Agreement, pairs_of
from SegmentationUncertaintyLib.measures.findings import Findings
from SegmentationUncertaintyLib.measures.quantities import Key, derived

SIGNS = ("constant", "spread", "disputed", "boundary", "end_slice")
NUDGE_ML = 1e-3


def difficulty(findings: Findings) -> dict[Key, dict[str, float]]:
    """Return each quantity's signs by name.

    `spread` is the mean difference between the values of two members' samples. The others are volumes,
    carried into derived quantities through their derivatives: `disputed` is where two members differ,
    `boundary` grows as the surface does, and `end_slice` is the larger of the first and last slices.
    """
    parts = list(findings.agreements)
    signs_ml = np.array([_signs_ml(findings.agreements[part]) for part in parts])
    nudges_ml = NUDGE_ML * np.eye(len(parts), len(parts) + 1, 1)
    nudged = derived(
        {
            part: findings.agreements[part].volume_ml[-1] + 1 + row
            for part, row in zip(parts, nudges_ml, strict=True)
        }
    )
    signs = {}
    for key, quantity in findings.quantities.items():
        slopes = (nudged[key][1:] - nudged[key][0]) / NUDGE_ML
        differences = np.abs(quantity.draws[:, None] - quantity.draws)
        spread = differences[pairs_of(findings.members, len(differences))].mean()
        carried = np.linalg.norm(slopes[:, None] * signs_ml, axis=0)
        signs[key] = dict(zip(SIGNS, [1.0, float(spread), *carried.tolist()], strict=True))
    return signs


def _signs_ml(agreement: Agreement) -> tuple[float, float, float]:
    slices_ml = agreement.volume_ml[:-1][agreement.volume_ml[:-1] > 0]
    end_slice_ml = max(slices_ml[0], slices_ml[-1]) if len(slices_ml) else 0.0
    return agreement.pairwise_ml[-1], agreement.volume_ml[-1] ** (2 / 3), end_slice_ml
