"""The frames that a DICOM file describes, read without its pixels."""

import io
import re
import struct
import threading
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, BinaryIO

import numpy as np
import pydicom
from pydicom.dataelem import RawDataElement
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.filereader import read_partial
from pydicom.multival import MultiValue
from pydicom.tag import Tag

from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.io.identity import Identity
from SegmentationUncertaintyLib.io.images.archives import File
from SegmentationUncertaintyLib.io.images.frames import Acquisition, Frame

UNPLACED = "images without a position, orientation or pixel size"
DRAWINGS = {"SEG": "a DICOM segmentation (SEG)", "RTSTRUCT": "contours (RTSTRUCT)"}
DAMAGE = (
    *(EOFError, OSError, ValueError, TypeError, LookupError, AttributeError, RuntimeError),
    *(struct.error, zlib.error, zipfile.BadZipFile, BytesLengthException, InvalidDicomError),
)
DIRECTORY_RECORDS, NUMBER_OF_FRAMES, AFTER_IMAGE_TAGS, PIXELS = 0x00041220, 0x00280008, 0x00290000, 0x7FE00008
USUAL_HEADER_BYTES = 16384
MOST_VALUES_KEPT, MOST_BYTES_KEPT = 20_000, 256
IDENTITY = (
    "PatientID",
    "PatientName",
    "PatientBirthDate",
    "AccessionNumber",
    "StudyInstanceUID",
    "StudyDate",
)
SYNCHRONISATION = "CardiacSynchronizationSequence"
ENHANCED_TECHNIQUES = {"SPIN": "SE", "GRADIENT": "GR"}

# Only these are kept of a header, which halves the time that it takes.
KEYWORDS = """
    PatientID PatientName PatientBirthDate AccessionNumber StudyInstanceUID StudyDate
    CardiacSynchronizationSequence Rows SOPClassUID SharedFunctionalGroupsSequence
    PerFrameFunctionalGroupsSequence ImagePositionPatient PlanePositionSequence ImageOrientationPatient
    PlaneOrientationSequence PixelSpacing PixelMeasuresSequence Modality SamplesPerPixel
    PhotometricInterpretation ImageType NumberOfFrames SeriesInstanceUID Columns BitsAllocated
    PixelRepresentation TriggerTime NominalCardiacTriggerDelayTime AcquisitionDateTime SOPInstanceUID
    InstanceNumber SeriesNumber RescaleSlope PixelValueTransformationSequence RescaleIntercept
    TemporalPositionIndex TemporalPositionIdentifier FrameContentSequence AcquisitionDate
    AcquisitionTime SeriesDate SeriesTime NominalInterval RRIntervalTimeNominal HeartRate
    ScanningSequence EchoPulseSequence EchoPlanarPulseSequence ContrastBolusAgentSequence
    SeriesDescription ProtocolName SequenceName PulseSequenceName BodyPartExamined FrameType
    MRImageFrameTypeSequence ComplexImageComponent RepetitionTime MRTimingAndRelatedParametersSequence
    EffectiveEchoTime EchoTime MREchoSequence InversionTimes InversionTime MRModifierSequence
    DiffusionBValue MRDiffusionSequence ContrastBolusAgent FrameOfReferenceUID
"""
_TAGS = {keyword: int(Tag(keyword)) for keyword in KEYWORDS.split()}
_KEPT = list(map(Tag, _TAGS.values()))
_values: dict[tuple, Any] = {}
_identity, _acquisition = lru_cache(maxsize=64)(Identity), lru_cache(maxsize=64)(Acquisition)


@dataclass(frozen=True)
class Unusable:
    """A DICOM file that gives no frames. `slot` is the series and matrix of one that lacks its place."""

    kind: str
    slot: tuple | None = None


@dataclass(frozen=True, repr=False)
class Drawing:
    """A SEG or an RTSTRUCT, with the frames of reference and the series that it says it was drawn on."""

    file: File
    identity: Identity
    reference_uids: frozenset[str]
    series_uids: frozenset[str]


def read_drawing(file: File) -> Drawing:
    with opened(file, stop_before_pixels=True) as dataset:
        regions, frames, series = (
            list(dataset.get(f"{keyword}Sequence") or ())
            for keyword in ("StructureSetROI", "ReferencedFrameOfReference", "ReferencedSeries")
        )
        studies = [study for frame in frames for study in frame.get("RTReferencedStudySequence") or ()]
        series += [each for study in studies for each in study.get("RTReferencedSeriesSequence") or ()]
        references = [region.get("ReferencedFrameOfReferenceUID") for region in regions]
        references += [item.get("FrameOfReferenceUID") for item in (dataset, *frames)]
        return Drawing(
            file,
            Identity(*(str(dataset.get(keyword) or "").strip() for keyword in IDENTITY)),
            frozenset(filter(None, references)),
            frozenset(filter(None, (item.get("SeriesInstanceUID") for item in series))),
        )


def read_frames(file: File) -> list[Frame] | Unusable:
    """Return the grey-value images of a file, or none if it is not DICOM."""
    with file.open("rb") as stream, _parsing(file):
        if not is_dicom(file, stream):
            return []
        dataset, has_more = _header(stream)
        if drawing := DRAWINGS.get(str(dataset.get("Modality"))):
            return Unusable(drawing)
        if not has_more or "Rows" not in dataset:
            # Passing over an image that was cut short could silently lose the first or last slice.
            sop_class = dataset.file_meta.get("MediaStorageSOPClassUID") or dataset.get("SOPClassUID")
            if not (dataset or has_more) or not sop_class or "Image Storage" in sop_class.name:
                raise EOFError
            return Unusable("DICOM files without images")
        own = _Place(dataset)
        shared = _macros(own.get("SharedFunctionalGroupsSequence") or [])
        groups = own.get("PerFrameFunctionalGroupsSequence")
        frames = [_Tags(own, shared | _macros([group])) for group in groups or []] or [_Tags(own, shared)]
        return _unusable(frames) or [_frame(tags, file, index) for index, tags in enumerate(frames)]


@contextmanager
def opened(file: File, *, stop_before_pixels: bool = False) -> Iterator[pydicom.Dataset]:
    with file.open("rb") as stream, _parsing(file):
        yield pydicom.dcmread(stream, stop_before_pixels=stop_before_pixels, force=True)


def clock(date: str, time: str) -> float | None:
    """Turn a date and a time, with or without their separators, into a number that grows with both."""
    digits = re.sub(r"\D", "", date)[:8] + "".join(part.zfill(2) for part in time.split(".")[0].split(":"))
    return float(digits) if time and digits.isdecimal() else None


# The settings that `_parsing` changes are those of the whole process.
_PARSING = threading.RLock()


@contextmanager
def _parsing(file: File) -> Iterator[None]:
    """pydicom's warnings and errors quote header values, so none of them gets out."""
    with _PARSING, warnings.catch_warnings(action="ignore"), pydicom.config.disable_value_validation():
        try:
            yield
        except InputError:
            raise
        except DAMAGE:
            raise InputError(
                private(file.name), " is truncated or damaged. Copy or export it again."
            ) from None


def is_dicom(file: File, stream: BinaryIO) -> bool:
    start = stream.read(132)
    stream.seek(0)
    # A copy that stopped within the preamble can be told only by its name.
    if not any(start[:128]) and len(start) < 132:
        return file.suffix.lower() in (".dcm", ".ima")
    # Old archives drop the preamble, and start with one of the first tags of group 2 or 8.
    return start[128:] == b"DICM" or (
        len(start) == 132 and start[:2] in (b"\2\0", b"\x08\0") and start[3] == 0
    )


def _header(stream: BinaryIO) -> tuple[Any, bool]:
    """Return the header, and whether the file goes on. A block parses faster than a file does."""
    with suppress(*DAMAGE):
        if (parsed := _parsed(io.BytesIO(stream.read(USUAL_HEADER_BYTES))))[1]:
            return parsed
    stream.seek(0)
    return _parsed(stream)


def _parsed(stream: BinaryIO) -> tuple[Any, bool]:
    """Read no further than needed, since the vendors' private groups come late and are most of a header."""
    end, has_more = AFTER_IMAGE_TAGS, False

    def is_enough(tag: int, vr: str | None, length: int) -> bool:
        nonlocal end, has_more
        if (number := int(tag)) == NUMBER_OF_FRAMES:
            end = PIXELS
        has_more = number >= end or number == DIRECTORY_RECORDS
        return has_more

    return read_partial(stream, is_enough, force=True, specific_tags=[*_KEPT]), has_more


class _Place:
    """A dataset whose values are decoded once for all files, most of which repeat them."""

    def __init__(self, dataset: pydicom.Dataset) -> None:
        self.dataset = dataset
        self.elements = {int(tag): element for tag, element in dataset.items()}

    def get(self, keyword: str) -> Any:
        element = self.elements.get(_TAGS[keyword])
        if element is None:
            return None
        if not isinstance(element, RawDataElement) or len(element.value or b"") > MOST_BYTES_KEPT:
            return self.dataset.get(keyword)
        key = keyword, element.value, element.is_little_endian
        if key not in _values:
            if len(_values) > MOST_VALUES_KEPT:
                _values.clear()
            value = self.dataset.get(keyword)
            _values[key] = tuple(value) if isinstance(value, MultiValue | list) else value
        return _values[key]


def _macros(groups: list[pydicom.Dataset]) -> dict[int, pydicom.Dataset]:
    return {int(tag): group for group in groups for tag in group.keys()}  # noqa: SIM118


@dataclass(frozen=True)
class _Tags:
    """One frame's attributes, from its own functional group, the shared one or the top level."""

    top: _Place
    groups: dict[int, pydicom.Dataset]

    def get(self, *keywords: str, macro: str = "") -> Any:
        places = [self.top]
        if macro and (group := self.groups.get(_TAGS[macro])):
            places[:0] = map(_Place, group.get(macro))
        for place in places:
            for keyword in keywords:
                value = place.get(keyword)
                if value is not None and (isinstance(value, int | float) or value):
                    return value
        return None

    def text(self, *keywords: str) -> str:
        return str(self.get(*keywords) or "").strip()

    def terms(self, *keywords: str, macro: str = "") -> tuple[str, ...]:
        value = self.get(*keywords, macro=macro) or ()
        return (value,) if isinstance(value, str) else tuple(value)

    def hint(self, *keywords: str, macro: str = "") -> float | None:
        """Read a number that the geometry does not depend on, and that an anonymiser may have spoilt."""
        with suppress(ValueError, TypeError):
            return float(self.get(*keywords, macro=macro))
        return None

    def placement(self) -> tuple[Any, Any, Any]:
        return (
            self.get("ImagePositionPatient", macro="PlanePositionSequence"),
            self.get("ImageOrientationPatient", macro="PlaneOrientationSequence"),
            self.get("PixelSpacing", macro="PixelMeasuresSequence"),
        )


def _unusable(frames: list[_Tags]) -> Unusable | None:
    tags = frames[0]
    if (tags.get("SamplesPerPixel") or 1) > 1 or tags.get("PhotometricInterpretation") == "PALETTE COLOR":
        return Unusable("colour images")
    if "MOSAIC" in tags.terms("ImageType"):
        return Unusable("mosaic images")
    position, orientation, spacing = tags.placement()
    is_placed = position and any(orientation or [0]) and min(spacing or [0]) > 0
    if not is_placed or int(tags.get("NumberOfFrames") or 1) != len(frames):
        return Unusable(UNPLACED, (tags.text("SeriesInstanceUID"), (tags.get("Rows"), tags.get("Columns"))))
    return None


def _frame(tags: _Tags, file: File, index: int) -> Frame:
    position, orientation, spacing = tags.placement()
    size, is_signed = max(tags.get("BitsAllocated") // 8, 1), tags.get("PixelRepresentation")
    kind = "f" if is_signed is None and size >= 4 else "i" if is_signed else "u"
    trigger_ms = tags.hint("TriggerTime", "NominalCardiacTriggerDelayTime", macro=SYNCHRONISATION)
    taken = tags.text("AcquisitionDateTime")
    return Frame(
        path=file,
        index=index,
        reference_uid=tags.text("FrameOfReferenceUID"),
        instance_uid=tags.text("SOPInstanceUID"),
        instance_number=int(tags.get("InstanceNumber") or 0),
        series_uid=tags.text("SeriesInstanceUID"),
        series_number=int(tags.get("SeriesNumber") or 0),
        position_mm=np.array(position, float).reshape(3),
        directions=_directions(tuple(orientation)),
        shape=(int(tags.get("Rows")), int(tags.get("Columns"))),
        spacing_mm=np.array(spacing, float).reshape(2),
        dtype=np.dtype(f"{kind}{size}"),
        slope=float(tags.get("RescaleSlope", macro="PixelValueTransformationSequence") or 1),
        intercept=float(tags.get("RescaleIntercept", macro="PixelValueTransformationSequence") or 0),
        trigger_ms=trigger_ms,
        beats_per_minute=None if trigger_ms is None else _beats_per_minute(tags),
        phase=tags.hint("TemporalPositionIndex", "TemporalPositionIdentifier", macro="FrameContentSequence"),
        clocks=(
            clock(
                tags.text("AcquisitionDate") or taken[:8] or tags.text("StudyDate"),
                tags.text("AcquisitionTime") or taken[8:14],
            ),
            clock(tags.text("SeriesDate", "StudyDate"), tags.text("SeriesTime")),
        ),
        identity=_identity(*map(tags.text, IDENTITY)),
        acquisition=_acquisition_of(tags),
    )


def _beats_per_minute(tags: _Tags) -> float | None:
    interval_ms = tags.hint("NominalInterval", "RRIntervalTimeNominal", macro=SYNCHRONISATION)
    return tags.hint("HeartRate", macro=SYNCHRONISATION) or (60_000 / interval_ms if interval_ms else None)


@lru_cache(maxsize=64)
def _directions(orientation: tuple[float, ...]) -> np.ndarray:
    directions = np.array(orientation, float).reshape(2, 3)
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def _acquisition_of(tags: _Tags) -> Acquisition:
    technique = tags.terms("ScanningSequence") or (
        ENHANCED_TECHNIQUES.get(tags.text("EchoPulseSequence"), ""),
        "EP" if tags.get("EchoPlanarPulseSequence") == "YES" else "",
    )
    agents = tags.get("ContrastBolusAgentSequence") or []
    return _acquisition(
        description=tags.text("SeriesDescription"),
        protocol=tags.text("ProtocolName"),
        sequence_name=tags.text("SequenceName", "PulseSequenceName"),
        modality=tags.text("Modality"),
        body_part=tags.text("BodyPartExamined"),
        image_type=(
            *tags.terms("FrameType", "ImageType", macro="MRImageFrameTypeSequence"),
            *tags.terms("ComplexImageComponent", macro="MRImageFrameTypeSequence"),
        ),
        technique=tuple(filter(None, technique)),
        repetition_ms=tags.hint("RepetitionTime", macro="MRTimingAndRelatedParametersSequence") or None,
        echo_ms=tags.hint("EffectiveEchoTime", "EchoTime", macro="MREchoSequence") or None,
        inversion_ms=tags.hint("InversionTimes", "InversionTime", macro="MRModifierSequence") or None,
        b_value=tags.hint("DiffusionBValue", macro="MRDiffusionSequence") or None,
        contrast_agent=tags.text("ContrastBolusAgent")
        or " ".join(str(agent.get("CodeMeaning", "")) for agent in agents),
    )
