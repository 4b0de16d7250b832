"""From a prediction and its assessment to the result that a user gets."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from SegmentationUncertaintyLib.assess.assessment import assess, truths_of
from SegmentationUncertaintyLib.assess.calibration.calibration import (
    Calibration,
    Origin,
    available_calibrations,
    read_calibrations,
)
from SegmentationUncertaintyLib.assess.lesions.listing import (
    MOST_LESIONS,
    Place,
    lesion_pieces,
    listed_lesions,
    places_of,
    unlisted_flags,
)
from SegmentationUncertaintyLib.assess.lesions.pieces import Piece
from SegmentationUncertaintyLib.assess.measures.agreement_files import stored_agreements
from SegmentationUncertaintyLib.assess.measures.findings import Findings, measure
from SegmentationUncertaintyLib.assess.quality.proposals import placed_slices, proposed_slices
from SegmentationUncertaintyLib.assess.quality.second_opinion import given_flags
from SegmentationUncertaintyLib.assess.quality.slices import slice_flags
from SegmentationUncertaintyLib.assess.truths.curves import bounded_curve
from SegmentationUncertaintyLib.assess.truths.draws import Truths
from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.core.flags import Flag, Severity, Subject, about_segmentation, worst_first
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.quantities import INDEX_SUFFIX, Flow
from SegmentationUncertaintyLib.core.questions import MISSING_LESION_TEXT
from SegmentationUncertaintyLib.core.threads import side_by_side
from SegmentationUncertaintyLib.io.results.names import CALIBRATION_COPIES
from SegmentationUncertaintyLib.io.results.reading import read_sampled
from SegmentationUncertaintyLib.io.results.summary import Measurement, Provenance, Summary
from SegmentationUncertaintyLib.report.result import Result
from SegmentationUncertaintyLib.report.wording import edit_note


def conclude(
    prediction: Prediction,
    options: Options,
    calibrations: Sequence[Calibration],
    *,
    measured: Callable[[Prediction], Findings] = measure,
    before_checks: Sequence[Measurement] = (),
) -> Result:
    """`measured` may spare some of the measuring, where it is known already."""
    rules = prediction.study.lesions
    lists_lesions = bool(rules and (options.lesions or not rules.on_request))
    findings, (pieces, places), proposed = side_by_side(
        lambda: measured(prediction),
        lambda: _lesions(prediction) if lists_lesions else ([], []),
        lambda: proposed_slices(prediction),
    )
    if findings.is_given:
        doubts = about_segmentation(given_flags(findings, pieces[:MOST_LESIONS]))
        findings = replace(findings, flags=[*findings.flags, *doubts])
    assessment = assess(findings, calibrations, options.level)
    notes = list(slice_flags(prediction, findings, assessment.estimates, assessment.qc.flags))
    notes += unlisted_flags(pieces)
    if lists_lesions and not all(checks.has_all_lesions for checks in prediction.checks):
        message = f"{MISSING_LESION_TEXT} Draw any that you find, and then say that none is missing."
        notes.append(Flag("look_for_lesions", message, Severity.NOTE))
    if prediction.edits:
        labels = {structure.name: structure.label for structure in prediction.structures}
        notes.append(
            Flag(
                "edited", edit_note(prediction.edits, labels, checked=bool(prediction.checks)), Severity.NOTE
            )
        )
    summary = Summary(
        study=prediction.conditions.study,
        title=prediction.title,
        phases=list(prediction.phases),
        structures=prediction.structures,
        measurements=with_scaled(list(assessment.measurements.values()), prediction),
        lists_lesions=lists_lesions,
        lesions=listed_lesions(pieces[:MOST_LESIONS], places, prediction, assessment.truths),
        intervals=assessment.basis,
        qc=replace(assessment.qc, flags=worst_first([*assessment.qc.flags, *about_segmentation(notes)])),
        questions=list(findings.questions),
        curve=prediction.curve
        and bounded_curve(prediction.curve, list(prediction.phases), assessment.measurements),
        edits=prediction.edits,
        slices_to_check=proposed,
        checked_slices=[
            found
            for checks in prediction.checks
            for found in placed_slices(prediction, checks.phase, checks.slices)
        ],
        before_checks=list(before_checks),
        provenance=Provenance(
            conditions=prediction.conditions,
            seed=prediction.seed,
            details=prediction.details,
            post_operative=prediction.post_operative,
            image_quality=prediction.image_quality,
            is_given=prediction.is_given,
            is_oriented=prediction.is_oriented,
            slice_axis=prediction.slice_axis,
            images=list(next(iter(prediction.backdrops.values()))),
            body_surface_m2=prediction.body_surface_m2,
            cycles_per_minute=prediction.cycles_per_minute,
        ),
    )
    own = [replace(known, patients=[]).to_json() for known in calibrations if known.origin != Origin.SHIPPED]
    curves = {name: np.array([own.stated, own.observed]) for name, own in assessment.reliability.items()}
    phases = {
        phase: samples.with_curves(curves) if samples.curves is None else samples
        for phase, samples in prediction.phases.items()
    }
    prediction = replace(prediction, phases=phases)
    candidates = [piece for piece in pieces[:MOST_LESIONS] if not piece.is_segmented]
    return Result(summary, prediction, assessment.slices, findings, own, candidates)


def with_scaled(measurements: Sequence[Measurement], prediction: Prediction) -> list[Measurement]:
    """Add the flows and the values by body surface, where the case has what they need."""
    study, measured = prediction.study, []
    for found in measurements:
        measured.append(found)
        for flow in study.quantities:
            if isinstance(flow, Flow) and prediction.cycles_per_minute and flow.source == found.key:
                measured.append(_scaled(found, flow.name, flow.unit, prediction.cycles_per_minute / 1000))
    if surface_m2 := prediction.body_surface_m2:
        measured += [
            _scaled(found, found.quantity + INDEX_SUFFIX, f"{found.unit}/m²", 1 / surface_m2)
            for found in measured
            if study.is_indexed(found.key)
        ]
    return measured


def calibrations_of(folder: Path, summary: Summary, options: Options) -> list[Calibration]:
    """Return those that a stored result was assessed with, less its site's if `options` name another."""
    carried = read_calibrations(folder, CALIBRATION_COPIES.format("*"))
    kept = [known for known in carried if not (options.calibration and known.origin == Origin.SITE)]
    return kept + available_calibrations(study_named(summary.study), options)


def reopened(folder: Path, summary: Summary, level: float) -> tuple[Summary, Prediction, Truths]:
    """Read a result's samples, and draw its truths again. Only mere sample ranges give way to new bounds."""
    prediction, options = read_sampled(folder), Options(level=summary.measurements[0].level)
    calibrations = calibrations_of(folder, summary, options)
    scanned = replace(prediction, flags=[flag for flag in prediction.flags if flag.subject == Subject.SCAN])
    findings = measure(scanned, stored_agreements(folder, summary))
    if any(measurement.is_sample_range for measurement in summary.measurements):
        concluded = conclude(prediction, options, calibrations, measured=lambda _: findings).summary
        summary = replace(summary, measurements=concluded.measurements, intervals=concluded.intervals)
    return summary, prediction, truths_of(findings, calibrations, level)


def _lesions(prediction: Prediction) -> tuple[list[Piece], Sequence[Place]]:
    pieces = lesion_pieces(prediction)
    for piece in pieces[:MOST_LESIONS]:
        # Measured now, beside the samples' agreement, and kept.
        _ = piece.diameters
    return pieces, places_of(pieces[:MOST_LESIONS], prediction)


def _scaled(measurement: Measurement, quantity: str, unit: str, factor: float) -> Measurement:
    names = ("value", "lower", "upper", "sample_lower", "sample_upper", "adjusted")
    numbers = {name: number * factor for name in names if (number := getattr(measurement, name)) is not None}
    return replace(measurement, quantity=quantity, unit=unit, **numbers)
