"""Bounds, risk and verdict, from one pure function for an analysis, an update and an evaluation alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from SegmentationUncertaintyLib.calibration.bounds import bounded
from SegmentationUncertaintyLib.calibration.calibration import Calibration, Origin, nearest_first
from SegmentationUncertaintyLib.calibration.cuts import without_usual_cuts
from SegmentationUncertaintyLib.calibration.reliability import Reliability
from SegmentationUncertaintyLib.calibration.second_opinion import bounded_as_ours
from SegmentationUncertaintyLib.catalogue import Part
from SegmentationUncertaintyLib.flags import Flag, about_segmentation, worst_first
from SegmentationUncertaintyLib.measures.findings import Findings
from SegmentationUncertaintyLib.quality.cutoffs import cutoff_flags, question_flags
from SegmentationUncertaintyLib.quality.mask_fits import WEAK_OPINION_RISK, mask_fit, weak_opinion_flags
from SegmentationUncertaintyLib.quality.risk import (
    UNFITTED,
    QualityEstimate,
    RiskModel,
    mean_dice,
    no_better_than,
)
from SegmentationUncertaintyLib.quality.verdict import (
    REVIEW_RISK,
    overall_verdict,
    part_verdict,
    risk_flags,
    structure_flags,
    unusual_image_flags,
)
from SegmentationUncertaintyLib.quantities import Key
from SegmentationUncertaintyLib.results.summary import (
    IntervalBasis,
    Measurement,
    PartQuality,
    Quality,
)

MINOR_SHARE = 0.1


@dataclass(frozen=True, eq=False, kw_only=True)
class Assessment:
    """`reliability` has the curves of the structures whose bounds are calibrated."""

    measurements: dict[Key, Measurement]
    basis: IntervalBasis
    reliability: dict[str, Reliability]
    qc: Quality
    estimates: dict[Part, QualityEstimate]
    slices: list[PartQuality]


def assess(findings: Findings, calibrations: Sequence[Calibration], level: float) -> Assessment:
    """Each structure is assessed by the nearest of `calibrations` that has it."""
    study = findings.study
    nearest = nearest_first(calibrations, findings.conditions, post_operative=findings.post_operative)
    if (
        nearest
        and nearest[0].origin != Origin.SHIPPED
        and findings.conditions.same_model(nearest[0].conditions)
    ):
        findings = without_usual_cuts(findings, nearest[0].usually_cut)
    fit = mask_fit(findings)
    if findings.own_volumes_ml:
        bounds = list(bounded_as_ours(findings, nearest, level))
    else:
        bounds = list(bounded(findings, nearest, level, fit.range_factor if fit else 1))
    measured = {found.measurement.key: found.measurement for found in bounds}
    vouching = {
        found.measurement.structure: found.start for found in bounds if found.start and not found.reasons
    }
    populations = dict.fromkeys(calibration.population for calibration in vouching.values())
    reasons = dict.fromkeys(reason for found in bounds for reason in found.reasons)

    # With other settings the intervals are void, but the model's risks and its usual images still apply.
    related = [known for known in nearest if findings.conditions.same_model(known.conditions)]
    risk_model = reduce(RiskModel.completed, [known.risk for known in related] or [UNFITTED])
    if fit and (findings.own_volumes_ml or not related):
        risk_model = fit
    estimates = risk_model.estimates(findings)
    substantial = findings.substantial
    if findings.unedited:
        unedited = replace(findings, agreements=findings.agreements | findings.unedited)
        for part, earlier in risk_model.estimates(unedited).items():
            agreements = findings.agreements[part], unedited.agreements[part]
            estimates[part] = no_better_than(estimates[part], earlier, *agreements)
    risk = risk_model.study_risk(study, mean_dice(estimates, substantial))
    flags = [
        *findings.flags,
        *question_flags(study, findings.questions, measured),
        *unusual_image_flags(related[0].exceeded(findings.image_quality) if related else []),
    ]
    if findings.post_operative and not (related and related[0].post_operative):
        message = "The method has not been validated after surgery. Check the contours around the cavity."
        flags.append(Flag("post_operative", message))
    # Samples that disagree among themselves may doubt a given mask, but cannot fail it.
    doubts = about_segmentation(weak_opinion_flags(findings))
    flags, most = flags + doubts, WEAK_OPINION_RISK if doubts else 1
    # A small structure beside large ones may ask for a look, but its Dice is too unsteady to fail on.
    least_weight = MINOR_SHARE * max(substantial.values())
    risks = {
        part: min(estimates[part].low_dice[-1], most, 1 if weight >= least_weight else REVIEW_RISK)
        for part, weight in substantial.items()
    }
    verdicts = {part: part_verdict(part, risks.get(part, 0), flags) for part in estimates}
    verdict, priority = overall_verdict(min(risk, most), flags, [verdicts[part] for part in substantial])
    flags += about_segmentation(structure_flags(study, risks, verdict))
    flags += about_segmentation(
        [*risk_flags(findings, risk, verdict), *cutoff_flags(study, measured.values())]
    )
    qualities = list(_qualities(findings, estimates))
    return Assessment(
        measurements=measured,
        basis=IntervalBasis(", and on ".join(populations) or None, "; ".join(reasons) or None),
        reliability={
            name: known.reliability[name] for name, known in vouching.items() if name in known.reliability
        },
        qc=Quality(
            verdict=verdict,
            risk=risk,
            priority=priority,
            expected_dice=mean_dice(estimates, dict.fromkeys(substantial, 1.0)),
            risk_fitted=bool(related),
            flags=worst_first(flags),
            structures=[
                replace(quality, verdict=verdicts[quality.structure, quality.phase])
                for quality in qualities
                if quality.slice is None
            ],
        ),
        estimates=estimates,
        slices=[quality for quality in qualities if quality.slice is not None],
    )


def _qualities(findings: Findings, estimates: Mapping[Part, QualityEstimate]) -> Iterator[PartQuality]:
    for (name, phase), agreement in findings.agreements.items():
        estimate = estimates[name, phase]
        for row, number in enumerate([*(agreement.indices + 1).tolist(), None]):
            yield PartQuality(
                structure=name,
                phase=phase,
                slice=number,
                volume_ml=float(agreement.volume_ml[row]),
                dice_to_samples=float(agreement.dice[row]),
                assd_to_samples_mm=float(agreement.assd_mm[row]),
                pairwise_dice=float(agreement.pairwise_dice[row]),
                expected_dice=float(estimate.dice[row]),
                risk=float(estimate.poor[row]),
            )
