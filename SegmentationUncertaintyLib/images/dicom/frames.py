"""Find the 2D images under a path, and where and when each was taken."""

import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.errors import BytesLengthException, InvalidDicomError

from SegmentationUncertaintyLib.errors import InputError

MAX_FILES = 50_000
SCOUT_WORDS = ("localizer", "localiser", "scout", "survey", "topogram")
NOT_MAGNITUDE = {"P", "PHASE", "PHASE MAP", "VELOCITY MAP", "R", "REAL", "I", "IMAGINARY"}
PIXEL_KEYWORDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
UNPLACED = "images without a position, orientation or pixel size"
DAMAGE = (
    *(EOFError, OSError, ValueError, TypeError, LookupError, AttributeError, RuntimeError),
    *(struct.error, BytesLengthException, InvalidDicomError),
)


@dataclass(frozen=True, eq=False)
class Frame:
    """One 2D image: frame `index` of the file at `path`.

    Attributes
    ----------
    directions
        Unit vectors along a row and down a column, of shape (2, 3).
    shape, spacing_mm
        In array order: rows, then columns.
    phase
        The header's temporal position, if it has one.
    """

    path: Path
    index: int
    instance_uid: str
    instance_number: int
    series_uid: str
    series_number: int
    position_mm: np.ndarray
    directions: np.ndarray
    shape: tuple[int, int]
    spacing_mm: np.ndarray
    dtype: np.dtype
    slope: float
    intercept: float
    trigger_ms: float | None
    beats_per_minute: float | None
    phase: float | None
    is_scout: bool
    is_magnitude: bool

    @property
    def normal(self) -> np.ndarray:
        normal = np.cross(*self.directions)
        return normal / np.linalg.norm(normal)


def find_frames(path: Path) -> list[Frame]:
    """Return the grey-value images of a file, or of a folder at any depth. A copied file counts once."""
    files = list(islice(path.rglob("*"), MAX_FILES + 1)) if path.is_dir() else [path]
    if len(files) > MAX_FILES:
        raise InputError(f"it holds more than {MAX_FILES:,} files. Give the folder of one series or study.")
    frames: dict[tuple, Frame] = {}
    unusable = set()
    unplaced = {}
    for file in filter(_is_dicom, sorted(files)):
        with opened(file, defer_size=4096) as dataset:
            if kind := _unusable_kind(dataset):
                unusable.add(kind)
                if kind == UNPLACED:
                    unplaced[str(dataset.get("SeriesInstanceUID")), (dataset.Rows, dataset.Columns)] = file
                continue
            for frame in _frames(dataset, file):
                # Some anonymisers give every file the same UID, so that alone does not make a copy.
                identity = frame.series_uid, frame.instance_uid, frame.instance_number, frame.index
                frames.setdefault((*identity, frame.trigger_ms, *frame.position_mm), frame)
    for frame in frames.values():
        if odd_file := unplaced.get((frame.series_uid, frame.shape)):
            raise InputError(
                f"{odd_file.name} lacks the position, orientation or pixel size that the rest of its series "
                "has. Export the series again, or remove that file if it is no slice."
            )
    if frames:
        return list(frames.values())
    if unusable:
        raise InputError(
            f"it holds only {' and '.join(sorted(unusable))}. Give the original series, or load this in "
            "Slicer and save it as NRRD."
        )
    raise InputError(
        "it holds no DICOM images. Give a DICOM folder, or one NIfTI (.nii, .nii.gz), NRRD (.nrrd, .nhdr) "
        "or MetaImage (.mha, .mhd) file. Unpack an archive first."
    )


@contextmanager
def opened(file: Path, *, defer_size: int | None = None) -> Iterator[pydicom.Dataset]:
    """Parse a file. pydicom's warnings and errors quote header values, so none of them gets out."""
    quiet = warnings.catch_warnings(action="ignore")
    with file.open("rb") as stream, quiet, pydicom.config.disable_value_validation():
        try:
            yield pydicom.dcmread(stream, defer_size=defer_size, force=True)
        except InputError:
            raise
        except DAMAGE:
            raise InputError(f"{file.name} is truncated or damaged. Copy or export it again.") from None


def _is_dicom(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        start = stream.read(132)
    # A copy that stopped within the preamble can be told only by its name.
    if not any(start[:128]) and len(start) < 132:
        return file.suffix.lower() in (".dcm", ".ima")
    # Old archives drop the preamble, and start with one of the first tags of group 2 or 8.
    return start[128:] == b"DICM" or (
        len(start) == 132 and start[:2] in (b"\2\0", b"\x08\0") and start[3] == 0
    )


def _unusable_kind(dataset: pydicom.Dataset) -> str | None:
    if not any(keyword in dataset for keyword in PIXEL_KEYWORDS):
        # Passing over an image that was cut short could silently lose the first or last slice.
        sop_class = dataset.file_meta.get("MediaStorageSOPClassUID") or dataset.get("SOPClassUID")
        if not dataset or not sop_class or "Image Storage" in sop_class.name:
            raise EOFError
        return "DICOM files without images"
    if dataset.get("Modality") == "SEG":
        return "a DICOM segmentation (SEG)"
    if dataset.get("SamplesPerPixel", 1) > 1 or dataset.get("PhotometricInterpretation") == "PALETTE COLOR":
        return "colour images"
    if "MOSAIC" in (dataset.get("ImageType") or ()):
        return "mosaic images"
    first = _FrameTags(dataset, 0)
    is_placed = first.position() and any(first.orientation() or [0]) and min(first.spacing() or [0]) > 0
    if not is_placed or int(dataset.get("NumberOfFrames") or 1) != _described_frames(dataset):
        return UNPLACED
    return None


def _described_frames(dataset: pydicom.Dataset) -> int:
    return len(dataset.get("PerFrameFunctionalGroupsSequence") or [dataset])


def _frames(dataset: pydicom.Dataset, file: Path) -> Iterator[Frame]:
    description = str(dataset.get("SeriesDescription", "")).lower()
    kind = "f" if "PixelData" not in dataset else "i" if dataset.get("PixelRepresentation") else "u"
    for index in range(_described_frames(dataset)):
        tags = _FrameTags(dataset, index)
        image_type = tags.get("MRImageFrameTypeSequence", "FrameType", "ImageType") or []
        component = tags.get("MRImageFrameTypeSequence", "ComplexImageComponent")
        trigger_ms = tags.get(
            "CardiacSynchronizationSequence", "TriggerTime", "NominalCardiacTriggerDelayTime"
        )
        phase = tags.get("FrameContentSequence", "TemporalPositionIndex", "TemporalPositionIdentifier")
        directions = np.array(tags.orientation(), float).reshape(2, 3)
        yield Frame(
            path=file,
            index=index,
            instance_uid=str(dataset.get("SOPInstanceUID")),
            instance_number=int(dataset.get("InstanceNumber") or 0),
            series_uid=str(dataset.get("SeriesInstanceUID")),
            series_number=int(dataset.get("SeriesNumber") or 0),
            position_mm=np.array(tags.position(), float).reshape(3),
            directions=directions / np.linalg.norm(directions, axis=1, keepdims=True),
            shape=(int(dataset.Rows), int(dataset.Columns)),
            spacing_mm=np.array(tags.spacing(), float).reshape(2),
            dtype=np.dtype(f"{kind}{max(dataset.BitsAllocated // 8, 1)}"),
            slope=float(tags.get("PixelValueTransformationSequence", "RescaleSlope") or 1),
            intercept=float(tags.get("PixelValueTransformationSequence", "RescaleIntercept") or 0),
            trigger_ms=None if trigger_ms is None else float(trigger_ms),
            beats_per_minute=None if trigger_ms is None else tags.beats_per_minute(),
            phase=None if phase is None else float(phase),
            is_scout="LOCALIZER" in image_type or any(word in description for word in SCOUT_WORDS),
            is_magnitude=NOT_MAGNITUDE.isdisjoint([*image_type[2:], component]),
        )


@dataclass(frozen=True)
class _FrameTags:
    """One frame's attributes, from its own functional group, the shared one or the top level."""

    dataset: pydicom.Dataset
    index: int

    def get(self, macro: str, *keywords: str) -> Any:
        own = self.dataset.get("PerFrameFunctionalGroupsSequence")
        groups = [
            *([own[self.index]] if own else []),
            *(self.dataset.get("SharedFunctionalGroupsSequence") or []),
        ]
        places = [*(item for group in groups for item in group.get(macro) or []), self.dataset]
        values = (place.get(keyword) for place in places for keyword in keywords)
        return next((value for value in values if value not in (None, "")), None)

    def position(self) -> Any:
        return self.get("PlanePositionSequence", "ImagePositionPatient")

    def orientation(self) -> Any:
        return self.get("PlaneOrientationSequence", "ImageOrientationPatient")

    def spacing(self) -> Any:
        return self.get("PixelMeasuresSequence", "PixelSpacing")

    def beats_per_minute(self) -> float | None:
        """A rate that cannot be read is unknown: the image is no worse for it."""
        with suppress(ValueError, TypeError, ZeroDivisionError):
            macro = "CardiacSynchronizationSequence"
            rate = float(self.get(macro, "HeartRate") or 0)
            return rate or 60_000 / float(self.get(macro, "NominalInterval", "RRIntervalTimeNominal"))
        return None
