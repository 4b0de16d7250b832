"""DICOM Segmentation objects, binary and fractional.

highdicom wants all segments as one dense array, on a flawless single series. Neither a CT with a hundred
segments nor most cine studies fit that. So it lays the object out on stand-in slices of one pixel, and the
true references and pixels then take their place.
"""

import io
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import MRImageStorage, generate_uid
from pydicom.valuerep import format_number_as_ds

from SegmentationUncertaintyLib import __version__
from SegmentationUncertaintyLib.core.catalogue import Phase, Structure, part_label, study_named
from SegmentationUncertaintyLib.core.declarations import Form
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.grid import Box
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.io.results.summary import Summary
from SegmentationUncertaintyLib.report.dicom import vocabulary
from SegmentationUncertaintyLib.report.dicom.sources import REQUIRED_TEXTS, Source, SourceSlice
from SegmentationUncertaintyLib.report.dicom.vocabulary import LONG_STRING_BYTES, PRODUCT

CERTAIN = 255
MOST_PIXEL_BYTES = 2**32 - 2
Block = tuple[np.ndarray, Box]
"""A structure's values, and where they lie among the source's slices, rows and columns."""


class SegmentationObject(NamedTuple):
    """`names` are the structures of the dataset's segments, in their order."""

    dataset: Dataset
    names: list[str]


def segmentation(
    summary: Summary, samples: Samples, phase: Phase, source: Source, *, fractional: bool, series_number: int
) -> SegmentationObject | None:
    """Return the point estimate of one phase, or if `fractional` its probabilities, unless all is empty.

    An empty structure is left out: Slicer would pass over it, and give its name to the next.
    """
    found = {}
    for structure in summary.structures:
        drawn = samples.calibrated.structures[structure.name]
        values = np.rint(drawn.probability * CERTAIN) if fractional else drawn.estimate
        if values.any():
            found[structure] = _on_source(values.astype(np.uint8), drawn.box, source)
    if not found:
        return None
    layers = [list(found)] if fractional else _layers(found, source)
    structures = [structure for layer in layers for structure in layer]
    blocks = [found[structure] for structure in structures]
    occupied = np.zeros((len(source.slices), len(blocks)), bool)
    for index, (values, box) in enumerate(blocks):
        occupied[box[0], index] = values.any(axis=(1, 2))
    if occupied.sum() * np.prod(source.grid.shape[1:]) > MOST_PIXEL_BYTES:
        raise InputError(
            "The segments exceed the 4 GB of a DICOM object. Analyse and export fewer at a time."
        )

    stand_ins = _stand_ins(source)
    dataset = hd.seg.Segmentation(
        stand_ins,
        occupied[:, None, None, :].astype(np.uint8),
        "FRACTIONAL" if fractional else "BINARY",
        [_description(summary, number, structure, phase) for number, structure in enumerate(structures, 1)],
        series_instance_uid=generate_uid(),
        series_number=series_number,
        sop_instance_uid=generate_uid(),
        instance_number=1,
        manufacturer=PRODUCT,
        manufacturer_model_name=PRODUCT,
        software_versions=__version__,
        device_serial_number="0",
        max_fractional_value=CERTAIN,
        content_label="PROBABILITY" if fractional else "SEGMENTATION",
        content_description=f"Research use only. Quality check: {summary.qc.verdict}",
        series_description=part_label("Probabilities" if fractional else "Segmentation", phase),
    )
    dataset.update(source.identity)
    frames = _refer_to_source(dataset, source, [image.SOPInstanceUID for image in stand_ins])
    dataset.Rows, dataset.Columns = source.grid.shape[1:]
    pixels = _pixel_data([(blocks[segment], k) for segment, k in frames], source, bits=not fractional)
    dataset.add_new("PixelData", "OB", pixels)
    if not fractional:
        dataset.SegmentsOverlap = "YES" if len(layers) > 1 else "NO"
    return SegmentationObject(dataset, [structure.name for structure in structures])


def _on_source(values: np.ndarray, box: Box, source: Source) -> Block:
    sides = [box[axis] for axis in source.order]
    for axis in source.flipped:
        size = source.grid.shape[axis]
        sides[axis] = slice(size - sides[axis].stop, size - sides[axis].start)
    return np.flip(values.transpose(source.order), source.flipped), tuple(sides)


def stand_in(source: Source) -> Dataset:
    """Return an image of the source's study and of nobody, since highdicom logs names that it dislikes."""
    image = Dataset()
    for keyword in (*REQUIRED_TEXTS, "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime"):
        setattr(image, keyword, "")
    image.StudyInstanceUID = source.identity.StudyInstanceUID
    image.SOPClassUID = MRImageStorage
    return image


def _stand_ins(source: Source) -> list[Dataset]:
    first = source.slices[0].frame
    (step_mm,) = _decimals(source.grid.spacing_mm[:1])
    shared: dict[Any, Any] = {
        "SeriesInstanceUID": generate_uid(),
        "FrameOfReferenceUID": source.frame_of_reference_uid,
        "LossyImageCompression": "01" if source.is_lossy else "00",
        "ImageOrientationPatient": _decimals(first.directions.flat),
        "PixelSpacing": _decimals(first.spacing_mm),
        # A voxel stands for the whole step between slices, gaps included, as it does in our volumes.
        "SliceThickness": step_mm,
        "SpacingBetweenSlices": step_mm,
        "Rows": 1,
        "Columns": 1,
    }
    images = [stand_in(source) for _ in source.slices]
    for image, plane in zip(images, source.slices, strict=True):
        image.update(shared)
        image.SOPInstanceUID = generate_uid()
        image.ImagePositionPatient = _decimals(plane.frame.position_mm)
    return images


def _decimals(numbers: Iterable[float]) -> list[str]:
    return [format_number_as_ds(round(float(number), 10)) for number in numbers]


def _description(
    summary: Summary, number: int, structure: Structure, phase: Phase
) -> hd.seg.SegmentDescription:
    study = study_named(summary.study)
    terms = study.terms(structure.name)
    was_given = set(study.inputs_of(Form.SEGMENTATION)) & set(summary.provenance.conditions.inputs)
    tracking_uid, tracking_id = vocabulary.tracking(summary, structure.name, phase)
    description = hd.seg.SegmentDescription(
        number,
        vocabulary.text(structure.label, LONG_STRING_BYTES),
        Code(*terms.category),
        Code(*terms.type),
        "SEMIAUTOMATIC" if summary.edits or was_given or summary.provenance.is_given else "AUTOMATIC",
        hd.AlgorithmIdentificationSequence(
            vocabulary.algorithm_name(summary), codes.DCM.ArtificialIntelligence, __version__
        ),
        tracking_id=tracking_id,
        tracking_uid=tracking_uid,
        anatomic_regions=[Code(*terms.site)] if terms.site else None,
        display_color=hd.color.CIELabColor.from_rgb(*(255 * channel for channel in structure.color)),
    )
    description.SegmentDescription = vocabulary.text(structure.label)
    return description


def _refer_to_source(dataset: Dataset, source: Source, stand_in_uids: list[str]) -> list[tuple[int, int]]:
    """Point every reference at the true images. Returns each frame's segment and slice, from 0."""
    slice_of = {uid: k for k, uid in enumerate(stand_in_uids)}
    frames = []
    for group in dataset.PerFrameFunctionalGroupsSequence:
        derivation = group.DerivationImageSequence[0]
        (stood_in,) = derivation.SourceImageSequence
        k = slice_of[stood_in.ReferencedSOPInstanceUID]
        derivation.SourceImageSequence = [_frame_reference(source.slices[k], stood_in)]
        frames.append((group.SegmentIdentificationSequence[0].ReferencedSegmentNumber - 1, k))

    by_series = defaultdict(list)
    for image in source.images():
        by_series[image.SeriesInstanceUID].append(_reference(image))
    dataset.SourceImageSequence = [_reference(image) for image in source.images()]
    dataset.ReferencedSeriesSequence = [Dataset() for _ in by_series]
    for item, (series_uid, references) in zip(
        dataset.ReferencedSeriesSequence, by_series.items(), strict=True
    ):
        item.SeriesInstanceUID, item.ReferencedInstanceSequence = series_uid, references
    return frames


def _reference(image: Dataset) -> Dataset:
    item = Dataset()
    item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = image.SOPClassUID, image.SOPInstanceUID
    return item


def _frame_reference(plane: SourceSlice, stood_in: Dataset) -> Dataset:
    item = _reference(plane.image)
    item.PurposeOfReferenceCodeSequence = stood_in.PurposeOfReferenceCodeSequence
    item.SpatialLocationsPreserved = "YES"
    if plane.frame_number:
        item.ReferencedFrameNumber = plane.frame_number
    return item


def _pixel_data(frames: list[tuple[Block, int]], source: Source, *, bits: bool) -> io.BytesIO:
    """Return a stream, which pydicom writes without copying it."""
    stream = io.BytesIO()
    # Bits run on from frame to frame, and eight frames always end on a whole byte.
    for start in range(0, len(frames), 8):
        batch = frames[start : start + 8]
        planes = np.zeros((len(batch), *source.grid.shape[1:]), np.uint8)
        for plane, ((values, box), k) in zip(planes, batch, strict=True):
            if box[0].start <= k < box[0].stop:
                plane[box[1:]] = values[k - box[0].start]
        stream.write((np.packbits(planes, bitorder="little") if bits else planes).data)
    stream.write(bytes(stream.tell() % 2))
    stream.seek(0)
    return stream


def _layers(blocks: dict[Structure, Block], source: Source) -> list[list[Structure]]:
    """Put each structure in the first layer where it overlaps none, which is how Slicer orders segments."""
    layers: list[tuple[list[Structure], np.ndarray]] = []
    for structure, (values, box) in blocks.items():
        free = next((layer for layer in layers if not (layer[1][box] & values).any()), None)
        if free is None:
            layers.append(free := ([], np.zeros(source.grid.shape, np.uint8)))
        free[0].append(structure)
        free[1][box] |= values
    return [structures for structures, _ in layers]
