import numpy as np
import pytest
import SimpleITK as sitk

from SegmentationUncertaintyLib import InputError, choose_scans
from SegmentationUncertaintyLib.core.cine import Cine
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.io.images.files import read_cine, read_header
from SegmentationUncertaintyLib.io.survey.inputs import gather
from SegmentationUncertaintyLib.studies.cardiac import STUDY
from Testing.images.dicom_series import cine_series, save, series

SHORT_AXIS, FOUR_CHAMBER, AXIAL = (0.7, -0.6, -0.39), (0.1, -0.45, 0.89), (0, 0, 1)
TIMES_MS = np.arange(4) * 200.0


def cine_of(value, normal=SHORT_AXIS, slices=6, times_ms=TIMES_MS, shift_mm=0):
    """Each voxel holds `value` and its phase."""
    normal = np.divide(normal, np.linalg.norm(normal))
    row = np.cross([0, 1, 0], normal)
    row /= np.linalg.norm(row)
    affine = np.eye(4)
    affine[:3] = np.column_stack([10 * normal, np.cross(normal, row), row, shift_mm * normal])
    frames = np.zeros((len(times_ms), slices, 4, 4), np.int16) + 10 * value
    return Cine(
        frames + np.arange(len(times_ms), dtype=np.int16)[:, None, None, None],
        Grid((slices, 4, 4), affine),
        times_ms,
    )


def scanned(number, description, *, per_slice=False, tags=None, **shape):
    cine = cine_of(number, **shape)
    return cine_series(cine, number, series_per_slice=per_slice, SeriesDescription=description, **tags or {})


def values(folder, **given):
    """Return the value in each slice of the chosen cine."""
    frames = read_cine(choose_scans("cardiac", folder, **given).inputs["cine"]).frames
    assert (frames[:, 0, 0, 0] % 10 == range(4)).all()
    return (frames[0, :, 0, 0] // 10).tolist()


@pytest.mark.parametrize("per_slice", [False, True])
@pytest.mark.parametrize("name", ["CINE_segmented_SAX_b1", "sBTFE_BH", "FIESTA petit axe", ""])
def test_the_short_axis_cine_is_picked_from_a_whole_examination(tmp_path, name, per_slice):
    datasets = [
        *series(cine_of(1).frame(0), 1, SeriesDescription="trufi_loc_multi"),
        *scanned(2, name and "cine 4ch stack", normal=FOUR_CHAMBER),
        *scanned(3, name and "cine", normal=AXIAL, slices=9),
        *scanned(4, name and "cine 2CH", normal=(0.6, 0.8, 0.1), slices=1),
        *scanned(10, name, per_slice=per_slice),
        *scanned(20, name and "SAX_InlineVF", tags={"ImageType": ["DERIVED", "SECONDARY", "M"]}),
        *scanned(21, name, tags={"ImageType": ["ORIGINAL", "PRIMARY", "P"]}),
        *scanned(22, name and "SA first pass", times_ms=TIMES_MS * 50),
        *scanned(23, "SA tagging grid"),
        *scanned(24, "ShMOLLI_192i SAX", slices=4),
        *scanned(25, "cine_realtime_sax", slices=7),
    ]
    assert values(save(datasets, tmp_path)) == [10] * 6


@pytest.mark.parametrize("per_slice", [False, True])
def test_a_repeated_slice_replaces_the_earlier_one_and_a_note_says_so(tmp_path, per_slice):
    save(scanned(10, "SA", per_slice=per_slice) + scanned(30, "SA rpt", slices=1, shift_mm=20.2), tmp_path)
    assert values(tmp_path) == [10, 10, 30, 10, 10, 10]
    (note,) = read_header(tmp_path, cine=True).notes
    assert f"series 30, was used, in place of series {12 if per_slice else 10}" in note
    assert values(tmp_path, cine=12 if per_slice else 10) == [10] * 6


def test_the_clock_and_not_the_number_says_which_is_later(tmp_path):
    late, early = {"AcquisitionTime": "101500"}, {"AcquisitionTime": "095959.5"}
    assert values(save(scanned(5, "SA", tags=late) + scanned(9, "SA", tags=early), tmp_path)) == [5] * 6


def test_a_slice_may_be_repeated_within_its_series(tmp_path):
    datasets = scanned(10, "SA")
    again = scanned(11, "SA", slices=1, tags={"SeriesInstanceUID": datasets[0].SeriesInstanceUID})
    for number, dataset in enumerate(again, 100):
        dataset.InstanceNumber, dataset.SeriesNumber = number, 10
    assert values(save(datasets + again, tmp_path)) == [11, 10, 10, 10, 10, 10]


def test_a_stack_that_was_planned_anew_replaces_the_whole_earlier_one(tmp_path):
    assert values(save(scanned(5, "SA") + scanned(9, "SA", shift_mm=3), tmp_path)) == [9] * 6


def test_an_address_names_a_stack_among_patients_or_a_slice_of_one(tmp_path):
    def gathered(address):
        return (
            read_cine(gather(STUDY, {"cine": address}, None, None).inputs["cine"]).frames[0, :, 0, 0].tolist()
        )

    save(scanned(5, "SA") + scanned(6, "SA", tags={"PatientID": "OTHER"}), tmp_path / "two")
    save(scanned(10, "SA", per_slice=True) + scanned(30, "SA", slices=1), tmp_path / "repeat")
    assert gathered(tmp_path / "two#6") == [60] * 6
    assert gathered(tmp_path / "repeat#10") == [100] * 6


def test_a_series_of_each_phase_is_one_cine(tmp_path):
    cine = cine_of(7)
    save([each for t in range(4) for each in series(cine.frame(t), t + 1, TriggerTime=TIMES_MS[t])], tmp_path)
    assert values(tmp_path) == [7] * 6


@pytest.mark.parametrize(
    ("datasets", "cause"),
    [
        (lambda: scanned(5, "", normal=AXIAL) + scanned(6, "", normal=FOUR_CHAMBER), "series 5 and 6"),
        (
            lambda: scanned(5, "4CH", normal=FOUR_CHAMBER) + scanned(6, "tagging"),
            "no stack of cines in the short",
        ),
        (lambda: scanned(5, "SA", slices=4) + scanned(6, "SA", slices=4, shift_mm=50), "unevenly spaced"),
        (
            lambda: scanned(5, "SA") + scanned(6, "SA", slices=1, shift_mm=60, tags={"PixelSpacing": [2, 2]}),
            "slices differ",
        ),
        (lambda: scanned(5, "SA") + scanned(6, "SA", tags={"PatientID": "OTHER"}), "2 patients"),
    ],
)
def test_a_doubtful_examination_is_refused(tmp_path, datasets, cause):
    with pytest.raises(InputError, match=cause):
        values(save(datasets(), tmp_path))


@pytest.mark.parametrize("is_placed", [True, False])
def test_one_nifti_for_each_slice_is_stacked_by_geometry_alone(tmp_path, is_placed):
    cine = cine_of(0, slices=11)
    cine.frames[...] += 10 * np.arange(11, dtype=np.int16)[:, None, None]
    for k in range(11):
        planes = [cine.frame(t).cropped(np.s_[k : k + 1, 0:4, 0:4]).to_itk() for t in range(4)]
        for plane in planes * (not is_placed):
            plane.SetOrigin((0, 0, 0))
        sitk.WriteImage(sitk.JoinSeries(planes), tmp_path / f"sax_{k}.nii.gz")
    if is_placed:
        assert values(tmp_path) == list(range(11)) and read_cine(tmp_path).grid.matches(cine.grid)
    else:
        with pytest.raises(InputError, match="11 files all lie at the same position"):
            values(tmp_path)
