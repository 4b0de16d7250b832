"""Make DICOM series of known content: build the datasets, spoil them as a test needs, then `save` them."""

import copy
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.valuerep import format_number_as_ds

PATIENT_NAME = "Secret^Name"
PATIENT_ID = "SECRET-0042"
STUDY_UID = uid.generate_uid(entropy_srcs=["study"])
FRAME_OF_REFERENCE_UID = uid.generate_uid(entropy_srcs=["frame of reference"])


def series(image, number=1, **tags):
    """Return one MR dataset for each slice of `image`, whose voxels are 16-bit integers."""
    series_uid = uid.generate_uid()
    grid = image.grid
    directions = grid.index_to_lps[:3, :3] / grid.spacing_mm
    datasets = []
    for k, pixels in enumerate(image.voxels):
        dataset = _dataset(
            SOPClassUID=uid.MRImageStorage,
            SOPInstanceUID=uid.generate_uid(),
            PatientName=PATIENT_NAME,
            PatientID=PATIENT_ID,
            PatientBirthDate="19500102",
            PatientSex="O",
            StudyInstanceUID=STUDY_UID,
            StudyID="1",
            StudyDate="20200304",
            StudyTime="101112",
            AccessionNumber="SECRET7",
            ReferringPhysicianName="",
            FrameOfReferenceUID=FRAME_OF_REFERENCE_UID,
            Modality="MR",
            SeriesInstanceUID=series_uid,
            SeriesNumber=number,
            SeriesDescription="Scan of Secret",
            InstanceNumber=k + 1,
            ImageType=["ORIGINAL", "PRIMARY", "M"],
            ImagePositionPatient=decimals(grid.to_lps_mm([k, 0, 0])),
            ImageOrientationPatient=decimals([*directions[:, 2], *directions[:, 1]]),
            PixelSpacing=decimals(grid.spacing_mm[1:]),
            SliceThickness=decimals(grid.spacing_mm)[0],
            Rows=pixels.shape[0],
            Columns=pixels.shape[1],
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            BitsAllocated=16,
            BitsStored=16,
            HighBit=15,
            PixelRepresentation=int(pixels.dtype.kind == "i"),
            PixelData=pixels.astype("<i2").tobytes(),
        )
        dataset.update(tags)
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        datasets.append(dataset)
    return datasets


def cine_series(cine, number=1, *, series_per_slice=False, **tags):
    """Return the datasets of a cine, slice by slice, with the phases of each in order."""
    phases = [series(cine.frame(t), number, **tags) for t in range(len(cine.frames))]
    datasets = []
    for k, of_slice in enumerate(zip(*phases, strict=True)):
        series_uid = uid.generate_uid() if series_per_slice else phases[0][0].SeriesInstanceUID
        for t, dataset in enumerate(of_slice):
            dataset.SeriesInstanceUID = series_uid
            dataset.SeriesNumber = number + k * series_per_slice
            dataset.InstanceNumber = (t if series_per_slice else len(datasets)) + 1
            if cine.times_ms is not None:
                dataset.TriggerTime = decimals(cine.times_ms)[t]
            datasets.append(dataset)
    return datasets


def enhanced(datasets):
    """Join single frames into one enhanced multi-frame dataset."""
    joined = copy.deepcopy(datasets[0])
    joined.SOPClassUID = uid.EnhancedMRImageStorage
    joined.NumberOfFrames = len(datasets)
    joined.PixelData = b"".join(dataset.PixelData for dataset in datasets)
    joined.SharedFunctionalGroupsSequence = [
        _dataset(
            PixelMeasuresSequence=[_dataset(PixelSpacing=joined.PixelSpacing)],
            PlaneOrientationSequence=[_dataset(ImageOrientationPatient=joined.ImageOrientationPatient)],
        )
    ]
    joined.PerFrameFunctionalGroupsSequence = [_functional_group(dataset) for dataset in datasets]
    for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "TriggerTime"):
        joined.pop(keyword, None)
    return joined


def compress(dataset, codec):
    """Compress without loss, as "RLE", "JPEG" or "JPEG2000"."""
    if codec == "RLE":
        dataset.compress(uid.RLELossless)
        return dataset
    pixels = dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns)
    frames = []
    with TemporaryDirectory() as folder:
        path = Path(folder) / "frame.dcm"
        for frame in pixels:
            sitk.WriteImage(sitk.GetImageFromArray(frame), path, useCompression=True, compressor=codec)
            encoded = pydicom.dcmread(path)
            frames.extend(pydicom.encaps.generate_frames(encoded.PixelData, number_of_frames=1))
    dataset.file_meta.TransferSyntaxUID = encoded.file_meta.TransferSyntaxUID
    dataset.add(pydicom.DataElement("PixelData", "OB", pydicom.encaps.encapsulate(frames), None, True))
    return dataset


def save(datasets, folder):
    """Write the datasets under names that have no suffix and say nothing of their order."""
    folder.mkdir(parents=True, exist_ok=True)
    first = len(list(folder.iterdir()))
    names = np.random.default_rng(0).permutation(len(datasets)) + first
    for name, dataset in zip(names, datasets, strict=True):
        dataset.save_as(folder / f"IM{name:04}", enforce_file_format=True)
    return folder


def decimals(numbers):
    return [format_number_as_ds(float(number)) for number in numbers]


def _functional_group(dataset):
    rescale = _dataset(
        RescaleSlope=dataset.get("RescaleSlope", 1), RescaleIntercept=dataset.get("RescaleIntercept", 0)
    )
    group = _dataset(
        PlanePositionSequence=[_dataset(ImagePositionPatient=dataset.ImagePositionPatient)],
        PixelValueTransformationSequence=[rescale],
    )
    if "TriggerTime" in dataset:
        trigger = _dataset(NominalCardiacTriggerDelayTime=float(dataset.TriggerTime))
        group.CardiacSynchronizationSequence = [trigger]
    return group


def _dataset(**tags):
    dataset = Dataset()
    dataset.update(tags)
    return dataset
