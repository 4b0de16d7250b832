"""Structures that end with the image as a rule, as in a stack of thick slices that was planned on them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from SegmentationUncertaintyLib.assess.measures.findings import Findings
from SegmentationUncertaintyLib.core.flags import Severity

USUAL_SHARE = 0.25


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
