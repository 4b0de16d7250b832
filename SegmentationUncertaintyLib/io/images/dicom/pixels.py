"""The voxels of a stack."""

from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import uid

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.io.images.archives import File
from SegmentationUncertaintyLib.io.images.dicom.headers import opened
from SegmentationUncertaintyLib.io.images.formats import header_reader
from SegmentationUncertaintyLib.io.images.header import check_size, rescaled
from SegmentationUncertaintyLib.io.images.stacks import Stack

DECODER_KEYWORDS = {
    *("SamplesPerPixel", "PhotometricInterpretation", "NumberOfFrames", "Rows", "Columns"),
    *("BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation", "PixelData"),
}


def read_voxels(stack: Stack) -> np.ndarray:
    """Return an array of shape (t, k, j, i), with each frame's own slope and intercept applied."""
    frames = [frame for phase in stack.frames for frame in phase]
    places = defaultdict(list)
    for place, frame in enumerate(frames):
        places[frame.path].append(place)
    stored = np.empty((len(frames), *frames[0].shape), np.result_type(*{frame.dtype for frame in frames}))
    for file, places_of_file in places.items():
        pixels = _planes(file, frames[0].shape)
        for place in places_of_file:
            stored[place] = pixels[frames[place].index]
    slopes, intercepts = np.array([(frame.slope, frame.intercept) for frame in frames]).T[..., None, None]
    return rescaled(stored, slopes, intercepts).reshape(len(stack.frames), *stack.grid.shape)


def _planes(file: File, shape: tuple[int, int]) -> np.ndarray:
    if reader := header_reader(file):
        return reader(file).read().reshape(-1, *shape)
    with opened(file) as dataset:
        return decoded(dataset).reshape(-1, *shape)


def decoded(dataset: pydicom.Dataset) -> np.ndarray:
    check_size(
        [dataset.Columns, dataset.Rows, int(dataset.get("NumberOfFrames") or 1)], dataset.BitsAllocated // 8
    )
    # A file without a meta header is in the standard's default encoding.
    syntax = dataset.file_meta.setdefault("TransferSyntaxUID", uid.ImplicitVRLittleEndian).value
    return _decompressed(dataset) if syntax.is_compressed else dataset.pixel_array


def _decompressed(source: pydicom.Dataset) -> np.ndarray:
    """Decode with ITK, which unlike pydicom has every common codec built in.

    ITK gets a copy of the pixels alone, so that it neither rescales nor inverts them, and never meets the
    user's path, which it cannot open on Windows unless it is ASCII.
    """
    syntax, dataset = source.file_meta.TransferSyntaxUID, pydicom.Dataset()
    dataset.update(
        {source[keyword].tag: source[keyword] for keyword in DECODER_KEYWORDS if keyword in source}
    )
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.preamble = bytes(128)
    dataset.PhotometricInterpretation = "MONOCHROME2"
    dataset.SOPClassUID = uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    dataset.file_meta.MediaStorageSOPClassUID = dataset.SOPClassUID
    with TemporaryDirectory() as folder:
        copy = Path(folder) / "pixels.dcm"
        dataset.save_as(copy)
        try:
            return sitk.GetArrayFromImage(sitk.ReadImage(str(copy), imageIO="GDCMImageIO"))
        except RuntimeError:
            raise InputError(
                f"its pixels ({syntax.name}) are damaged or cannot be decoded. "
                "Export the series again without compression."
            ) from None
