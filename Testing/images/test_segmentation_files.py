import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.grid import Grid, box_shape
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.images.nrrd_files import write_voxels
from SegmentationUncertaintyLib.io.images.segmentation import Segment, Segmentation
from SegmentationUncertaintyLib.io.images.segmentation_files import write_segmentation
from SegmentationUncertaintyLib.io.images.segmentation_sources import read_segmentation
from Testing.images.volumes import SHAPE, oblique_grid

GRID = oblique_grid()


def block(name, box, **described):
    return Segment(name, np.ones(box_shape(box), bool), box, **described)


def counts(segmentation):
    return [(segment.name, int(segment.mask.sum())) for segment in segmentation.segments]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.seg.nrrd"


@pytest.fixture
def read_labels(tmp_path):
    def write_and_read(voxels):
        sitk.WriteImage(Image(voxels, oblique_grid(voxels.shape)).to_itk(), tmp_path / "a.nii.gz")
        return read_segmentation(tmp_path / "a.nii.gz")

    return write_and_read


def test_overlapping_segments_come_back_as_written(path):
    rng = np.random.default_rng(0)
    box = np.s_[1:4, 0:5, 2:8]
    segments = [
        Segment(f"s{n}", rng.random((3, 5, 6)) < 0.2, box, (0.5, 0.25, 1.0), f"A~B^{n}^C: d", None, f"id {n}")
        for n in range(9)
    ]
    write_segmentation(segments, GRID, path)
    found = read_segmentation(path)
    assert found.grid.matches(GRID)
    for segment, written in zip(found.segments, segments, strict=True):
        np.testing.assert_array_equal(segment.on_grid(GRID), written.on_grid(GRID))
        for attribute in ("name", "color", "terminology", "identifier"):
            assert getattr(segment, attribute) == getattr(written, attribute)


def test_only_overlap_opens_a_new_layer(path):
    left, right = block("left", np.s_[0:5, 0:6, 0:4]), block("right", np.s_[0:5, 0:6, 4:7])
    write_segmentation([left, right], GRID, path)
    assert nrrd.read(str(path))[0].shape == (8, 6, 5)
    write_segmentation([left, block("inner", np.s_[1:2, 1:2, 1:2]), right], GRID, path)
    voxels, header = nrrd.read(str(path))
    assert voxels.shape == (2, 8, 6, 5)
    assert [header[f"Segment{n}_Layer"] for n in range(3)] == ["0", "1", "0"]
    assert header["Segment2_Extent"] == "4 6 0 5 0 4"


@pytest.mark.parametrize(
    "name",
    ["Läsion 腫瘍 🧠", "a\nSegment0_Layer:=5\n\nb", "C:\\new\\\\n", " a: b:=c|d# ", "=1+1<b>", "a\u2028b"],
)
def test_any_name_stays_text(path, name):
    write_segmentation([block(name, np.s_[0:2, 0:2, 0:2])], GRID, path)
    assert counts(read_segmentation(path)) == [(name, 8)]


def test_repeated_names_are_numbered(path):
    names = ["a", "a", "a (2)", "a"]
    write_segmentation([block(name, np.s_[0 : n + 1, 0:1, 0:1]) for n, name in enumerate(names)], GRID, path)
    assert counts(read_segmentation(path)) == [("a", 1), ("a (3)", 2), ("a (2)", 3), ("a (4)", 4)]


def test_values_with_gaps_and_in_any_order_are_kept(path):
    segments = [block("b", np.s_[0:1, 0:2, 0:3], value=300), block("a", np.s_[2:3, 0:1, 0:1], value=7)]
    write_segmentation(segments, GRID, path)
    found = read_segmentation(path)
    assert counts(found) == [("b", 6), ("a", 1)]
    assert [segment.value for segment in found.segments] == [300, 7]


def test_empty_segments_and_segmentations_are_kept(path):
    write_segmentation([Segment("none", np.zeros((1, 1, 1), bool), np.s_[0:1, 0:1, 0:1])], GRID, path)
    assert counts(read_segmentation(path)) == [("none", 0)]
    write_segmentation([], GRID, path)
    assert counts(read_segmentation(path)) == []


def test_a_single_voxel_means_no_voxels(path):
    fields = {f"Segment{n}_{key}": str(n) for n in range(2) for key in ("Name", "Layer")}
    write_voxels(np.ones((1, 1, 1), np.uint8), Grid.axial((1, 1, 1)), path, fields)
    assert counts(read_segmentation(path)) == [("0", 0), ("1", 0)]


def test_an_old_file_has_a_layer_for_each_segment(path):
    voxels = np.zeros((1, 6, 8, 2), np.uint8)
    voxels[0, :2, :2, 0], voxels[0, :3, :3, 1] = 1, 255
    write_voxels(voxels, oblique_grid((1, 6, 8)), path, {"Segment0_Name": "a", "Segment1_Name": "b"})
    assert counts(read_segmentation(path)) == [("a", 4), ("b", 9)]


def test_a_fractional_labelmap_is_refused(path):
    fields = {"Segment0_Name": "a", "Segmentation_SourceRepresentation": "Fractional labelmap"}
    write_voxels(np.zeros(SHAPE, np.int8), GRID, path, fields)
    with pytest.raises(InputError, match="fractional"):
        read_segmentation(path)


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("u1", [2, 255]),
        ("i2", [-1, 4]),
        ("u4", [3, 2**31]),
        ("u8", [1, 9]),
        ("f4", [1, 1002]),
        ("f8", [-3, 4]),
    ],
)
def test_a_label_map_of_any_type_has_a_segment_for_each_value(read_labels, dtype, values):
    voxels = np.zeros(SHAPE, dtype)
    voxels[3:5, 1:4, 7], voxels[0, 0, :2] = values
    found = read_labels(voxels)
    assert counts(found) == [(f"label_{values[0]}", 6), (f"label_{values[1]}", 2)]
    assert found.segments[0].box == np.s_[3:5, 1:4, 7:8]
    assert [segment.value for segment in found.segments] == values


def test_rounding_noise_and_a_background_of_nan_are_accepted(read_labels):
    voxels = np.full(SHAPE, np.nan, np.float32)
    voxels[0, 0, :3] = 0.9999, 1.0001, 2.0003
    assert counts(read_labels(voxels)) == [("label_1", 2), ("label_2", 1)]


@pytest.mark.parametrize("value", [0.5, 1.2, np.inf])
def test_fractions_are_refused(read_labels, value):
    voxels = np.ones(SHAPE)
    voxels[0, 0, 0], voxels[-1, -1, -1] = 2, value
    with pytest.raises(InputError, match=r"a\.nii\.gz: its values are not whole numbers"):
        read_labels(voxels)


@pytest.mark.parametrize("highest", [255, 4000])
def test_a_scan_is_no_label_map(read_labels, highest):
    with pytest.raises(InputError, match="looks like a scan"):
        read_labels(np.random.default_rng(0).integers(0, highest, (20, 20, 20), np.int16))


def test_each_of_many_segments_covers_only_its_own_box(path):
    labels = ndimage.zoom(np.arange(1, 301).reshape(3, 10, 10), 4, order=0, grid_mode=True, mode="nearest")
    grid = oblique_grid(labels.shape)
    write_segmentation(Segmentation.from_label_map(labels, grid).segments, grid, path)
    assert [segment.mask.shape for segment in read_segmentation(path).segments] == [(4, 4, 4)] * 300
