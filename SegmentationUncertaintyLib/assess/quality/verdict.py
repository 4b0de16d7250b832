"""One verdict: each structure's own from its risk and its flags, and the result's from theirs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from SegmentationUncertaintyLib.assess.measures.findings import Findings
from SegmentationUncertaintyLib.core.catalogue import Part, part_label
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.results.summary import Verdict

FAIL_RISK = 0.9
VERDICT_OF = {Severity.NOTE: Verdict.PASS, Severity.REVIEW: Verdict.REVIEW, Severity.FAIL: Verdict.FAIL}
# Each verdict has a stretch of the priorities to itself, in which the risk orders a worklist.
PRIORITIES = {Verdict.PASS: (0.0, 0.2), Verdict.REVIEW: (0.2, 0.9), Verdict.FAIL: (0.9, 1.0)}
QUALITY_WORDS = {
    "noise": "noisier",
    "blur": "more blurred",
    "ghosting": "more ghosted",
    "voxel size": "more coarsely sampled",
    "skull": "less processed",
}


def verdict_of(flags: Iterable[Flag]) -> Verdict:
    return Verdict.worst(VERDICT_OF[flag.severity] for flag in flags)


def part_verdict(study: Study, part: Part, risk: float, flags: Sequence[Flag]) -> Verdict:
    """Judge one structure by its own risk, the flags that name it or none, and any that fails the input."""
    flagged = verdict_of(
        flag
        for flag in flags
        if flag.structure in (None, part[0])
        or flag.severity == Severity.FAIL
        or any(beyond.structure == part[0] for beyond in flag.unseen)
    )
    own = Verdict.FAIL if risk >= FAIL_RISK else Verdict.REVIEW if risk >= study.review_risk else Verdict.PASS
    return Verdict.worst([flagged, own])


def overall_verdict(verdicts: Mapping[Part, Verdict], substantial: Sequence[Part]) -> Verdict:
    """A result passes only if every structure does, and fails only if nothing of any size can be used."""
    if all(verdicts[part] == Verdict.FAIL for part in substantial):
        return Verdict.FAIL
    return Verdict.PASS if set(verdicts.values()) == {Verdict.PASS} else Verdict.REVIEW


def priority_of(verdict: Verdict, risk: float) -> float:
    least, most = PRIORITIES[verdict]
    return least + (most - least) * risk


def risk_flags(findings: Findings, risks: Mapping[Part, float], verdict: Verdict) -> Iterator[Flag]:
    """Name each structure that its risk keeps from passing, or say so once if that is all of several."""
    study = findings.study
    poor = [part for part, risk in risks.items() if risk >= study.review_risk]
    if set(poor) >= set(findings.substantial):
        least, each = min(risks[part] for part in poor), " or more for each structure" * (len(poor) > 1)
        yield Flag(
            "poor_segmentation_risk",
            f"The chance that the contours are poor is {least:.0%}{each}. "
            "Review them before using the numbers.",
            Severity.FAIL if least >= FAIL_RISK and verdict == Verdict.FAIL else Severity.REVIEW,
        )
        return
    for name, phase in poor:
        risk = risks[name, phase]
        advice = "Correct it, or use only the other structures." if risk >= FAIL_RISK else "Check them."
        message = (
            f"{part_label(study.terms(name).label, phase)}: the chance that its contours are poor is "
            f"{risk:.0%}. {advice}"
        )
        yield Flag("poor_structure", message, Severity.REVIEW, name, phase)


def unusual_image_flags(exceeded: Sequence[str]) -> Iterator[Flag]:
    """Word the measures, named "<input>/<measure>", that lie beyond the calibration's limits."""
    for measure, words in QUALITY_WORDS.items():
        if images := [name.split("/")[0] for name in exceeded if name.endswith(f"/{measure}")]:
            *others, last = images
            subject = f"{', '.join(others)} and {last} images are" if others else f"{last} image is"
            yield Flag(
                f"unusual_{measure.replace(' ', '_')}",
                f"The {subject} {words} than any that the method was calibrated on, so errors may be larger "
                "than they seem. Check the contours throughout.",
            )
