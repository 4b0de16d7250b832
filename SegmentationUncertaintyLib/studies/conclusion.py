"""From samples to a result: measure, calibrate, judge. Every study ends here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path

from SegmentationUncertaintyLib import __version__
from SegmentationUncertaintyLib.calibration.calibration import Calibration, nearest, read_calibrations
from SegmentationUncertaintyLib.calibration.conformal import patients_needed
from SegmentationUncertaintyLib.calibration.intervals import measurements
from SegmentationUncertaintyLib.catalogue import STUDIES
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.flags import Flag, Severity
from SegmentationUncertaintyLib.measures.findings import Findings, Part, measure
from SegmentationUncertaintyLib.options import Options
from SegmentationUncertaintyLib.quality.risk import UNFITTED, Outlook, expected_mean_dice
from SegmentationUncertaintyLib.quality.verdict import judge, risk_flags, slice_flags, unusual_image_flags
from SegmentationUncertaintyLib.resources import RESOURCES
from SegmentationUncertaintyLib.results.prediction import Prediction
from SegmentationUncertaintyLib.results.result import Result
from SegmentationUncertaintyLib.results.summary import (
    IntervalBasis,
    Measurement,
    PartQuality,
    Quality,
    Summary,
)
from SegmentationUncertaintyLib.results.wording import edit_note
from SegmentationUncertaintyLib.studies.cardiac.cutoffs import cutoff_flags

SHIPPED_CALIBRATIONS = RESOURCES / "Calibrations"
CONCLUDED_FLAGS = {
    "poor_segmentation_risk",
    "doubtful_slice",
    "post_operative",
    "edited",
    "ef_straddles_cutoff",
}
"""The codes that `conclude` raises afresh each time."""


def available_calibrations(options: Options) -> list[Calibration]:
    """Read the user's calibration if one is named, and otherwise the model's own and the shipped ones."""
    if options.calibration:
        if found := read_calibrations(Path(options.calibration)):
            return found
        raise InputError(f"{options.calibration} holds no calibration. Give a folder made by `calibrate`.")
    return (read_calibrations(Path(options.model)) if options.model else []) + read_calibrations(
        SHIPPED_CALIBRATIONS
    )


def conclude(
    sampled: Prediction,
    options: Options,
    calibrations: Sequence[Calibration],
    *,
    findings: Findings | None = None,
) -> Result:
    """`findings` spares the measuring, where they are known already."""
    study = STUDIES[sampled.conditions.study]
    findings = findings or measure(sampled.phases, sampled.slice_axis)
    calibration = nearest(calibrations, sampled.conditions)
    # With other settings the intervals are void, but the model's risks and its usual images still apply.
    related = calibration if calibration and sampled.conditions.same_model(calibration.conditions) else None
    unusual = unusual_image_flags(related.exceeded(sampled.traits) if related else [])
    flags = [*sampled.flags, *(flag for flag in unusual if flag not in sampled.flags)]
    reason = _why_uncalibrated(sampled, options, calibration, flags)
    valid = None if reason else calibration

    risk_model = related.risk if related else UNFITTED
    outlooks = risk_model.outlooks(study, findings)
    segmentation_risk, expected_dice = risk_model.study_risk(study, outlooks), expected_mean_dice(outlooks)
    flags += [*risk_flags(study, segmentation_risk, expected_dice), *slice_flags(sampled, findings, outlooks)]
    if options.post_operative:
        message = "The method has not been validated after surgery. Check the contours around the cavity."
        flags.append(Flag("post_operative", message))
    if sampled.edits:
        labels = {one.name: one.label for one in sampled.structures}
        flags.append(Flag("edited", edit_note(sampled.edits, labels), Severity.NOTE))
    measured = list(measurements(findings, options.level, valid).values())
    flags += cutoff_flags(measured)
    verdict, risk = judge(segmentation_risk, flags)
    qualities = list(_qualities(findings, outlooks))

    summary = Summary(
        study=study.name,
        phases=list(sampled.phases),
        structures=sampled.structures,
        measurements=_with_indices(measured, sampled.body_surface_m2),
        intervals=IntervalBasis(valid.population if valid else None, reason),
        qc=Quality(
            verdict=verdict,
            risk=risk,
            expected_dice=expected_dice,
            risk_fitted=related is not None,
            flags=sorted(flags, key=lambda flag: -list(Severity).index(flag.severity)),
            structures=[one for one in qualities if one.slice is None],
        ),
        curve=sampled.curve,
        edits=sampled.edits,
        provenance={
            "version": __version__,
            "created": datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
            "conditions": asdict(sampled.conditions),
            "details": sampled.details,
            "post_operative": options.post_operative,
            "traits": sampled.traits,
            "slice_axis": sampled.slice_axis,
            "images": list(next(iter(sampled.backdrops.values()))),
            "body_surface_m2": sampled.body_surface_m2,
        },
    )
    sampled = _with_calibrated_probabilities(sampled, valid) if valid else sampled
    return Result(summary, sampled, [one for one in qualities if one.slice is not None], findings)


def _why_uncalibrated(
    sampled: Prediction, options: Options, calibration: Calibration | None, flags: Sequence[Flag]
) -> str | None:
    if sampled.edits:
        return "the segmentation was edited, and no calibration covers a person's corrections"
    if options.post_operative:
        return "no calibration covers post-operative scans"
    if calibration is None or not (
        options.calibration or sampled.conditions.same_model(calibration.conditions)
    ):
        return "this method and model have not been calibrated"
    if differences := sampled.conditions.differences(calibration.conditions):
        return " and ".join(differences)
    if calibration.exceeded(sampled.traits) or any(flag.severity == Severity.FAIL for flag in flags):
        return "the input is unlike the calibration data, as the flags say"
    if (needed := patients_needed(options.level)) > len(calibration.patients):
        return f"a level of {100 * options.level:g}% needs a calibration on {needed} patients or more"
    return None


def _with_indices(measured: list[Measurement], body_surface_m2: float | None) -> list[Measurement]:
    """Add each volume and mass per square metre of body surface."""
    if not body_surface_m2:
        return measured
    return measured + [
        replace(
            one,
            quantity=f"{one.quantity}_index",
            unit=f"{one.unit}/m²",
            value=one.value / body_surface_m2,
            lower=one.lower / body_surface_m2,
            upper=one.upper / body_surface_m2,
        )
        for one in measured
        if one.unit != "%" and (one.structure, one.quantity) != ("myocardium", "volume")
    ]


def _qualities(findings: Findings, outlooks: Mapping[Part, Outlook]) -> Iterator[PartQuality]:
    for (name, phase), agreement in findings.agreements.items():
        outlook = outlooks[name, phase]
        for row, number in enumerate([*(agreement.indices + 1).tolist(), None]):
            yield PartQuality(
                structure=name,
                phase=phase,
                slice=number,
                volume_ml=float(agreement.volume_ml[row]),
                dice_to_samples=float(agreement.dice[row]),
                assd_to_samples_mm=float(agreement.assd_mm[row]),
                pairwise_dice=float(agreement.pairwise_dice[row]),
                expected_dice=float(outlook.dice[row]),
                risk=float(outlook.poor[row]),
            )


def _with_calibrated_probabilities(sampled: Prediction, calibration: Calibration) -> Prediction:
    phases = {}
    for phase, samples in sampled.phases.items():
        structures = {
            name: replace(one, probability=calibration.reliability[name].apply(one.probability))
            if name in calibration.reliability
            else one
            for name, one in samples.structures.items()
        }
        phases[phase] = replace(samples, structures=structures)
    return replace(sampled, phases=phases)
