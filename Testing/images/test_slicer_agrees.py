"""Slicer's own readers and writers against ours."""

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.images.files import read_cine, read_image
from SegmentationUncertaintyLib.io.images.nrrd_files import write_image
from SegmentationUncertaintyLib.io.images.segmentation import Segment
from SegmentationUncertaintyLib.io.images.segmentation_files import write_segmentation
from SegmentationUncertaintyLib.io.images.segmentation_sources import read_segmentation
from SegmentationUncertaintyLib.io.images.stacks import find_stack
from Testing.images.dicom_series import enhanced, save, series
from Testing.images.volumes import (
    SHAPE,
    VOXEL_ML,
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
IN_METRES = Grid(SHAPE, np.diag([0.001] * 3 + [1]) @ TRUE.index_to_lps)
EITHER_HAND = [numbered(), stored_as(numbered(), flipped=(2,))]


def to_image(data, index_to_ras):
    voxels = vtk_to_numpy(data.GetPointData().GetScalars()).reshape(data.GetDimensions()[::-1])
    matrix = np.array([[index_to_ras.GetElement(row, column) for column in (2, 1, 0, 3)] for row in range(4)])
    extent = data.GetExtent()
    box = tuple(slice(extent[start], extent[start + 1] + 1) for start in (4, 2, 0))
    return Image(voxels.copy(), Grid(voxels.shape, np.diag([-1, -1, 1, 1]) @ matrix).cropped(box))


def load_node(*paths):
    node, storage = slicer.vtkMRMLScalarVolumeNode(), slicer.vtkMRMLVolumeArchetypeStorageNode()
    storage.SetFileName(str(paths[0]))
    storage.SetSingleFile(len(paths) == 1)
    for path in paths if len(paths) > 1 else ():
        storage.AddFileName(str(path))
    assert storage.ReadData(node)
    return node


def load(*paths):
    node, index_to_ras = load_node(*paths), vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(index_to_ras)
    return to_image(node.GetImageData(), index_to_ras)


def assert_same_in_space(slicers, ours):
    # Slicer reverses the slices of a left-handed volume as it loads it.
    if not slicers.grid.matches(ours.grid):
        slicers = stored_as(slicers, flipped=(0,))
    assert slicers.grid.matches(ours.grid)
    np.testing.assert_array_equal(slicers.voxels, ours.voxels)


@pytest.mark.parametrize(
    "header",
    [
        {"qform": TRUE},
        {"qform": EITHER_HAND[1].grid},
        {"sform": TRUE, "pixdim": pixdim()},
        {"sform": UNIT, "pixdim": pixdim()},
        {"sform": UNIT, "qform": TRUE},
        {"sform": TRUE, "qform": MOVED},
        {"sform": MOVED, "qform": TRUE, "sform_code": 2},
        {"sform": sheared(MOVED, 5), "qform": TRUE, "sform_code": 4},
        {"sform": IN_METRES, "qform": IN_METRES, "xyzt_units": 1},
        {"pixdim": pixdim()},
    ],
)
def test_nifti_headers_mean_the_same(tmp_path, header):
    path = write_nifti(tmp_path / "a.nii", numbered().voxels, **header)
    assert_same_in_space(load(path), read_image(path))


def test_slicer_is_wrong_when_only_the_sform_has_the_voxel_size(tmp_path):
    path = write_nifti(tmp_path / "a.nii", numbered().voxels, sform=TRUE)
    assert load(path).grid.voxel_ml == pytest.approx(0.001)
    assert read_image(path).grid.voxel_ml == pytest.approx(VOXEL_ML)


@pytest.mark.parametrize(
    "name",
    [
        "cardiac/patient001/ed.nii.gz",
        "cardiac/patient002/ed.nii.gz",
        "formats/nifti/anatomical.nii",
        "formats/nifti/standard.nii.gz",
        "formats/nrrd/BallBinary30x30x30.nhdr",
        "formats/nrrd/CTChest4.nrrd",
    ],
)
def test_real_files_mean_the_same(real_data, name):
    assert_same_in_space(load(real_data / name), read_image(real_data / name))


@pytest.mark.parametrize("image", EITHER_HAND)
def test_metaimage_and_our_nrrd_mean_the_same(tmp_path, image):
    sitk.WriteImage(image.to_itk(), tmp_path / "a.mha")
    write_image(image, tmp_path / "a.nrrd")
    for path in tmp_path.iterdir():
        assert_same_in_space(load(path), read_image(path))


@pytest.mark.parametrize("multi_frame", [False, True])
def test_dicom_means_the_same(tmp_path, multi_frame):
    datasets = series(numbered())
    save([enhanced(datasets)] if multi_frame else datasets, tmp_path)
    # Slicer's DICOM module sorts the files by position before it hands them to this reader.
    paths = dict.fromkeys(frame.path for frame in find_stack(tmp_path, cine=False).frames[0])
    assert_same_in_space(load(*paths), read_image(tmp_path))


@pytest.mark.parametrize("image", EITHER_HAND)
def test_a_segmentation_survives_loading_and_saving_in_slicer(tmp_path, image):
    grid, rng = image.grid, np.random.default_rng(0)
    names = ["Läsion 腫瘍", "a\\n\nb: c:=d|<i>", "third"]
    written = [
        Segment(name, rng.random((3, 4, 5)) < 0.6, np.s_[1:4, 2:6, 1:6], (0.5, 0.25, 1.0), "A~B^1^C")
        for name in names
    ]
    write_segmentation(written, grid, tmp_path / "ours.seg.nrrd")
    scene = slicer.vtkMRMLScene()
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    storage = scene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
    storage.SetFileName(str(tmp_path / "ours.seg.nrrd"))
    assert storage.ReadData(node)
    for index, segment in enumerate(written):
        loaded = node.GetSegmentation().GetNthSegment(index)
        assert (loaded.GetName(), loaded.GetColor()) == (segment.name, segment.color)
        assert loaded.GetTerminology() == segment.terminology
        labels, index_to_ras = loaded.GetRepresentation("Binary labelmap"), vtk.vtkMatrix4x4()
        labels.GetImageToWorldMatrix(index_to_ras)
        values = to_image(labels, index_to_ras).resampled(grid, interpolator=sitk.sitkNearestNeighbor).voxels
        np.testing.assert_array_equal(values == loaded.GetLabelValue(), segment.on_grid(grid))

    storage.SetFileName(str(tmp_path / "theirs.seg.nrrd"))
    storage.SetCropToMinimumExtent(True)
    assert storage.WriteData(node)
    found = read_segmentation(tmp_path / "theirs.seg.nrrd")
    assert found.grid.shape == (3, 4, 5)
    for one, segment in zip(found.segments, written, strict=True):
        assert (one.name, one.color, one.terminology) == (segment.name, segment.color, segment.terminology)
        mask = Image(one.on_grid(found.grid), found.grid)
        mask = mask.resampled(grid, interpolator=sitk.sitkNearestNeighbor)
        np.testing.assert_array_equal(mask.voxels, segment.on_grid(grid))


def test_a_sequence_saved_by_slicer_is_a_cine(tmp_path):
    scene = slicer.vtkMRMLScene()
    sequence = scene.AddNewNodeByClass("vtkMRMLSequenceNode")
    sequence.SetIndexUnit("ms")
    frames = [numbered().voxels + 1000 * t for t in range(3)]
    for t, voxels in enumerate(frames):
        write_image(Image(voxels, TRUE), tmp_path / "frame.nrrd")
        sequence.SetDataNodeAtValue(load_node(tmp_path / "frame.nrrd"), str(40 * t))
    storage = scene.AddNewNodeByClass("vtkMRMLVolumeSequenceStorageNode")
    storage.SetFileName(str(tmp_path / "a.seq.nrrd"))
    assert storage.WriteData(sequence)
    cine = read_cine(tmp_path / "a.seq.nrrd")
    assert cine.grid.matches(TRUE)
    np.testing.assert_array_equal(cine.frames, frames)
    assert cine.times_ms.tolist() == [0, 40, 80]
