import nrrd
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid

from SegmentationUncertaintyLib.core.cine import Cine
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.io.images.files import read_cine, read_image
from Testing.images.dicom_series import cine_series, enhanced, save, series
from Testing.images.volumes import numbered, oblique_grid, write_nifti

TIMES_MS = np.array([0.0, 90.0, 180.0, 270.0])


def numbered_cine(grid, times_ms=TIMES_MS):
    return Cine(np.stack([numbered(grid).voxels + 1000 * t for t in range(4)]), grid, times_ms)


CINE = numbered_cine(oblique_grid())


def assert_is_the_cine(found, times_ms=TIMES_MS):
    assert found.grid.matches(CINE.grid)
    np.testing.assert_array_equal(found.frames, CINE.frames)
    assert found.frames.flags.c_contiguous
    assert (found.times_ms is None) if times_ms is None else np.allclose(found.times_ms, times_ms)


def long_axis(number, slices=1, degrees=(90, 0, 0)):
    return cine_series(numbered_cine(oblique_grid((slices, 6, 8), degrees=degrees)), number)


@pytest.mark.parametrize("series_per_slice", [False, True])
def test_phases_follow_the_trigger_time_and_not_the_instance_number(tmp_path, series_per_slice):
    datasets = cine_series(CINE, series_per_slice=series_per_slice)
    for dataset in datasets:
        dataset.InstanceNumber = 99 - dataset.InstanceNumber
    assert_is_the_cine(read_cine(save(datasets, tmp_path)))


def test_each_slice_may_have_its_own_heart_rate(tmp_path):
    datasets = cine_series(CINE)
    for index, dataset in enumerate(datasets):
        dataset.TriggerTime = round(dataset.TriggerTime * [0.5, 0.9, 1, 1.1, 2][index // 4], 2)
    assert_is_the_cine(read_cine(save(datasets, tmp_path)))


@pytest.mark.parametrize("series_per_slice", [False, True])
def test_the_short_axis_stack_is_found_in_a_whole_study(tmp_path, series_per_slice):
    datasets = cine_series(CINE, 10, series_per_slice=series_per_slice)
    others = long_axis(2) + long_axis(3, slices=3, degrees=(0, 90, 0)) + series(numbered(), 30)
    assert_is_the_cine(read_cine(save(datasets + others, tmp_path)))


def test_a_series_of_each_phase_is_one_study(tmp_path):
    datasets = [one for t, ms in enumerate(TIMES_MS) for one in series(CINE.frame(t), 9 - t, TriggerTime=ms)]
    assert_is_the_cine(read_cine(save(datasets, tmp_path)))


@pytest.mark.parametrize("files", [1, 5])
def test_enhanced_files_hold_the_whole_stack_or_a_slice_each(tmp_path, files):
    datasets = cine_series(CINE, series_per_slice=files > 1)[::-1]
    size = len(datasets) // files
    joined = [enhanced(datasets[start : start + size]) for start in range(0, len(datasets), size)]
    assert_is_the_cine(read_cine(save(joined, tmp_path)))


@pytest.mark.parametrize("clock", ["InstanceNumber", "TemporalPositionIdentifier"])
def test_without_trigger_times_phases_follow_their_numbers(tmp_path, clock):
    datasets = cine_series(numbered_cine(CINE.grid, times_ms=None))
    for index, dataset in enumerate(datasets):
        dataset.InstanceNumber = 99 - index
        setattr(dataset, clock, index % 4 + 1)
    assert_is_the_cine(read_cine(save(datasets, tmp_path)), times_ms=None)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda all_: all_[:-1], r"different numbers of phases \(4 with 4 and 1 with 3\)"),
        (lambda all_: all_[:-3], "numbers? of phases"),
        (lambda all_: all_[:8] + all_[12:], "unevenly spaced"),
        (lambda all_: all_ + long_axis(20, slices=6), "2 stacks of slices"),
        (lambda all_: all_[:4], "single slice"),
        (lambda all_: all_[::4], "no cine"),
    ],
)
@pytest.mark.parametrize("series_per_slice", [False, True])
def test_an_incomplete_or_ambiguous_study_is_refused(tmp_path, spoil, cause, series_per_slice):
    with pytest.raises(InputError, match=cause):
        read_cine(save(spoil(cine_series(CINE, series_per_slice=series_per_slice)), tmp_path))


def test_a_last_slice_with_another_field_of_view_is_not_silently_dropped(tmp_path):
    datasets = cine_series(CINE, series_per_slice=True)
    for dataset in datasets[-4:]:
        dataset.PixelSpacing = [1.5, 0.9]
    with pytest.raises(InputError, match="slices differ"):
        read_cine(save(datasets, tmp_path))


def test_a_repeated_phase_does_not_stand_in_for_a_missing_one(tmp_path):
    datasets = cine_series(CINE)
    datasets[1].TriggerTime, datasets[1].SOPInstanceUID = 0, uid.generate_uid()
    with pytest.raises(InputError, match="more than once"):
        read_cine(save(datasets, tmp_path))


@pytest.mark.parametrize("series_per_slice", [False, True])
def test_a_cine_is_no_volume(tmp_path, series_per_slice):
    with pytest.raises(InputError, match=r"4 images of the same slice.*cine input"):
        read_image(save(cine_series(CINE, series_per_slice=series_per_slice), tmp_path))


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_4d_files_are_read_without_their_placeholder_times(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    sitk.WriteImage(sitk.JoinSeries([CINE.frame(t).to_itk() for t in range(4)]), path)
    assert_is_the_cine(read_cine(path), times_ms=None)
    sitk.WriteImage(CINE.frame(0).to_itk(), path)
    with pytest.raises(InputError, match="no cine"):
        read_cine(path)


@pytest.mark.parametrize(("units", "step"), [(8, 0.09), (16, 90)])
def test_nifti_times_are_in_ms(tmp_path, units, step):
    pixdim = [1, 0.7, 1.3, 3, step, 1, 1, 1]
    path = write_nifti(tmp_path / "a.nii", CINE.frames, sform=CINE.grid, pixdim=pixdim, xyzt_units=units)
    assert_is_the_cine(read_cine(path))


@pytest.mark.parametrize("axis", [0, 3])
def test_a_slicer_sequence_has_its_list_axis_first_or_last(tmp_path, axis):
    *steps, origin = CINE.grid.index_to_lps[:3].T
    header = {
        "space": "left-posterior-superior",
        "space directions": np.insert(steps[::-1], axis, np.nan, axis=0),
        "space origin": origin,
        "kinds": ["list" if other == axis else "domain" for other in range(4)],
        "units": ["s" if other == axis else "" for other in range(4)],
        f"axis {axis} index type": "numeric",
        f"axis {axis} index values": "0 0.09 0.18 0.27",
    }
    nrrd.write(str(tmp_path / "a.seq.nrrd"), np.moveaxis(CINE.frames.T, 3, axis), header)
    assert_is_the_cine(read_cine(tmp_path / "a.seq.nrrd"))


def test_the_sunnybrook_study_is_sorted_by_geometry_and_timing(real_data):
    cine = read_cine(real_data / "cine-dicom")
    assert cine.frames.shape == (20, 11, 256, 256)
    np.testing.assert_allclose(cine.grid.spacing_mm, [10, 1.367188, 1.367188], rtol=1e-4)
    assert cine.times_ms[[0, -1]] == pytest.approx([25.86, 1008.62], abs=0.01)
    # Its files are numbered phase by phase within each slice, against the slice normal.
    for number in (1, 28, 133, 220):
        dataset = pydicom.dcmread(real_data / f"cine-dicom/SCD2001_MR_{number:03}.dcm")
        k, t = 10 - (number - 1) // 20, (number - 1) % 20
        np.testing.assert_array_equal(cine.frames[t, k], dataset.pixel_array)
        np.testing.assert_allclose(cine.grid.to_lps_mm([k, 0, 0]), dataset.ImagePositionPatient, atol=0.01)
