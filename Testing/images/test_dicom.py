import shutil
import warnings

import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.fileset import FileSet

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.images import archives
from SegmentationUncertaintyLib.io.images.files import read_image
from Testing.images.dicom_series import compress, decimals, enhanced, save, series
from Testing.images.volumes import assert_same, numbered, oblique_grid, sheared, stored_as

IMAGE = numbered()


def refusal(folder):
    with pytest.raises(InputError) as error:
        read_image(folder)
    message = str(error.value)
    assert message.startswith(str(folder))
    assert "secret" not in message.lower() and uid.PYDICOM_ROOT_UID not in message
    return message


def three_planes(**tags):
    planes = [oblique_grid((3, 4, 4), degrees=turn) for turn in [(0, 0, 0), (90, 0, 0), (0, 90, 0)]]
    tags["SeriesInstanceUID"] = uid.generate_uid()
    return [dataset for grid in planes for dataset in series(numbered(grid), 9, **tags)]


def test_geometry_comes_from_position_and_orientation_alone(tmp_path):
    datasets = series(IMAGE, SliceThickness=1, SpacingBetweenSlices=7)
    for dataset, number in zip(datasets, [3, 1, 5, 2, 4], strict=True):
        dataset.InstanceNumber = dataset.SliceLocation = number
    assert_same(read_image(save(datasets, tmp_path)), IMAGE)


def test_slices_acquired_against_their_normal_are_the_same_volume(tmp_path):
    assert_same(read_image(save(series(stored_as(IMAGE, flipped=(0,))), tmp_path)), IMAGE)


def test_rounded_positions_are_tolerated(tmp_path):
    datasets = series(IMAGE)
    for dataset in datasets:
        dataset.ImagePositionPatient = decimals(np.round(dataset.ImagePositionPatient, 1))
        dataset.ImageOrientationPatient = decimals(np.round(dataset.ImageOrientationPatient, 3))
    assert read_image(save(datasets, tmp_path)).grid.voxel_ml == pytest.approx(IMAGE.grid.voxel_ml, rel=0.01)


def test_a_scanner_export_is_found_among_stray_files(tmp_path):
    export = tmp_path / "Müller 患者 export"
    file_set = FileSet()
    for dataset in series(IMAGE):
        file_set.add(dataset)
    file_set.write(export)
    for name, content in {"README.txt": b"x" * 500, ".DS_Store": b"\0\0\0\1Bud1", "lock": b""}.items():
        (export / name).write_bytes(content)
    (report,) = series(numbered(oblique_grid((1, 2, 2))), 7, SOPClassUID=uid.BasicTextSRStorage)
    del report.PixelData
    (capture,) = series(numbered(oblique_grid((1, 2, 2))), 8)
    del capture.ImagePositionPatient
    save([report, capture], export / "other")
    assert_same(read_image(export), IMAGE)
    assert_same(read_image(export / "DICOMDIR"), IMAGE)


@pytest.mark.parametrize(
    "scout",
    [
        three_planes,
        lambda: series(numbered(), 2, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]),
        lambda: series(numbered(), 2, SeriesDescription="AAHead_Scout"),
    ],
)
def test_scouts_are_left_aside(tmp_path, scout):
    image = Image(IMAGE.voxels + 1, IMAGE.grid)
    assert_same(read_image(save(scout() + series(image), tmp_path)), image)


def test_a_reference_picture_and_phase_images_within_the_series_are_left_aside(tmp_path):
    datasets = series(IMAGE)
    same = {"SeriesInstanceUID": datasets[0].SeriesInstanceUID}
    picture = series(numbered(oblique_grid((1, 6, 8), degrees=(90, 0, 0))), **same)
    phase = series(Image(-IMAGE.voxels, IMAGE.grid), ImageType=["ORIGINAL", "PRIMARY", "P"], **same)
    assert_same(read_image(save(picture + phase + datasets, tmp_path)), IMAGE)


@pytest.mark.parametrize("keyword", ["SeriesInstanceUID", "FrameOfReferenceUID", "StudyInstanceUID"])
def test_an_anonymiser_may_give_each_file_its_own_uid(tmp_path, keyword):
    datasets = series(IMAGE, SOPInstanceUID="1.2.3")
    for dataset in datasets:
        setattr(dataset, keyword, uid.generate_uid())
    assert_same(read_image(save(datasets, tmp_path)), IMAGE)


def test_invalid_header_values_reach_no_warning_or_log(tmp_path, caplog):
    for file in save(series(IMAGE, SeriesInstanceUID="1.2.345678"), tmp_path).iterdir():
        file.write_bytes(file.read_bytes().replace(b"1.2.345678", b"Secret.UID"))
    with warnings.catch_warnings(action="error"):
        assert_same(read_image(tmp_path), IMAGE)
    assert not caplog.records


def test_a_copied_file_counts_once(tmp_path):
    shutil.copytree(save(series(IMAGE), tmp_path / "a"), tmp_path / "a copy")
    assert_same(read_image(tmp_path), IMAGE)


def test_each_slice_has_its_own_slope_and_intercept(tmp_path):
    datasets = series(IMAGE)
    for k, dataset in enumerate(datasets):
        dataset.RescaleSlope, dataset.RescaleIntercept = k + 0.5, -1024 * k
    k = np.arange(5)[:, None, None]
    expected = Image(IMAGE.voxels * (k + 0.5) - 1024 * k, IMAGE.grid)
    assert_same(read_image(save(datasets, tmp_path / "classic")), expected)
    folder = save([enhanced(datasets[::-1])], tmp_path / "enhanced")
    assert_same(read_image(folder), expected)
    assert_same(read_image(folder / "IM0000"), expected)


@pytest.mark.parametrize("codec", ["RLE", "JPEG", "JPEG2000"])
@pytest.mark.parametrize("multi_frame", [False, True])
@pytest.mark.parametrize(("dtype", "offset"), [(np.int16, -3000), (np.uint16, 40000)])
def test_compressed_pixels_are_exact(tmp_path, capfd, codec, multi_frame, dtype, offset):
    grid = oblique_grid((3, 32, 40))
    stored = Image(numbered(grid, dtype).voxels + dtype(offset), grid)
    datasets = series(stored, RescaleSlope=2, RescaleIntercept=-7)
    datasets = [compress(one, codec) for one in ([enhanced(datasets)] if multi_frame else datasets)]
    assert all(dataset.file_meta.TransferSyntaxUID.is_compressed for dataset in datasets)
    capfd.readouterr()
    assert_same(read_image(save(datasets, tmp_path / "患者")), Image(stored.voxels * 2.0 - 7, grid))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian])
def test_other_encodings_are_read(tmp_path, syntax):
    datasets = series(IMAGE)
    for dataset in datasets:
        dataset.file_meta.TransferSyntaxUID = syntax
    assert_same(read_image(save(datasets, tmp_path)), IMAGE)


def test_files_without_a_preamble_are_read(tmp_path):
    for k, dataset in enumerate(series(IMAGE)):
        del dataset.file_meta
        pydicom.dcmwrite(tmp_path / str(k), dataset, implicit_vr=True, little_endian=True)
    assert_same(read_image(tmp_path), IMAGE)


@pytest.mark.parametrize("missing", [1, 100, 198])
def test_a_missing_slice_is_refused_wherever_it_lies(tmp_path, missing):
    datasets = series(numbered(oblique_grid((200, 2, 2))))
    del datasets[missing]
    message = refusal(save([enhanced(datasets)], tmp_path))
    assert "199 slices are unevenly spaced, from 3 to 6 mm apart" in message


def test_a_slice_acquired_twice_is_refused(tmp_path):
    datasets = series(IMAGE)
    again = series(IMAGE, SeriesInstanceUID=datasets[0].SeriesInstanceUID)[2]
    message = refusal(save([*datasets, again], tmp_path))
    assert "2 images of the same slice" in message and "series 1, 6 images of 8×6" in message


def test_several_series_are_listed_without_identifiers(tmp_path):
    save(series(IMAGE, 3), tmp_path / "a")
    save(series(numbered(oblique_grid((4, 2, 3))), 12), tmp_path / "b")
    assert "Found: series 3, 5 images of 8×6; series 12, 4 images of 3×2." in refusal(tmp_path)


def test_gantry_tilt_is_refused_by_name(tmp_path):
    message = refusal(save(series(numbered(sheared(oblique_grid(), 12))), tmp_path))
    assert "sheared by 12.0°, as by gantry tilt" in message


def test_a_slice_shifted_in_its_plane_is_refused(tmp_path):
    datasets = series(IMAGE)
    datasets[2].ImagePositionPatient = decimals(IMAGE.grid.to_lps_mm([2, 0, 10]))
    assert "shifted against each other by up to 7 mm" in refusal(save(datasets, tmp_path))


@pytest.mark.parametrize("end", [0, -1])
@pytest.mark.parametrize(
    ("keyword", "value", "cause"),
    [("PixelSpacing", [1.4, 0.8], "slices differ"), ("ImagePositionPatient", None, "lacks the position")],
)
def test_an_odd_slice_at_the_end_is_not_silently_dropped(tmp_path, end, keyword, value, cause):
    datasets = series(IMAGE)
    setattr(datasets[end], keyword, value)
    assert cause in refusal(save(datasets, tmp_path))


@pytest.mark.parametrize("codec", [None, "JPEG"])
def test_a_truncated_last_slice_is_refused_by_name(tmp_path, codec):
    *datasets, last = series(IMAGE)
    path = save(datasets, tmp_path) / "last.dcm"
    (compress(last, codec) if codec else last).save_as(path, enforce_file_format=True)
    whole = path.read_bytes()
    for length in range(0, len(whole) - 9, 23):
        path.write_bytes(whole[:length])
        assert "last.dcm is truncated" in refusal(tmp_path), length


def test_an_enormous_header_is_refused(tmp_path):
    datasets = series(IMAGE, Rows=30000, Columns=30000)
    assert "claims 30000×30000×5 voxels" in refusal(save(datasets, tmp_path))


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"SamplesPerPixel": 3, "PhotometricInterpretation": "RGB"}, "only colour images"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "M", "MOSAIC"]}, "only mosaic images"),
        ({"PixelSpacing": None}, "only images without a position, orientation or pixel size"),
        ({"PixelSpacing": [0, 0]}, "only images without a position, orientation or pixel size"),
        ({"ImageOrientationPatient": [0] * 6}, "only images without a position, orientation or pixel size"),
    ],
)
def test_images_that_cannot_be_measured_are_refused(tmp_path, tags, cause):
    assert cause in refusal(save(series(IMAGE, **tags), tmp_path))


def test_an_empty_folder_and_an_endless_one_are_refused(tmp_path, monkeypatch):
    assert "no DICOM images" in refusal(tmp_path)
    monkeypatch.setattr(archives, "MAX_FILES", 4)
    assert "more than 4 files" in refusal(save(series(IMAGE), tmp_path))
