import nibabel as nib
import numpy as np
import pytest

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.io.images.files import read_image
from Testing.images.volumes import (
    SHAPE,
    SPACING_MM,
    assert_same,
    numbered,
    oblique_grid,
    pixdim,
    sheared,
    stored_as,
    write_nifti,
)

TRUE = oblique_grid()
UNIT = oblique_grid(spacing_mm=(1, 1, 1))
MOVED = oblique_grid(degrees=(5, 0, 0), origin_mm=(1, 2, 3))
STRETCHED = sheared(oblique_grid(spacing_mm=(3.3, 1.5, 0.8), origin_mm=(1, 2, 3)), 4)
ALIGNED, MNI = 2, 4


@pytest.fixture
def read(tmp_path):
    def write_and_read(voxels=None, **header):
        voxels = numbered().voxels if voxels is None else voxels
        return read_image(write_nifti(tmp_path / "a.nii", voxels, **header))

    return write_and_read


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        pytest.param({"qform": TRUE}, TRUE, id="qform alone"),
        pytest.param({"sform": TRUE}, TRUE, id="sform alone, pixdim left at 1"),
        pytest.param({"sform": TRUE, "pixdim": [0] * 8}, TRUE, id="pixdim left at 0"),
        pytest.param({"sform": TRUE, "qform": UNIT, "sform_code": ALIGNED}, TRUE, id="qform of unit scale"),
        pytest.param({"sform": UNIT, "pixdim": pixdim()}, TRUE, id="sform of unit scale"),
        pytest.param({"sform": UNIT, "qform": TRUE}, TRUE, id="sform of unit scale, and a qform"),
        pytest.param({"sform": TRUE, "qform": MOVED}, TRUE, id="both in scanner space"),
        pytest.param({"sform": MOVED, "qform": TRUE, "sform_code": ALIGNED}, TRUE, id="realigned"),
        pytest.param({"sform": STRETCHED, "qform": TRUE, "sform_code": MNI}, TRUE, id="template"),
        pytest.param({"sform": STRETCHED, "qform": UNIT, "sform_code": MNI}, UNIT, id="template, 1 mm"),
        pytest.param({"qform": TRUE, "sform_code": 1}, TRUE, id="sform of zeros"),
        pytest.param({"pixdim": pixdim()}, Grid.axial(SHAPE, SPACING_MM), id="pixdim alone"),
    ],
)
def test_the_true_geometry_wins(read, header, expected):
    assert read(**header).grid.matches(expected)


def test_the_qform_holds_any_rotation_and_either_handedness(read):
    rng = np.random.default_rng(0)
    for degrees in [(180, 0, 0), (0, 0, 180), (180, 0, 90), *rng.uniform(-180, 180, (20, 3))]:
        for flipped in [(), (0,)]:
            grid = stored_as(numbered(oblique_grid(degrees=degrees)), flipped=flipped).grid
            assert read(qform=grid).grid.matches(grid)


def test_a_half_turn_that_was_rounded_up_and_an_unset_handedness_are_read(read):
    grid = read(qform_code=1, quatern_b=0.70711, quatern_c=0.70711, pixdim=[0, *pixdim()[1:]]).grid
    np.testing.assert_allclose(grid.to_lps_mm([1, 1, 1]), [-1.3, -0.7, -3], atol=1e-5)


def test_two_deliberate_voxel_sizes_are_refused(read):
    with pytest.raises(InputError, match=r"0.7×1.3×3 in the sform and 0.7×1.3×6 in pixdim"):
        read(sform=TRUE, pixdim=pixdim((6, 1.3, 0.7)))


@pytest.mark.parametrize("code", [1, ALIGNED])
def test_a_qform_copied_from_a_sheared_sform_does_not_hide_the_shear(read, code):
    with pytest.raises(InputError, match=r"sheared by 20\.0°"):
        read(sform=sheared(TRUE, 20), qform=sheared(TRUE, 20), sform_code=code)


@pytest.mark.parametrize("size", [0, np.nan, np.inf])
def test_a_missing_voxel_size_is_refused(read, size):
    with pytest.raises(InputError, match="no usable voxel size"):
        read(pixdim=pixdim((size, 1, 1)))


@pytest.mark.parametrize(("units", "per_mm"), [(1, 0.001), (3, 1000), (2 | 8, 1)])
def test_metres_and_microns_become_mm(read, units, per_mm):
    stored = Grid(SHAPE, np.diag([per_mm] * 3 + [1]) @ TRUE.index_to_lps)
    assert read(sform=stored, qform=stored, xyzt_units=units).grid.matches(TRUE)


def test_millimetres_labelled_as_metres_are_refused(read):
    with pytest.raises(InputError, match="15 m long"):
        read(qform=TRUE, xyzt_units=1)


@pytest.mark.parametrize(("slope", "intercept"), [(1, -1024), (-2, 5), (1000, 0), (0.25, 3), (2**-10, 2**24)])
@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "f4"])
def test_slope_and_intercept_lose_nothing(read, dtype, slope, intercept):
    stored = numbered(dtype=dtype).voxels
    found = read(stored, scl_slope=slope, scl_inter=intercept)
    np.testing.assert_array_equal(found.voxels, stored.astype(float) * slope + intercept)


@pytest.mark.parametrize("slope", [0, np.nan])
def test_an_unset_slope_means_no_scaling(read, slope):
    np.testing.assert_array_equal(read(scl_slope=slope, scl_inter=9).voxels, numbered().voxels)


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("kind", [nib.Nifti1Header, nib.Nifti2Header])
@pytest.mark.parametrize("form", ["sform", "qform"])
def test_both_versions_and_byte_orders_are_read(read, kind, byte_order, form):
    found = read(kind=kind, byte_order=byte_order, vox_offset=0, **{form: TRUE})
    assert_same(found, numbered())
    assert found.voxels.dtype.isnative


def test_an_original_acdc_file_has_its_true_spacing(real_data):
    labels = read_image(real_data / "cardiac/patient001/ed_seg.nii.gz")
    np.testing.assert_allclose(labels.grid.spacing_mm, [10, 1.5625, 1.5625])
    assert labels.grid.voxel_ml == pytest.approx(0.0244140625)
