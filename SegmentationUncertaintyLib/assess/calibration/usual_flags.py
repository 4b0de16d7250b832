"""What is flagged in so many of a site's patients that it is usual there.

A structure may end with the image as a rule, as in a stack that was planned on it, or have a side that no
scan shows, as the hippocampus has.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from SegmentationUncertaintyLib.assess.measures.findings import Findings
from SegmentationUncertaintyLib.core.flags import Flag, Severity

USUAL_SHARE = 0.25
USUAL_PATCH_FACTOR = 2.0


def usually_cut(cases: Sequence[Findings]) -> list[str]:
    counts = Counter(
        name for case in cases for name in {flag.structure for flag in case.flags if flag.at_edge}
    )
    return sorted(name for name, count in counts.items() if name and count >= USUAL_SHARE * len(cases))


def without_usual_cuts(findings: Findings, usual: Sequence[str]) -> Findings:
    """A site's readers saw no further either, so its calibration holds for what the image shows."""
    flags = [
        replace(
            flag,
            message=f"{findings.study.terms(flag.structure).label} reaches the edge of the image, as in many "
            "of the calibration's patients. Its volume and bounds are for the part that the image shows.",
            severity=Severity.NOTE,
            unseen=(),
            within_scan=True,
        )
        if flag.at_edge and flag.structure and flag.structure in usual
        else flag
        for flag in findings.flags
    ]
    return replace(findings, flags=flags)


def usual_patches(cases: Sequence[Sequence[Flag]], often: float = USUAL_SHARE) -> dict[str, float]:
    """Return, for the structures that so `often` have a patch in uniform tissue, the largest usual one."""
    shares = [{flag.structure: flag.patch_share for flag in flags if flag.patch_share} for flags in cases]
    return {
        str(name): USUAL_PATCH_FACTOR * usual
        for name in sorted({name for own in shares for name in own}, key=str)
        if (usual := float(np.quantile([own.get(name, 0) for own in shares], 1 - often, method="lower")))
    }


def without_usual_patches(flags: Sequence[Flag], usual: Mapping[str, float]) -> list[Flag]:
    return [flag for flag in flags if not 0 < flag.patch_share <= usual.get(str(flag.structure), 0)]
