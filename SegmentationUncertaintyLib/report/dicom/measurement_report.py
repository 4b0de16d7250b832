"""The measurements with their bounds, as structured reports after template 1500.

Slicer's importer takes a report's columns from its first group, and fills them by position. It also pairs the
groups by position with the segments of the segmentation that it loaded last, and fails if those run out.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from SegmentationUncertaintyLib import __version__
from SegmentationUncertaintyLib.assess.lesions.diameters import LONG_AXIS, SHORT_AXIS
from SegmentationUncertaintyLib.core.catalogue import Part, Phase, part_label, study_named
from SegmentationUncertaintyLib.core.quantities import INDEX_SUFFIX, VOLUME, Quantity
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.results.lesions import Lesion
from SegmentationUncertaintyLib.io.results.summary import Measurement, Summary, bounds_label
from SegmentationUncertaintyLib.report import lesion_wording, wording
from SegmentationUncertaintyLib.report.dicom import vocabulary
from SegmentationUncertaintyLib.report.dicom.segmentations import SegmentationObject, stand_in
from SegmentationUncertaintyLib.report.dicom.sources import Source
from SegmentationUncertaintyLib.report.dicom.vocabulary import LONG_STRING_BYTES, PRODUCT

ABOVE = Code("371886008", "SCT", "+, range of upper measurement uncertainty")
BELOW = Code("371885007", "SCT", "-, range of lower measurement uncertainty")
BODY_SURFACE = Code("8277-6", "LN", "Body Surface Area")
VOXEL_SUM = Code("126030", "DCM", "Sum of segmented voxel method for volume")
EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
IMAGING = Code("363679005", "SCT", "Imaging procedure")


@dataclass(frozen=True)
class Table:
    """What one report holds: rows with the same quantities in the same order, all of one phase.

    If there is a `segmentation`, the rows are its segments in their order. A table of `lesions` has no rows.
    """

    phase: Phase
    rows: dict[str, list[Measurement]]
    segmentation: Dataset | None = None
    lesions: Sequence[Lesion] = ()


def tables(summary: Summary, segmentations: Mapping[Phase, SegmentationObject]) -> Iterator[Table]:
    """Deal every measurement to a table: first what all segments of a phase have, and then the rest."""
    study = study_named(summary.study)
    left: dict[Part, list[Measurement]] = defaultdict(list)
    for measurement in summary.measurements:
        left[measurement.structure, measurement.phase].append(measurement)

    def column(measurement: Measurement) -> tuple[object, ...]:
        return measurement.quantity, study.quantity(measurement.key).code

    for phase, (dataset, names) in segmentations.items():
        shared = set.intersection(*(set(map(column, left[name, phase])) for name in names))
        rows = {name: [cell for cell in left[name, phase] if column(cell) in shared] for name in names}
        for name, row in rows.items():
            left[name, phase] = [cell for cell in left[name, phase] if cell not in row]
        yield Table(phase, rows, dataset)

    alike = defaultdict(list)
    for (name, phase), row in left.items():
        if row:
            alike[phase, tuple(map(column, row))].append((name, row))
    most_rows = min((len(names) for _, names in segmentations.values()), default=len(left))
    for (phase, _), named in alike.items():
        for start in range(0, len(named), most_rows):
            yield Table(phase, dict(named[start : start + most_rows]))
    segmented = [lesion for lesion in summary.lesions if lesion.is_segmented]
    for start in range(0, len(segmented), most_rows):
        yield Table(None, {}, lesions=segmented[start : start + most_rows])


def measurement_report(
    summary: Summary, table: Table, sources: Mapping[Phase, Source], series_number: int
) -> Dataset:
    device = hd.sr.DeviceObserverIdentifyingAttributes(generate_uid(entropy_srcs=[PRODUCT]), name=PRODUCT)
    content = hd.sr.MeasurementReport(
        hd.sr.ObservationContext(observer_device_context=hd.sr.ObserverContext(codes.DCM.Device, device)),
        procedure_reported=IMAGING,
        imaging_measurements=list(_groups(summary, table, sources)),
    )
    content[0].ContentSequence.append(_evaluations(summary))

    measured_on = [sources[table.phase]] if table.phase in sources else list(sources.values())
    evidence = [image for source in measured_on for image in source.images()]
    # The report takes its patient and study from the first piece of evidence.
    lead = stand_in(measured_on[0])
    lead.update(evidence[0])
    report = hd.sr.ComprehensiveSR(
        [lead, *evidence[1:], *filter(None, [table.segmentation])],
        content[0],
        series_instance_uid=generate_uid(),
        series_number=series_number,
        sop_instance_uid=generate_uid(),
        instance_number=1,
        manufacturer=PRODUCT,
        software_versions=__version__,
        series_description=_title(summary, table),
        is_complete=True,
    )
    report.update(measured_on[0].identity)
    return report


def _title(summary: Summary, table: Table) -> str:
    if table.lesions:
        return f"Lesions {', '.join(str(lesion.id) for lesion in table.lesions)}"[:LONG_STRING_BYTES]
    name, row = next(iter(table.rows.items()))
    quantities = [cell.quantity for cell in row if not cell.quantity.endswith(INDEX_SUFFIX)] or [
        row[0].quantity
    ]
    title = part_label(", ".join(quantities).replace("_", " "), table.phase)
    subject = f"{summary.label_of(name)}: {title}" if len(table.rows) == 1 else title.capitalize()
    return vocabulary.text(subject, LONG_STRING_BYTES)


def _groups(summary: Summary, table: Table, sources: Mapping[Phase, Source]) -> Iterator[Any]:
    study = study_named(summary.study)

    def group(name: str, tracking: tuple[str, str], measurements: list[hd.sr.Measurement]) -> dict[str, Any]:
        terms = study.terms(name)
        return {
            "tracking_identifier": hd.sr.TrackingIdentifier(*tracking),
            "finding_category": Code(*terms.category),
            "finding_type": Code(*terms.type),
            "finding_sites": terms.site and [hd.sr.FindingSite(Code(*terms.site))],
            "algorithm_id": hd.sr.AlgorithmIdentification(vocabulary.algorithm_name(summary), __version__),
            "measurements": measurements,
        }

    level = summary.measurements[0].level
    for lesion in table.lesions:
        uid = generate_uid(entropy_srcs=[ascii((summary.provenance, lesion))])
        cells = []
        for quantity, bounds in zip((VOLUME, LONG_AXIS, SHORT_AXIS), lesion.measures, strict=True):
            # The samples' own range is not kept; without one, the bounds would be taken for it.
            numbers: dict[str, Any] = asdict(bounds) | {"sample_lower": bounds.lower}
            cell = Measurement(
                lesion.structure, None, quantity.name, unit=quantity.unit, level=level, **numbers
            )
            cells.append(_measurement(study, quantity, cell))
        name = vocabulary.text(lesion_wording.title(summary, lesion))
        yield hd.sr.MeasurementsAndQualitativeEvaluations(**group(lesion.structure, (uid, name), cells))
    for number, (name, row) in enumerate(table.rows.items(), 1):
        cells = [_measurement(study, study.quantity(cell.key), cell) for cell in row]
        shared = group(name, vocabulary.tracking(summary, name, table.phase), cells)
        if table.segmentation:
            segment = _segment(table.segmentation, number, sources[table.phase])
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
            plane.image.SOPClassUID,
            plane.image.SOPInstanceUID,
            [plane.frame_number] if plane.frame_number else None,
        )
        for plane in source.slices
    ]
    return hd.sr.ReferencedSegment(*uids, number, source_images=images)


def _measurement(study: Study, quantity: Quantity, cell: Measurement) -> hd.sr.Measurement:
    unit = vocabulary.unit_code(cell.unit)
    measurement = hd.sr.Measurement(
        Code(*quantity.code),
        float(cell.value),
        unit,
        method=VOXEL_SUM if cell.quantity == VOLUME.name else None,
    )
    items = list(measurement[0].get("ContentSequence", []))
    if cell.phase and (terms := study.phases[cell.phase]).code and terms.concept:
        items.append(hd.sr.CodeContentItem(Code(*terms.concept), Code(*terms.code), "HAS CONCEPT MOD"))
    if cell.quantity.endswith(INDEX_SUFFIX):
        items.append(hd.sr.CodeContentItem(codes.DCM.Index, BODY_SURFACE, "HAS CONCEPT MOD"))
    # These are distances from the value. highdicom's own MeasurementProperties would leave out their unit.
    for name, distance in ((ABOVE, cell.upper - cell.value), (BELOW, cell.value - cell.lower)):
        items.append(hd.sr.NumContentItem(name, float(distance), unit, relationship_type="HAS PROPERTIES"))
    bounds = f"{bounds_label(cell)}: {cell.lower:.2f} to {cell.upper:.2f} {cell.unit}"
    bounds += ", for the part within the scan" * cell.within_scan
    items.append(hd.sr.TextContentItem(codes.DCM.Comment, bounds, "HAS PROPERTIES"))
    measurement[0].ContentSequence = hd.sr.ContentSequence(items)
    return measurement


def _evaluations(summary: Summary) -> hd.sr.ContainerContentItem:
    qc = summary.qc
    comments = [
        f"Quality check: {qc.verdict}. {wording.headline(summary)} {wording.risk_note(summary)}",
        *(flag.message for flag in qc.flags),
        *(lesion_wording.title(summary, lesion) for lesion in summary.lesions if not lesion.is_segmented),
        wording.table_note(summary),
        f"{PRODUCT} is research software, not a medical device.",
    ]
    container = hd.sr.ContainerContentItem(
        EVALUATIONS, is_content_continuous=False, relationship_type="CONTAINS"
    )
    container.ContentSequence = hd.sr.ContentSequence(
        [
            hd.sr.TextContentItem(codes.DCM.Comment, vocabulary.text(comment), "CONTAINS")
            for comment in comments
        ]
    )
    return container
