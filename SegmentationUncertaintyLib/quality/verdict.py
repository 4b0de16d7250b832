"""One verdict from the risk and the flags."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.catalogue import Part
from SegmentationUncertaintyLib.flags import Flag, Severity
from SegmentationUncertaintyLib.measures.findings import Findings
from SegmentationUncertaintyLib.quality.risk import QualityEstimate
from SegmentationUncertaintyLib.results.prediction import Prediction
from SegmentationUncertaintyLib.results.summary import Verdict
from SegmentationUncertaintyLib.results.wording import LOOK_FIRST, first_to_look_at, part_label
from SegmentationUncertaintyLib.samples import Samples
from SegmentationUncertaintyLib.study import Study

REVIEW_RISK = 0.2
FAIL_RISK = 0.9
DOUBTFUL_SLICE_RISK = 0.5
MOST_SLICE_FLAGS = 3
NEGLIGIBLE_SHARE = 0.003
# What the worst flag alone makes of the priority, so that flagged studies rise in a worklist.
FLAG_RISK = {Severity.NOTE: 0.0, Severity.REVIEW: REVIEW_RISK, Severity.FAIL: FAIL_RISK}
QUALITY_WORDS = {
    "noise": "noisier",
    "blur": "more blurred",
    "ghosting": "more ghosted",
    "voxel size": "more coarsely sampled",
}


def verdict_of(segmentation_risk: float, flags: Sequence[Flag]) -> tuple[Verdict, float]:
    """Return the verdict, and the priority that orders a worklist."""
    flag_risk = max((FLAG_RISK[flag.severity] for flag in flags), default=0.0)
    priority = flag_risk + (1 - flag_risk) * segmentation_risk
    if flag_risk >= FAIL_RISK or segmentation_risk >= FAIL_RISK:
        return Verdict.FAIL, priority
    return Verdict.REVIEW if priority >= REVIEW_RISK else Verdict.PASS, priority


def unusual_image_flags(exceeded: Sequence[str]) -> Iterator[Flag]:
    """Word the measures, named "<input>/<measure>", that lie beyond the calibration's limits."""
    for measure, words in QUALITY_WORDS.items():
        if images := [name.split("/")[0] for name in exceeded if name.endswith(f"/{measure}")]:
            *others, last = images
            subject = f"{', '.join(others)} and {last} images are" if others else f"{last} image is"
            yield Flag(
                f"unusual_{measure.replace(' ', '_')}",
                f"The {subject} {words} than any that the method was calibrated on, so errors may be larger "
                "than the samples show. Check the contours throughout.",
            )


def part_verdict(part: Part, risk: float, flags: Sequence[Flag]) -> Verdict:
    """Judge one structure by its own risk, the flags that name it or none, and any that fails the input."""
    own = [
        flag
        for flag in flags
        if flag.structure in (None, part[0])
        or flag.severity == Severity.FAIL
        or any(beyond.structure == part[0] for beyond in flag.unseen)
    ]
    return verdict_of(risk, own)[0]


def overall_verdict(risk: float, flags: Sequence[Flag], parts: Sequence[Verdict]) -> tuple[Verdict, float]:
    """One structure does not fail the others, and one that fails does not pass with them."""
    verdict, priority = verdict_of(risk, flags)
    if len({judged == Verdict.FAIL for judged in (verdict, *parts)}) > 1:
        return Verdict.REVIEW, max(priority, REVIEW_RISK)
    return verdict, priority


def structure_flags(study: Study, risks: Mapping[Part, float], verdict: Verdict) -> Iterator[Flag]:
    """Name each structure whose own risk is worse than the study's verdict says."""
    for (name, phase), risk in risks.items():
        if risk >= FAIL_RISK and verdict != Verdict.FAIL:
            advice, severity = "Correct it, or use only the other structures.", Severity.REVIEW
        elif risk >= REVIEW_RISK and verdict == Verdict.PASS:
            advice, severity = "Check it before you use its own numbers.", Severity.NOTE
        else:
            continue
        message = (
            f"{part_label(study.terms(name).label, phase)}: the samples disagree, and its Dice may be "
            f"below {study.poor_dice}. {advice}"
        )
        yield Flag("poor_structure", message, severity, name, phase)


def risk_flags(findings: Findings, risk: float, verdict: Verdict) -> Iterator[Flag]:
    study, other = findings.study, " with the given segmentation" * bool(findings.own_volumes_ml)
    if risk >= REVIEW_RISK:
        yield Flag(
            "poor_segmentation_risk",
            f"The samples disagree{other}. There is a {risk:.0%} chance that the segmentation's Dice is "
            f"below {study.poor_dice}. Review the contours before using the numbers.",
            Severity.FAIL if risk >= FAIL_RISK and verdict == Verdict.FAIL else Severity.REVIEW,
        )


def slice_flags(
    prediction: Prediction,
    findings: Findings,
    estimates: Mapping[Part, QualityEstimate],
    graver: Sequence[Flag],
) -> Iterator[Flag]:
    """Point to the doubtful slices with the most volume at stake, one per structure and phase.

    A slice that a question asks about needs no further word.
    """
    worst = []
    asked = {(question.phase, question.slice - 1) for question in findings.questions}
    for part, agreement in findings.agreements.items():
        poor = estimates[part].poor[:-1]
        at_stake_ml = agreement.pairwise_ml[:-1] * (poor >= DOUBTFUL_SLICE_RISK)
        at_stake_ml[[(part[1], index) in asked for index in agreement.indices.tolist()]] = 0
        if at_stake_ml.max(initial=0) > NEGLIGIBLE_SHARE * agreement.volume_ml[-1]:
            row = at_stake_ml.argmax()
            worst.append((at_stake_ml[row], part, int(agreement.indices[row])))
    labels = {structure.name: structure.label for structure in prediction.structures}
    worst.sort(key=lambda entry: -entry[0])
    for rank, (at_stake, (name, phase), index) in enumerate(worst[:MOST_SLICE_FLAGS]):
        yield Flag(
            "doubtful_slice",
            f"{part_label(labels[name], phase)}, slice {index + 1}: the samples differ by {at_stake:.2g} mL "
            f"here.{'' if rank or first_to_look_at(graver) else ' ' + LOOK_FIRST}",
            Severity.NOTE,
            name,
            phase,
            slice_position(prediction.phases[phase], name, prediction.slice_axis, index),
        )


def slice_position(samples: Samples, name: str, slice_axis: int, index: int) -> tuple[float, ...]:
    """Return a point in slice `index` at the middle of the structure, in LPS."""
    part = samples.structures[name]
    weights = part.probability + part.estimate + np.float32(1e-9)
    within = int(np.clip(index - part.box[slice_axis].start, 0, weights.shape[slice_axis] - 1))
    centre = np.insert(ndimage.center_of_mass(weights.take(within, slice_axis)), slice_axis, 0)
    centre += [side.start for side in part.box]
    centre[slice_axis] = index
    return tuple(samples.grid.to_lps_mm(centre).tolist())
