"""Files written by other projects: each is read as an independent reader reads it, or refused."""

import shutil

import nibabel as nib
import nrrd
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.images.files import read_cine, read_image
from SegmentationUncertaintyLib.io.images.segmentation_sources import read_segmentation
from Testing.images.volumes import assert_same, nifti_affine


@pytest.fixture
def formats(real_data):
    return real_data / "formats"


def read_by_itk(folder):
    return Image.from_itk(sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))))


@pytest.mark.parametrize(
    "name", ["anatomical.nii", "resampled_anat_moved.nii", "standard.nii.gz", "BallBinary30x30x30.nii.gz"]
)
def test_nifti_volumes_equal_nibabel(formats, name):
    found, expected = read_image(formats / "nifti" / name), nib.load(formats / "nifti" / name)
    np.testing.assert_array_equal(found.voxels, expected.get_fdata().T)
    np.testing.assert_allclose(nifti_affine(found.grid), expected.affine, atol=1e-4)


@pytest.mark.parametrize("name", ["example4d.nii.gz", "example_nifti2.nii.gz", "functional.nii"])
def test_4d_nifti_equals_nibabel_and_is_no_volume(formats, name):
    found, expected = read_cine(formats / "nifti" / name), nib.load(formats / "nifti" / name)
    np.testing.assert_allclose(found.frames, expected.get_fdata().T, rtol=1e-6)
    np.testing.assert_allclose(nifti_affine(found.grid), expected.affine, atol=1e-4)
    with pytest.raises(InputError, match="4D image"):
        read_image(formats / "nifti" / name)


@pytest.mark.parametrize("name", ["BallBinary30x30x30.nhdr", "BallBinary30x30x30_bz2.nrrd"])
def test_the_ball_is_the_same_in_every_format(formats, name):
    assert_same(read_image(formats / "nrrd" / name), read_image(formats / "nifti/BallBinary30x30x30.nii.gz"))


def test_the_chest_ct_equals_itk(formats):
    path = formats / "nrrd/CTChest4.nrrd"
    assert_same(read_image(path), Image.from_itk(sitk.ReadImage(path)))


@pytest.mark.parametrize(("name", "count"), [("Segmentation", 7), ("SegmentationOverlapping", 8)])
def test_slicer_segmentations_lie_on_their_ct(formats, name, count):
    path = formats / f"nrrd/{name}.seg.nrrd"
    found = read_segmentation(path)
    assert found.grid.matches(read_image(formats / "nrrd/CTChest4.nrrd").grid)
    layers = nrrd.read(str(path))[0].reshape(-1, 128, 128, 34)
    expected = [layers[0] == value for value in range(1, 8)] + [layer == 1 for layer in layers[1:]]
    np.testing.assert_array_equal([segment.on_grid(found.grid).T for segment in found.segments], expected)
    assert len(found.segments) == count
    assert found.segments[0].name == "ribs" and "SCT^113197003^Rib" in found.segments[0].terminology


def test_regular_ct_series_equal_itk(formats, tmp_path):
    for name in ("17136", "17166", "17196"):
        shutil.copy(formats / "dicom/ct_gap" / name, tmp_path)
    for folder in (formats / "dicom/ct_descending", tmp_path):
        assert_same(read_image(folder), read_by_itk(folder))


@pytest.mark.parametrize("encoding", ["", "_implicit", "_bigendian", "_jp2klossless"])
def test_the_mr_slice_is_refused_alone_and_decoded_in_a_stack(formats, tmp_path, encoding):
    path = formats / f"dicom/MR_small{encoding}.dcm"
    with pytest.raises(InputError, match="single slice"):
        read_image(path)
    dataset = pydicom.dcmread(path)
    for k in range(2):
        dataset.ImagePositionPatient[2] = k
        dataset.save_as(tmp_path / str(k))
    expected = pydicom.dcmread(formats / "dicom/MR_small.dcm").pixel_array
    np.testing.assert_array_equal(read_image(tmp_path).voxels, [expected] * 2)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("nrrd/BallBinary30x30x30.raw", "Give a DICOM folder or a zip of one, or a NIfTI"),
        ("nrrd/test2d_ascii.nrrd", "2D image"),
        ("nrrd/test_simple4d_raw.nrrd", "single slice"),
        ("nrrd/SegmentationOverlapping.seg.nrrd", "2 volumes"),
        ("dicom/ct_gap", "unevenly spaced, from 1.25 to 202.5 mm"),
        ("dicom/seg/seg_image_ct_binary.dcm", "DICOM segmentation"),
        ("dicom/seg/seg_image_ct_true_fractional.dcm", "DICOM segmentation"),
    ],
)
def test_what_is_no_volume_is_refused_with_the_reason(formats, name, cause):
    with pytest.raises(InputError, match=cause):
        read_image(formats / name)
