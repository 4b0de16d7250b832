"""DICOM segmentations and structure sets of known content, for a series of `dicom_series`."""

import numpy as np
from pydicom import uid
from skimage.measure import find_contours

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from Testing.images import dicom_series
from Testing.images.test_segmentation_sources import item, saved_dicom

GRID = Grid.axial((24, 40, 40), (2.0, 1.0, 1.0))
IDENTITY = {
    "PatientName": dicom_series.PATIENT_NAME,
    "PatientID": dicom_series.PATIENT_ID,
    "StudyInstanceUID": dicom_series.STUDY_UID,
    "FrameOfReferenceUID": dicom_series.FRAME_OF_REFERENCE_UID,
}


def radius_mm(grid=GRID):
    return np.linalg.norm(grid.to_lps_mm(np.moveaxis(np.indices(grid.shape), 0, -1)) - [20, 20, 24], axis=-1)


def write_scan(mask, folder, grid=GRID, **tags):
    voxels = np.random.default_rng(0).normal(100 + 100 * mask, 5).astype(np.int16)
    return dicom_series.save(dicom_series.series(Image(voxels, grid), **tags), folder)


def outlines_mm(mask, grid=GRID):
    lines = ((k, line[:-1]) for k, plane in enumerate(mask) for line in find_contours(plane, 0.5))
    return [grid.to_lps_mm(np.insert(line, 0, k, axis=1)) for k, line in lines]


def write_structure_set(path, regions, **tags):
    """`regions` has, by name, the points of each contour."""
    tags = IDENTITY | tags
    frame = {"ReferencedFrameOfReferenceUID": tags["FrameOfReferenceUID"]}
    contours = [
        [
            item(ContourGeometricType="CLOSED_PLANAR", ContourData=np.ravel(line).round(3).tolist())
            for line in own
        ]
        for own in regions.values()
    ]
    return saved_dicom(
        path,
        uid.RTStructureSetStorage,
        Modality="RTSTRUCT",
        StructureSetROISequence=[item(ROINumber=n, ROIName=name, **frame) for n, name in enumerate(regions)],
        ROIContourSequence=[
            item(ReferencedROINumber=n, ContourSequence=own) for n, own in enumerate(contours)
        ],
        **tags,
    )


def write_seg(path, mask, *, level=1, codec=None, measures=None, **tags):
    """Write one fractional segment, without its empty frames."""
    slices = np.flatnonzero(mask.any(axis=(1, 2)))
    dataset = dicom_series.series(Image(mask.astype(np.int16), GRID))[0]
    del dataset.SliceThickness
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        PixelMeasuresSequence=[item(PixelSpacing=[1, 1], **measures or {})],
        SegmentIdentificationSequence=[item(ReferencedSegmentNumber=1)],
    )
    places = [item(ImagePositionPatient=GRID.to_lps_mm([k, 0, 0]).tolist()) for k in slices]
    own = item(
        SOPClassUID=uid.SegmentationStorage,
        Modality="SEG",
        SegmentationType="FRACTIONAL",
        MaximumFractionalValue=255,
        NumberOfFrames=len(slices),
        BitsAllocated=8,
        BitsStored=8,
        HighBit=7,
        PixelRepresentation=0,
        PixelData=(mask[slices] * np.uint8(level)).tobytes(),
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=[item(PlanePositionSequence=[place]) for place in places],
        SegmentSequence=[item(SegmentNumber=1, SegmentLabel="lesion")],
        **tags,
    )
    dataset.update(own)
    (dicom_series.compress(dataset, codec) if codec else dataset).save_as(path, enforce_file_format=True)
    return path
