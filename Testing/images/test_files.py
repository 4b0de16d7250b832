"""What holds for every format."""

import gzip
import subprocess
import sys
import tracemalloc
from itertools import permutations

import nibabel as nib
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.io.images.nrrd_files import write_image
from Testing.images.volumes import (
    SHAPE,
    VOXEL_ML,
    assert_same,
    numbered,
    oblique_grid,
    sheared,
    stored_as,
    write_nifti,
)

SINGLE_FILES = [".nii", ".nii.gz", ".nrrd", ".mha"]
SUFFIXES = [*SINGLE_FILES, ".hdr", ".nhdr", ".mhd"]
TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"]


def written_by_itk(image, path, compressed=False):
    sitk.WriteImage(image.to_itk(), path, useCompression=compressed)
    return path


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_type_is_read_as_written(tmp_path, suffix, compressed):
    for dtype in TYPES:
        image = numbered(dtype=dtype)
        path = written_by_itk(image, tmp_path / f"{dtype}{suffix}", compressed)
        found = read_image(path)
        assert_same(found, image)
        assert found.voxels.dtype == dtype
        assert found.voxels.flags.c_contiguous and found.voxels.flags.writeable
        assert found.name == str(path)


@pytest.mark.parametrize("suffix", SINGLE_FILES)
def test_flipped_and_permuted_storage_puts_each_value_in_the_same_place(tmp_path, suffix):
    image = numbered()
    for order in permutations(range(3)):
        for flipped in [(), (0,), (1, 2), (0, 1, 2)]:
            found = read_image(written_by_itk(stored_as(image, order, flipped), tmp_path / f"a{suffix}"))
            place_mm = found.grid.to_lps_mm(np.argwhere(found.voxels == 1 * 48 + 2 * 8 + 3)[0])
            np.testing.assert_allclose(place_mm, image.grid.to_lps_mm([1, 2, 3]), atol=1e-3)
            assert found.grid.voxel_ml == pytest.approx(VOXEL_ML, rel=1e-5)


@pytest.mark.parametrize("suffix", SINGLE_FILES)
def test_nan_and_infinity_are_kept(tmp_path, suffix):
    image = numbered(dtype=np.float32)
    image.voxels[1, 2, :3] = np.nan, np.inf, -np.inf
    assert_same(read_image(written_by_itk(image, tmp_path / f"a{suffix}")), image)


@pytest.mark.parametrize("suffix", SINGLE_FILES)
def test_any_script_and_upper_case_suffixes_are_accepted(tmp_path, suffix):
    folder = tmp_path / "Müller 患者 (2)"
    folder.mkdir()
    path = written_by_itk(numbered(), tmp_path / f"a{suffix}").rename(folder / f"скан 1.5T{suffix.upper()}")
    assert_same(read_image(path), numbered())


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("suffix", SINGLE_FILES)
def test_a_file_cut_anywhere_is_refused_by_name(tmp_path, suffix, compressed):
    path = written_by_itk(numbered(), tmp_path / f"cut{suffix}", compressed)
    whole = path.read_bytes()
    for length in range(0, len(whole) - 9, 7):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"cut\..*(damaged|whole)"):
            read_image(path)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_a_changed_byte_in_compressed_voxels_is_refused(tmp_path, suffix):
    path = written_by_itk(numbered(), tmp_path / f"a{suffix}", compressed=True)
    content = bytearray(path.read_bytes())
    content[-40] ^= 0x10
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read_image(path)


@pytest.mark.parametrize(("suffix", "partner"), [(".hdr", ".img"), (".nhdr", ".raw"), (".mhd", ".raw")])
def test_a_header_without_its_voxels_names_the_missing_file(tmp_path, suffix, partner):
    path = written_by_itk(numbered(), tmp_path / f"a{suffix}")
    path.with_suffix(partner).unlink()
    with pytest.raises(InputError, match=f"a{partner} cannot be read"):
        read_image(path)


@pytest.mark.parametrize("size", [1100, 30000])
@pytest.mark.parametrize("suffix", SINGLE_FILES)
def test_an_enormous_header_is_refused_before_allocating(tmp_path, suffix, size):
    path = tmp_path / f"a{suffix}"
    if ".nii" in suffix:
        write_nifti(path, numbered().voxels, dim=[3, size, size, size, 1, 1, 1, 1])
    else:
        content = written_by_itk(numbered(), path).read_bytes()
        path.write_bytes(content.replace(b" 8 6 5\n", b" %d %d %d\n" % (size, size, size)))
    tracemalloc.start()
    with pytest.raises(InputError, match=f"claims {size}×{size}×{size} voxels, but the limit"):
        read_image(path)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 5e6


@pytest.mark.parametrize("suffix", SINGLE_FILES)
def test_a_last_axis_of_one_is_dropped_and_a_longer_one_refused(tmp_path, suffix):
    image = numbered()
    path = tmp_path / f"a{suffix}"
    sitk.WriteImage(sitk.JoinSeries([image.to_itk()]), path)
    assert_same(read_image(path), image)
    sitk.WriteImage(sitk.JoinSeries([image.to_itk()] * 3), path)
    with pytest.raises(InputError, match=r"3 volumes.*one 3D volume is needed"):
        read_image(path)


@pytest.mark.parametrize("suffix", SINGLE_FILES)
@pytest.mark.parametrize("voxels", [np.ones((*SHAPE, 3), np.uint8), np.ones(SHAPE, np.complex64)])
def test_colour_and_complex_voxels_are_refused(tmp_path, suffix, voxels):
    path = tmp_path / f"a{suffix}"
    sitk.WriteImage(sitk.GetImageFromArray(voxels, isVector=voxels.ndim == 4), path)
    with pytest.raises(InputError, match="one grey value per voxel"):
        read_image(path)


@pytest.mark.parametrize("suffix", SINGLE_FILES)
@pytest.mark.parametrize("shape", [(6, 8), (1, 6, 8), (5, 1, 8)])
def test_a_single_slice_is_refused(tmp_path, suffix, shape):
    path = tmp_path / f"a{suffix}"
    sitk.WriteImage(sitk.GetImageFromArray(np.ones(shape, np.int16)), path)
    with pytest.raises(InputError, match="3D volume is needed"):
        read_image(path)


@pytest.mark.parametrize("suffix", [".nii", ".nrrd", ".mha"])
def test_slight_shear_is_squared_up_and_true_shear_refused(tmp_path, suffix):
    def write(degrees):
        image = numbered(sheared(oblique_grid(), degrees))
        if suffix == ".nii":
            return write_nifti(tmp_path / "a.nii", image.voxels, sform=image.grid, qform=image.grid)
        return written_by_itk(image, tmp_path / f"a{suffix}")

    grid = read_image(write(0.8)).grid
    steps_mm = grid.index_to_lps[:3, :3]
    np.testing.assert_allclose(steps_mm.T @ steps_mm, np.diag([3.0, 1.3, 0.7]) ** 2, atol=1e-5)
    centre = np.subtract(SHAPE, 1) / 2
    expected_mm = sheared(oblique_grid(), 0.8).to_lps_mm(centre)
    np.testing.assert_allclose(grid.to_lps_mm(centre), expected_mm, atol=1e-4)
    with pytest.raises(InputError, match=r"sheared by 15\.0°"):
        read_image(write(15))


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mha", "a.dcm", "a.png", "a.zip"])
def test_absent_and_foreign_files_are_refused_by_name(tmp_path, name):
    with pytest.raises(InputError, match=f"{name}: there is no such file"):
        read_image(tmp_path / name)
    (tmp_path / name).write_bytes(np.random.default_rng(0).bytes(5000))
    with pytest.raises(InputError, match=name):
        read_image(tmp_path / name)


@pytest.mark.parametrize(
    ("fields", "to_stored"),
    [
        ({"space": "right-anterior-superior"}, [-1, -1, 1]),
        ({"space": "LAS"}, [1, -1, 1]),
        ({"space": "LPS", "space units": ["m"] * 3}, [0.001] * 3),
        ({"space dimension": 3, "space units": ["microns"] * 3}, [1000] * 3),
    ],
)
def test_nrrd_spaces_and_units_become_lps_mm(tmp_path, fields, to_stored):
    image = numbered()
    *steps, origin = image.grid.index_to_lps[:3].T * to_stored
    header = {**fields, "space directions": np.array(steps[::-1]), "space origin": origin}
    nrrd.write(str(tmp_path / "a.nrrd"), image.voxels.astype(">i2"), header, index_order="C")
    found = read_image(tmp_path / "a.nrrd")
    assert_same(found, image)
    assert found.voxels.dtype.isnative


def test_nrrd_needs_a_voxel_size_but_no_orientation(tmp_path):
    image, path = numbered(Grid.axial(SHAPE, (3, 2, 1))), tmp_path / "a.nrrd"
    nrrd.write(str(path), image.voxels, {"spacings": [1, 2, 3], "encoding": "ascii"}, index_order="C")
    assert_same(read_image(path), image)
    nrrd.write(str(path), image.voxels, index_order="C")
    with pytest.raises(InputError, match="no usable voxel size"):
        read_image(path)


def test_a_metaimage_header_may_use_synonyms_and_skip_bytes(tmp_path):
    image = numbered(oblique_grid(spacing_mm=(3, 2, 1), degrees=(0, 0, 90), origin_mm=(4, 5, 6)))
    (tmp_path / "my voxels.raw").write_bytes(b"preamble" + image.voxels.astype(">i2").tobytes())
    for header_size in (8, -1):
        (tmp_path / "a.mhd").write_text(
            "NDims = 3\r\nDimSize = 8 6 5\r\nElementSize = .1 .2 .3\r\nPosition = .4 .5 .6\r\n"
            "DistanceUnits = cm\r\nOrientation = 0 1 0 -1 0 0 0 0 1\r\nElementType = MET_SHORT\r\n"
            f"ElementByteOrderMSB = True\r\nHeaderSize = {header_size}\r\nElementDataFile = my voxels.raw",
            newline="",
        )
        assert_same(read_image(tmp_path / "a.mhd"), image)


def test_a_metaimage_needs_a_voxel_size_but_no_valid_path(tmp_path):
    path = written_by_itk(numbered(), tmp_path / "a.mha")
    whole = path.read_bytes()
    path.write_bytes(whole.replace(b"ElementSpacing", b"Comment"))
    with pytest.raises(InputError, match="no usable voxel size"):
        read_image(path)
    if sys.platform == "linux":
        (path := tmp_path / "M\udcfcller.mha").write_bytes(whole)
        assert_same(read_image(path), numbered())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"Offset =", b"Origin:"),
        (b"TransformMatrix", b"Rotation"),
        (b"TransformMatrix", b"Comment"),
        (b"Offset", b"Comment"),
        (b"ElementSpacing", b"ElementSize = 9 9 9\nElementSpacing"),
        (b"ElementSpacing = ", b"ElementSpacing = -"),
        (b"MSB = False", b"MSB = true"),
        (b"MET_INT", b"MET_LONG"),
        (b"MET_INT", b"MET_ULONG"),
        (b"ElementType", b"DistanceUnits = um\nElementType"),
        (b"ElementType", b"HeaderSize = -1\nElementType"),
        (b"LOCAL\n", b"Local\r\n"),
    ],
)
def test_a_metaimage_means_what_it_means_to_itk(tmp_path, old, new):
    path = written_by_itk(numbered(dtype="i4"), tmp_path / "a.mha")
    content = path.read_bytes()
    assert old in content
    path.write_bytes(content.replace(old, new))
    expected = sitk.ReadImage(path)
    if b"um" in new:
        expected.SetSpacing(np.divide(expected.GetSpacing(), 1000))
        expected.SetOrigin(np.divide(expected.GetOrigin(), 1000))
    assert_same(read_image(path), Image.from_itk(expected))


@pytest.mark.parametrize("field", ["DimSize", "ElementSpacing", "Offset", "TransformMatrix", "ElementType"])
def test_a_metaimage_field_with_too_few_values_is_refused(tmp_path, field):
    path = written_by_itk(numbered(), tmp_path / "a.mha")
    path.write_bytes(path.read_bytes().replace(field.encode(), f"{field} = 2\nComment".encode()))
    with pytest.raises(InputError, match="damaged"):
        read_image(path)


def test_nifti_compression_is_told_from_the_content(tmp_path):
    plain = written_by_itk(numbered(), tmp_path / "a.nii").read_bytes()
    for name, content in [("b.nii.gz", plain), ("b.nii", gzip.compress(plain))]:
        (tmp_path / name).write_bytes(content)
        assert_same(read_image(tmp_path / name), numbered())


def test_analyze_is_refused_because_it_has_no_orientation(tmp_path):
    nib.save(nib.AnalyzeImage(numbered().voxels, np.eye(4)), tmp_path / "a.hdr")
    with pytest.raises(InputError, match="Analyze"):
        read_image(tmp_path / "a.img")


@pytest.mark.parametrize("dtype", [*TYPES, ">f4", bool])
def test_itk_reads_what_we_write(tmp_path, dtype):
    voxels = np.zeros((33, 64, 67), dtype)
    voxels[3:5, 9:30], voxels[20, 5, 6], voxels[-1, -1, -1] = 7, 100, 1
    image = stored_as(Image(voxels, oblique_grid(voxels.shape)), (2, 0, 1), flipped=(1,))
    path = tmp_path / "a.nrrd"
    write_image(image, path)
    assert_same(Image.from_itk(sitk.ReadImage(path)), image)
    assert len(gzip.decompress(path.read_bytes().split(b"\n\n", 1)[1])) == voxels.nbytes


def test_reading_nrrd_imports_no_slow_library(tmp_path):
    script = (
        "import sys, pathlib; from SegmentationUncertaintyLib.io.images.files import read_image; "
        "read_image(pathlib.Path(sys.argv[1])); print({'pydicom', 'nibabel', 'scipy'} & set(sys.modules))"
    )
    path = written_by_itk(numbered(), tmp_path / "a.nrrd")
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True).strip() == "set()"
