"""The DICOM images on which a result lies."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import permutations, product
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.uid import UID, generate_uid
from pydicom.valuerep import DA, TM

from SegmentationUncertaintyLib.core.catalogue import Phase, study_named
from SegmentationUncertaintyLib.core.declarations import Form
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.io.images.archives import File
from SegmentationUncertaintyLib.io.images.dicom.headers import opened
from SegmentationUncertaintyLib.io.images.dicom.pixels import read_voxels
from SegmentationUncertaintyLib.io.images.formats import header_reader, refusing
from SegmentationUncertaintyLib.io.images.frames import Frame
from SegmentationUncertaintyLib.io.images.stacks import Stack, find_stack
from SegmentationUncertaintyLib.io.input_files import split_address

# Slicer and converters round positions, and even out the steps between slices.
SAME_POSITION_VOXELS = 0.2
LEAST_LIKENESS = 0.7
REQUIRED_TEXTS = ("PatientName", "PatientID", "StudyID", "AccessionNumber", "ReferringPhysicianName")
OPTIONAL_TEXTS = ("IssuerOfPatientID", "StudyDescription")
POSSIBLE_FORMATS = (
    "The result folder already holds what is possible without DICOM: the segmentation as .seg.nrrd, the "
    "probabilities as NRRD, measurements.csv and report.html."
)


@dataclass(frozen=True, eq=False)
class SourceSlice:
    """`image` holds the UIDs of the slice's file. `frame_number` counts from 1, in a multi-frame file."""

    frame: Frame
    image: Dataset
    frame_number: int | None


@dataclass(frozen=True, eq=False)
class Source:
    """One phase's slices.

    Attributes
    ----------
    order, flipped
        `np.flip(voxels.transpose(order), flipped)` carries an array of the result onto `grid`.
    identity
        The patient and the study, which the exported files repeat.
    """

    slices: list[SourceSlice]
    grid: Grid
    order: tuple[int, ...]
    flipped: tuple[int, ...]
    identity: Dataset
    frame_of_reference_uid: str
    is_lossy: bool
    notes: list[str]

    def images(self) -> list[Dataset]:
        return list({plane.image.SOPInstanceUID: plane.image for plane in self.slices}.values())


def find_sources(result: Path, prediction: Prediction, given: list[Path]) -> dict[Phase, Source]:
    """Find each phase's slices among the `given` series, or without any in what was analysed."""
    phases = list(prediction.phases)
    paths = given or _analysed(result, prediction)
    if len(paths) > len(phases):
        raise InputError(
            f"{len(paths)} sources were given. Give the one series on whose grid the result lies."
        )
    is_cine = len(paths) < len(phases)
    volumes = [volume for path in paths for volume in _volumes(path, prediction, is_cine=is_cine)]
    if prediction.curve and is_cine:
        if len(volumes) != (count := len(next(iter(prediction.curve.volumes_ml.values())))):
            raise InputError(
                f"{paths[0]} has {len(volumes)} phases, but the analysed cine had {count}. Give that one."
            )
        volumes = [volumes[prediction.curve.ed_frame], volumes[prediction.curve.es_frame]]
    elif given and len(phases) > 1:
        # A result of several stacks does not know where they came from, so their pixels tell the phases.
        volumes = [max(volumes, key=partial(_likeness, stored)) for stored in prediction.backdrops.values()]
    for stored, volume in zip(prediction.backdrops.values(), volumes if given else (), strict=False):
        if _likeness(stored, volume) < LEAST_LIKENESS:
            raise InputError(
                f"{volume[0]} lies where the result does, but shows something else: it may be another "
                "patient's. Give the series that was analysed."
            )
    return {
        phase: _source(*volume, prediction.phases[phase].grid)
        for phase, volume in zip(phases, volumes, strict=True)
    }


def _analysed(result: Path, prediction: Prediction) -> list[Path]:
    sources = prediction.sources
    paths = [sources[phase] for phase in prediction.phases if phase in sources]
    paths = (
        paths
        or [sources[name] for name in study_named(prediction.conditions.study).inputs if name in sources][:1]
    )
    if not paths or not all(split_address(path)[0].exists() for path in paths):
        raise InputError(
            f"The images that {result} was computed from are not known, or no longer there. Name their DICOM "
            f"folder with --source. {POSSIBLE_FORMATS}"
        )
    return paths


def _volumes(path: Path, prediction: Prediction, *, is_cine: bool) -> list[tuple[Path, Stack]]:
    """Return each time point of the series, once it is known to lie where the result does."""
    with refusing(path):
        stack = None if header_reader(path) else find_stack(path, cine=is_cine)
    if stack is None or not stack.frames[0][0].is_dicom:
        raise InputError(
            f"{path} is not DICOM, so it has no patient, study or images for a DICOM object to refer to. If "
            f"it was converted from DICOM, name that folder with --source. {POSSIBLE_FORMATS}"
        )
    with refusing(path):
        grid = next(iter(prediction.phases.values())).grid
        if not any(_reorderings(grid, stack.grid)):
            study = study_named(prediction.conditions.study)
            scans = ", ".join(study.input_label(name) for name in study.inputs_of(Form.SCAN))
            raise InputError(
                f"its geometry ({stack.grid.describe()}) is not the result's ({grid.describe()}) in size, "
                f"position or direction. Give the series that was analysed: the first given among {scans}."
            )
    return [(path, Stack([frames], stack.grid)) for frames in stack.frames]


def _reorderings(grid: Grid, target: Grid) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    """Yield the order and flips of axes, if any, that put every voxel of `grid` on one of `target`."""
    corners = target.to_index(target.corners_lps_mm())
    for order, flips in product(permutations(range(3)), product((False, True), repeat=3)):
        flipped = tuple(axis for axis in range(3) if flips[axis])
        turned = grid.reordered(order, flipped)
        if np.abs(target.to_index(turned.corners_lps_mm()) - corners).max() < SAME_POSITION_VOXELS and (
            turned.shape == target.shape
        ):
            yield order, flipped


def _likeness(stored: Mapping[str, Image], volume: tuple[Path, Stack]) -> float:
    """Return the best correlation of a volume with the stored images, or 1 if they are all blank."""
    path, stack = volume
    with refusing(path):
        image = Image(read_voxels(stack)[0].astype(np.float32), stack.grid)
    correlations = []
    for backdrop in stored.values():
        unclipped = (backdrop.voxels > 0) & (backdrop.voxels < 255)
        if len(np.unique(backdrop.voxels[unclipped])) > 1:
            pairs = image.resampled(backdrop.grid).voxels[unclipped], backdrop.voxels[unclipped]
            correlations.append(np.corrcoef(*pairs)[0, 1] if np.ptp(pairs[0]) else 0)
    return float(max(correlations, default=1))


def _source(path: Path, stack: Stack, grid: Grid) -> Source:
    (frames,) = stack.frames
    headers: dict[File, Dataset] = {}
    with refusing(path):
        for file in dict.fromkeys(frame.path for frame in frames):
            with opened(file, stop_before_pixels=True) as dataset:
                headers[file] = _header(dataset)
        with opened(frames[0].path, stop_before_pixels=True) as dataset:
            identity = _identity(dataset)

    notes = []
    frame_of_reference_uid, *others = dict.fromkeys(header.FrameOfReferenceUID for header in headers.values())
    if others or not frame_of_reference_uid:
        frame_of_reference_uid = frame_of_reference_uid if frame_of_reference_uid.is_valid else generate_uid()
        notes.append(
            "The source images share no frame of reference, so a viewer may need to match the segmentation "
            "to them by the images that it refers to."
        )
    uids = [
        element.value
        for header in headers.values()
        for element in header
        if element.VR == "UI" and element.value
    ]
    if not all(uid.is_valid for uid in uids):
        notes.append(
            "The source has invalid UIDs. References must repeat them, and a strict archive may object."
        )
    slices = [
        SourceSlice(
            frame, headers[frame.path], frame.index + 1 if headers[frame.path].NumberOfFrames else None
        )
        for frame in frames
    ]
    return Source(
        slices,
        stack.grid,
        *next(_reorderings(grid, stack.grid)),
        identity,
        frame_of_reference_uid=frame_of_reference_uid,
        is_lossy=any(header.LossyImageCompression == "01" for header in headers.values()),
        notes=notes,
    )


def _header(dataset: Dataset) -> Dataset:
    header = Dataset()
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID"):
        if not dataset.get(keyword):
            raise InputError(
                f"an image has no {keyword}, so nothing can refer to it. Export the series again."
            )
        setattr(header, keyword, dataset.get(keyword))
    header.FrameOfReferenceUID = UID(dataset.get("FrameOfReferenceUID") or "")
    header.LossyImageCompression = dataset.get("LossyImageCompression")
    # Some single images carry this attribute, but a frame number may point only into a multi-frame one.
    header.NumberOfFrames = (
        dataset.get("NumberOfFrames")
        if "SharedFunctionalGroupsSequence" in dataset or (dataset.get("NumberOfFrames") or 1) > 1
        else None
    )
    return header


def _identity(dataset: Dataset) -> Dataset:
    """Copy the patient and the study. What anonymisation has left invalid stays blank."""
    identity = Dataset()
    identity.SpecificCharacterSet = "ISO_IR 192"
    identity.StudyInstanceUID = dataset.StudyInstanceUID
    for keyword in (*REQUIRED_TEXTS, *filter(dataset.get, OPTIONAL_TEXTS)):
        setattr(identity, keyword, str(dataset.get(keyword) or ""))
    identity.PatientSex = dataset.get("PatientSex") if dataset.get("PatientSex") in ("M", "F", "O") else ""
    for keyword, kind in (("PatientBirthDate", DA), ("StudyDate", DA), ("StudyTime", TM)):
        setattr(identity, keyword, "")
        with suppress(ValueError):
            setattr(identity, keyword, str(kind(dataset.get(keyword)) or ""))
    return identity
