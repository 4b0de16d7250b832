"""The measurements with their bounds, as a structured report after template 1500."""

from collections.abc import Iterator, Mapping
from typing import Any

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from SegmentationUncertaintyLib import __version__
from SegmentationUncertaintyLib.catalogue import Phase
from SegmentationUncertaintyLib.export import vocabulary
from SegmentationUncertaintyLib.export.segmentations import stand_in
from SegmentationUncertaintyLib.export.sources import Source
from SegmentationUncertaintyLib.export.vocabulary import PRODUCT
from SegmentationUncertaintyLib.results import wording
from SegmentationUncertaintyLib.results.summary import Measurement, Summary

ABOVE = Code("371886008", "SCT", "+, range of upper measurement uncertainty")
BELOW = Code("371885007", "SCT", "-, range of lower measurement uncertainty")
CYCLE_POINT = Code("272518008", "SCT", "Cardiac Cycle Point")
BODY_SURFACE = Code("8277-6", "LN", "Body Surface Area")
VOXEL_SUM = Code("126030", "DCM", "Sum of segmented voxel method for volume")
EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
IMAGING = Code("363679005", "SCT", "Imaging procedure")


def measurement_report(
    summary: Summary,
    segmentations: Mapping[Phase, Dataset],
    sources: Mapping[Phase, Source],
    series_number: int,
) -> Dataset:
    """`segmentations` are the binary objects, to whose segments the volumes refer."""
    device = hd.sr.DeviceObserverIdentifyingAttributes(generate_uid(entropy_srcs=[PRODUCT]), name=PRODUCT)
    content = hd.sr.MeasurementReport(
        hd.sr.ObservationContext(observer_device_context=hd.sr.ObserverContext(codes.DCM.Device, device)),
        procedure_reported=IMAGING,
        imaging_measurements=list(_groups(summary, segmentations, sources)),
    )
    content[0].ContentSequence.append(_evaluations(summary))

    first = next(iter(sources.values()))
    # The report takes its patient and study from the first piece of evidence.
    lead = stand_in(first)
    for keyword in ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID"):
        setattr(lead, keyword, next(iter(segmentations.values()))[keyword].value)
    report = hd.sr.ComprehensiveSR(
        [lead, *segmentations.values(), *(image for source in sources.values() for image in source.images())],
        content[0],
        series_instance_uid=generate_uid(),
        series_number=series_number,
        sop_instance_uid=generate_uid(),
        instance_number=1,
        manufacturer=PRODUCT,
        software_versions=__version__,
        series_description="Measurements and their uncertainty",
        is_complete=True,
    )
    report.update(first.identity)
    return report


def _groups(
    summary: Summary, segmentations: Mapping[Phase, Dataset], sources: Mapping[Phase, Source]
) -> Iterator[
    hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations | hd.sr.MeasurementsAndQualitativeEvaluations
]:
    """Yield a group for each segment, and one for what a ventricle's two phases give together."""
    numbers = {one.name: number for number, one in enumerate(summary.structures, 1)}
    method = wording.method_label(summary.provenance.conditions)
    for name, phase in dict.fromkeys((one.structure, one.phase) for one in summary.measurements):
        terms = vocabulary.structure_terms(summary.study, name)
        shared: dict[str, Any] = {
            "tracking_identifier": hd.sr.TrackingIdentifier(
                vocabulary.tracking_uid(summary, name), vocabulary.text(summary.label_of(name))
            ),
            "finding_category": terms.category,
            "finding_type": terms.type,
            "finding_sites": [hd.sr.FindingSite(terms.site)] if terms.site else None,
            "algorithm_id": hd.sr.AlgorithmIdentification(f"{PRODUCT}: {method}", __version__),
            "measurements": [
                _measurement(one)
                for one in summary.measurements
                if (one.structure, one.phase) == (name, phase)
            ],
        }
        if phase in segmentations:
            segment = _segment(segmentations[phase], numbers[name], sources[phase])
            yield hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
                referenced_segment=segment, **shared
            )
        else:
            yield hd.sr.MeasurementsAndQualitativeEvaluations(**shared)


def _segment(segmentation: Dataset, number: int, source: Source) -> hd.sr.ReferencedSegment:
    uids = segmentation.SOPClassUID, segmentation.SOPInstanceUID
    series_uids = {image.SeriesInstanceUID for image in source.images()}
    if len(series_uids) == 1:
        series = hd.sr.SourceSeriesForSegmentation(series_uids.pop())
        return hd.sr.ReferencedSegment(*uids, number, source_series=series)
    images = [
        hd.sr.SourceImageForSegmentation(
            one.image.SOPClassUID, one.image.SOPInstanceUID, [one.frame_number] if one.frame_number else None
        )
        for one in source.slices
    ]
    return hd.sr.ReferencedSegment(*uids, number, source_images=images)


def _measurement(one: Measurement) -> hd.sr.Measurement:
    unit = vocabulary.unit_code(one)
    measurement = hd.sr.Measurement(
        vocabulary.quantity_code(one),
        float(one.value),
        unit,
        method=VOXEL_SUM if one.quantity == "volume" else None,
    )
    items = list(measurement[0].get("ContentSequence", []))
    if one.phase:
        items.append(hd.sr.CodeContentItem(CYCLE_POINT, vocabulary.PHASES[one.phase], "HAS CONCEPT MOD"))
    if one.quantity.endswith("_index"):
        items.append(hd.sr.CodeContentItem(codes.DCM.Index, BODY_SURFACE, "HAS CONCEPT MOD"))
    # These are distances from the value. highdicom's own MeasurementProperties would leave out their unit.
    for name, distance in ((ABOVE, one.upper - one.value), (BELOW, one.value - one.lower)):
        items.append(hd.sr.NumContentItem(name, float(distance), unit, relationship_type="HAS PROPERTIES"))
    bounds = f"{wording.bounds_label(one)}: {one.lower:.2f} to {one.upper:.2f} {one.unit}"
    items.append(hd.sr.TextContentItem(codes.DCM.Comment, bounds, "HAS PROPERTIES"))
    measurement[0].ContentSequence = hd.sr.ContentSequence(items)
    return measurement


def _evaluations(summary: Summary) -> hd.sr.ContainerContentItem:
    qc = summary.qc
    comments = [
        f"Quality check: {qc.verdict}. {wording.VERDICT_ADVICE[qc.verdict]} {wording.risk_note(summary)}",
        *(flag.message for flag in qc.flags),
        wording.interval_note(summary),
        f"{PRODUCT} is research software, not a medical device.",
    ]
    container = hd.sr.ContainerContentItem(
        EVALUATIONS, is_content_continuous=False, relationship_type="CONTAINS"
    )
    container.ContentSequence = hd.sr.ContentSequence(
        [hd.sr.TextContentItem(codes.DCM.Comment, vocabulary.text(one), "CONTAINS") for one in comments]
    )
    return container
