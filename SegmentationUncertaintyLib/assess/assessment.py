"""Bounds, risk and verdict, from one pure function for an analysis, an update and an evaluation alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from SegmentationUncertaintyLib.assess.calibration.calibration import Calibration, Origin, nearest_first
from SegmentationUncertaintyLib.assess.calibration.reliability import Reliability
from SegmentationUncertaintyLib.assess.calibration.usual_flags import (
    without_usual_cuts,
    without_usual_patches,
)
from SegmentationUncertaintyLib.assess.measures.findings import Findings
from SegmentationUncertaintyLib.assess.quality.cutoffs import cutoff_flags, question_flags
from SegmentationUncertaintyLib.assess.quality.dice_maps import dice_map
from SegmentationUncertaintyLib.assess.quality.risk import (
    UNFITTED,
    QualityEstimate,
    RiskModel,
    no_better_than,
    part_risk,
)
from SegmentationUncertaintyLib.assess.quality.second_opinion import given_estimates
from SegmentationUncertaintyLib.assess.quality.slices import doubtful_row
from SegmentationUncertaintyLib.assess.quality.verdict import (
    overall_verdict,
    part_verdict,
    priority_of,
    risk_flags,
    unusual_image_flags,
)
from SegmentationUncertaintyLib.assess.truths.draws import Truths
from SegmentationUncertaintyLib.assess.truths.fallback import Fallback, shipped_fallback
from SegmentationUncertaintyLib.core.catalogue import Part
from SegmentationUncertaintyLib.core.flags import Flag, about_segmentation, worst_first
from SegmentationUncertaintyLib.core.quantities import Key
from SegmentationUncertaintyLib.io.results.summary import IntervalBasis, Measurement, PartQuality, Quality

PARTLY_HIDDEN = "the image may not show a structure whole or at its true size, as the flags say"


@dataclass(frozen=True, eq=False, kw_only=True)
class Assessment:
    """`reliability` has the curves of the structures whose bounds are calibrated."""

    truths: Truths
    measurements: dict[Key, Measurement]
    basis: IntervalBasis
    reliability: dict[str, Reliability]
    qc: Quality
    estimates: dict[Part, QualityEstimate]
    slices: list[PartQuality]


def truths_of(
    findings: Findings, calibrations: Sequence[Calibration], level: float, fallback: Fallback | None = None
) -> Truths:
    """Each quantity is drawn by the nearest of `calibrations` that has it."""
    if findings.method.reads_labels or findings.method.pools_masks:
        # How our networks err says nothing of another tool.
        calibrations = [known for known in calibrations if known.origin != Origin.SHIPPED]
    nearest = nearest_first(calibrations, findings.conditions, post_operative=findings.post_operative)
    if (
        nearest
        and nearest[0].origin != Origin.SHIPPED
        and findings.conditions.same_model(nearest[0].conditions)
    ):
        findings = without_usual_cuts(findings, nearest[0].usually_cut)
        findings = replace(findings, flags=without_usual_patches(findings.flags, nearest[0].usual_patches))
    return Truths(findings, nearest, level, fallback or shipped_fallback())


def assess(
    findings: Findings, calibrations: Sequence[Calibration], level: float, fallback: Fallback | None = None
) -> Assessment:
    truths = truths_of(findings, calibrations, level, fallback)
    findings = truths.findings
    reasons = {
        key: basis.reasons + [PARTLY_HIDDEN] * truths.quantities[key].partly_hidden
        for key, basis in truths.bases.items()
    }
    measured = {key: _measurement(key, truths, calibrated=not reasons[key]) for key in reasons}
    vouching = {
        key.structure: basis.calibration
        for key, basis in truths.bases.items()
        if basis.calibration and not reasons[key]
    }
    populations = dict.fromkeys(
        str(basis.population) for key, basis in truths.bases.items() if not reasons[key]
    )

    # With other settings the intervals are void, but the model's risks and its usual images still apply.
    related = [known for known in truths.calibrations if findings.conditions.same_model(known.conditions)]
    estimates = _estimates(findings, related)
    if findings.unedited:
        unedited = replace(findings, agreements=findings.agreements | findings.unedited)
        for part, earlier in _estimates(unedited, related).items():
            agreements = findings.agreements[part], unedited.agreements[part]
            estimates[part] = no_better_than(estimates[part], earlier, *agreements)
    return Assessment(
        truths=truths,
        measurements=measured,
        basis=IntervalBasis(
            ", and on ".join(populations) or None,
            "; ".join(dict.fromkeys(reason for own in reasons.values() for reason in own)) or None,
        ),
        reliability={
            name: known.reliability[name] for name, known in vouching.items() if name in known.reliability
        },
        qc=_quality(findings, estimates, measured, related),
        estimates=estimates,
        slices=list(_slice_qualities(findings, estimates)),
    )


def _measurement(key: Key, truths: Truths, *, calibrated: bool) -> Measurement:
    findings, truth, level = truths.findings, truths.quantities[key], truths.level
    quantity, (lower, upper) = findings.study.quantity(key), truth.bounds(level)
    least, most = np.quantile(findings.values[key][1:], [(1 - level) / 2, (1 + level) / 2]).tolist()
    cutoffs = quantity.cutoffs.values if quantity.cutoffs else ()
    return Measurement(
        *key,
        unit=quantity.unit,
        value=truth.value,
        lower=lower,
        upper=upper,
        level=level,
        calibrated=calibrated,
        sample_lower=least,
        sample_upper=most,
        adjusted=float(np.median(truth.draws)) if truth.is_adjusted else None,
        within_scan=any(flag.within_scan and flag.structure == key.structure for flag in findings.flags),
        below={f"{cutoff:g}": round(truth.chance_below(cutoff), 3) for cutoff in cutoffs} or None,
    )


def _estimates(findings: Findings, related: Sequence[Calibration]) -> dict[Part, QualityEstimate]:
    if findings.is_given:
        return given_estimates(findings)
    # A calibration on reported numbers has seen no contours.
    if findings.method.dice_map and not any(known.risk.wholes for known in related):
        return dice_map(findings.method.dice_map).estimates(findings)
    return reduce(RiskModel.completed, [known.risk for known in related], UNFITTED).estimates(findings)


def _quality(
    findings: Findings,
    estimates: Mapping[Part, QualityEstimate],
    measured: Mapping[Key, Measurement],
    related: Sequence[Calibration],
) -> Quality:
    study = findings.study
    flags = [
        *findings.flags,
        *question_flags(study, findings.questions, measured),
        *unusual_image_flags(related[0].exceeded(findings.image_quality) if related else []),
    ]
    if findings.post_operative and not (related and related[0].post_operative):
        message = "The method has not been validated after surgery. Check the contours around the cavity."
        flags.append(Flag("post_operative", message))
    risks = {part: part_risk(findings, part, estimate) for part, estimate in estimates.items()}
    verdicts = {part: part_verdict(study, part, risk, flags) for part, risk in risks.items()}
    verdict, risk = overall_verdict(verdicts, findings.substantial), max(risks.values())
    structures = []
    for part, estimate in estimates.items():
        agreement = findings.agreements[part]
        is_doubtful = risks[part] >= study.review_risk and agreement.indices.size
        number = int(agreement.indices[doubtful_row(agreement, estimate)]) + 1 if is_doubtful else None
        whole = _part_quality(findings, part, estimate, -1)
        structures.append(replace(whole, risk=risks[part], verdict=verdicts[part], slice_to_look_at=number))
    doubts = [*risk_flags(findings, risks, verdict), *cutoff_flags(study, measured.values())]
    return Quality(
        verdict=verdict,
        risk=risk,
        priority=priority_of(verdict, risk),
        expected_dice=float(np.mean([estimates[part].dice[-1] for part in findings.substantial])),
        risk_fitted=bool(related),
        flags=worst_first([*flags, *about_segmentation(doubts)]),
        structures=structures,
    )


def _slice_qualities(findings: Findings, estimates: Mapping[Part, QualityEstimate]) -> Iterator[PartQuality]:
    for part, agreement in findings.agreements.items():
        for row, index in enumerate(agreement.indices.tolist()):
            yield replace(_part_quality(findings, part, estimates[part], row), slice=index + 1)


def _part_quality(findings: Findings, part: Part, estimate: QualityEstimate, row: int) -> PartQuality:
    agreement = findings.agreements[part]
    return PartQuality(
        structure=part[0],
        phase=part[1],
        slice=None,
        volume_ml=float(agreement.volume_ml[row]),
        dice_to_samples=float(agreement.dice[row]),
        assd_to_samples_mm=float(agreement.assd_mm[row]),
        pairwise_dice=float(agreement.pairwise_dice[row]),
        expected_dice=float(estimate.dice[row]),
        risk=float(estimate.poor[row]),
    )
