"""Bounds, risk and verdict, from one pure function for an analysis, an update and an evaluation alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from SegmentationUncertaintyLib.calibration.bounds import measurements
from SegmentationUncertaintyLib.calibration.calibration import Calibration, nearest
from SegmentationUncertaintyLib.calibration.conformal import patients_needed
from SegmentationUncertaintyLib.catalogue import Part
from SegmentationUncertaintyLib.flags import Flag, Severity, about_segmentation, worst_first
from SegmentationUncertaintyLib.measures.findings import Findings
from SegmentationUncertaintyLib.quality.cutoffs import cutoff_flags
from SegmentationUncertaintyLib.quality.risk import UNFITTED, QualityEstimate, expected_mean_dice
from SegmentationUncertaintyLib.quality.verdict import risk_flags, unusual_image_flags, verdict_of
from SegmentationUncertaintyLib.quantities import Key
from SegmentationUncertaintyLib.results.summary import IntervalBasis, Measurement, PartQuality, Quality


@dataclass(frozen=True, eq=False, kw_only=True)
class Assessment:
    """`calibration` is the one that vouches for the bounds, if any does."""

    measurements: dict[Key, Measurement]
    basis: IntervalBasis
    calibration: Calibration | None
    qc: Quality
    estimates: dict[Part, QualityEstimate]
    slices: list[PartQuality]


def assess(findings: Findings, calibrations: Sequence[Calibration], level: float) -> Assessment:
    """Assess by the nearest of `calibrations`."""
    study, calibration = findings.study, nearest(calibrations, findings.conditions)
    # With other settings the intervals are void, but the model's risks and its usual images still apply.
    related = calibration if calibration and findings.conditions.same_model(calibration.conditions) else None
    flags = [
        *findings.flags,
        *unusual_image_flags(related.exceeded(findings.image_quality) if related else []),
    ]
    reason = _why_uncalibrated(findings, calibration, level)
    valid = None if reason else calibration
    measured = measurements(findings, level, valid)

    risk_model = related.risk if related else UNFITTED
    estimates = risk_model.estimates(findings)
    segmentation_risk, expected_dice = risk_model.study_risk(study, estimates), expected_mean_dice(estimates)
    flags += about_segmentation(risk_flags(study, segmentation_risk, expected_dice))
    if findings.post_operative:
        message = "The method has not been validated after surgery. Check the contours around the cavity."
        flags.append(Flag("post_operative", message))
    flags += about_segmentation(cutoff_flags(study, measured.values()))
    verdict, risk = verdict_of(segmentation_risk, flags)
    qualities = list(_qualities(findings, estimates))
    return Assessment(
        measurements=measured,
        basis=IntervalBasis(valid.population if valid else None, reason),
        calibration=valid,
        qc=Quality(
            verdict=verdict,
            risk=risk,
            expected_dice=expected_dice,
            risk_fitted=related is not None,
            flags=worst_first(flags),
            structures=[quality for quality in qualities if quality.slice is None],
        ),
        estimates=estimates,
        slices=[quality for quality in qualities if quality.slice is not None],
    )


def _why_uncalibrated(findings: Findings, calibration: Calibration | None, level: float) -> str | None:
    if findings.edits:
        return "the segmentation was edited, and no calibration covers a person's corrections"
    if findings.post_operative:
        return "no calibration covers post-operative scans"
    if calibration is None or not findings.conditions.same_model(calibration.conditions):
        return "this method and model have not been calibrated"
    if differences := findings.conditions.differences(calibration.conditions):
        return " and ".join(differences)
    failed = any(flag.severity == Severity.FAIL for flag in findings.flags)
    if failed or calibration.exceeded(findings.image_quality):
        return "the input is unlike the calibration data, as the flags say"
    if (needed := patients_needed(level)) > len(calibration.patients):
        return f"a level of {100 * level:g}% needs a calibration on {needed} patients or more"
    return None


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
