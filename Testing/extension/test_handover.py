"""What the worker is given is what the user sees."""

import gzip
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import slicer
import vtk
from SegmentationUncertaintySlicer.export import knownSeries

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.io.images.files import read_cine, read_image
from Testing.builders import BALL_GRID, ball
from Testing.extension.ready_results import BRAIN_FLAG
from Testing.extension.scenes import (
    add_scan,
    add_sequence,
    apply,
    load,
    put_under,
    shown_text,
    view_centre_ras,
)
from Testing.images.volumes import numbered, oblique_grid, write_nifti

TURNED_AND_DOUBLED = [[0, -2, 0, 30], [2, 0, 0, -8], [0, 0, 2, 5], [0, 0, 0, 1]]


def test_an_oblique_volume_arrives_uncompressed_and_exact(logic, worker, tmp_path):
    grid = oblique_grid()
    scan = add_scan(tmp_path / "a", "x", grid=grid)
    slicer.util.updateVolumeFromArray(scan, numbered().voxels)
    logic.analyse("brain", flair=scan, method="crf")
    handed = read_image(worker.handed("flair"))
    assert handed.grid.matches(grid)
    np.testing.assert_array_equal(handed.voxels, numbered().voxels)
    assert b"encoding: raw" in worker.handed("flair").read_bytes()


def test_the_selected_volume_is_used_and_not_the_last_loaded(panel, worker, tmp_path):
    scans = [add_scan(tmp_path / "a", "flair", brightness=level) for level in (10, 20, 30)]
    panel.scans.current.selectors["flair"].write(scans[1])
    add_scan(tmp_path / "a", "flair", brightness=40)
    assert apply(panel).node("background") is scans[1]
    assert read_image(worker.handed("flair")).voxels.max() == 20


def test_a_transformed_scan_is_measured_in_its_own_space_and_the_result_follows(panel, worker, tmp_path):
    flair = add_scan(tmp_path / "a", "flair")
    transform = put_under(flair, TURNED_AND_DOUBLED)
    result = apply(panel)
    assert read_image(worker.handed("flair")).grid.matches(BALL_GRID)
    assert result.node("uncertainty").GetParentTransformNode() is transform
    segmentation = result.node("segmentation")
    assert segmentation.GetParentTransformNode() is transform
    mask = slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, "whole_tumor", flair)
    np.testing.assert_array_equal(mask, ball(12))
    assert "own space" in shown_text(panel.findings.sheet.basis)
    panel.findings.sheet.flags.real.linkActivated.emit("0")
    left, posterior, superior = BRAIN_FLAG.position_lps_mm
    assert view_centre_ras() == pytest.approx([2 * posterior + 30, -2 * left - 8, 2 * superior + 5])


def test_a_scan_registered_by_a_transform_is_handed_over_where_it_is_shown(logic, worker, tmp_path):
    t1c, flair = (add_scan(tmp_path / "a", name) for name in ("t1c", "flair"))
    for scan, right_mm in ((t1c, 3), (flair, 11)):
        put_under(scan, np.eye(4) + right_mm * np.eye(4, k=3))
    logic.analyse("brain", flair=flair, t1c=t1c, method="crf")
    assert read_image(worker.handed("t1c")).grid.matches(BALL_GRID)
    assert read_image(worker.handed("flair")).grid.to_lps_mm([0, 0, 0]) == pytest.approx([-8, 0, 0])


def test_a_non_linear_transform_is_refused(logic, tmp_path):
    flair = add_scan(tmp_path / "a", "flair")
    warp = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    warp.SetAndObserveTransformToParent(vtk.vtkThinPlateSplineTransform())
    flair.SetAndObserveTransformNodeID(warp.GetID())
    with pytest.raises(InputError, match="flair is under a non-linear transform"):
        logic.analyse("brain", flair=flair, method="crf")


def test_one_volume_cannot_be_two_inputs(logic, tmp_path):
    scan = add_scan(tmp_path / "a", "scan")
    with pytest.raises(InputError, match="scan is chosen twice"):
        logic.analyse("cardiac", ed=scan, es=scan)


@pytest.mark.parametrize("kind", ["ScalarVolume", "LabelMapVolume", "VectorVolume", "Model"])
def test_a_node_without_a_scan_is_refused(logic, kind):
    with pytest.raises(InputError, match="odd holds no grey-value scan"):
        logic.analyse("brain", flair=slicer.mrmlScene.AddNewNodeByClass(f"vtkMRML{kind}Node", "odd"))


def test_a_sequence_arrives_as_a_cine_with_its_times(panel, worker, heart_result, tmp_path):
    worker.will(result=heart_result)
    _, proxy = add_sequence([add_scan(tmp_path / "a", "x", brightness=level) for level in (10, 20, 30)])
    transform = put_under(proxy, TURNED_AND_DOUBLED)
    result = apply(panel)
    cine = read_cine(worker.handed("cine"))
    assert cine.grid.matches(BALL_GRID)
    assert cine.frames.max(axis=(1, 2, 3)).tolist() == [10, 20, 30]
    assert cine.times_ms.tolist() == [0, 40, 80]
    for role in ("background", "segmentation", "uncertainty"):
        assert result.node(role, "es").GetParentTransformNode() is transform


@pytest.mark.parametrize("is_sequence", [True, False])
def test_a_cine_from_the_database_keeps_its_times_and_files(
    logic, worker, heart_result, tmp_path, monkeypatch, is_sequence
):
    worker.will(result=heart_result)
    frames = [add_scan(tmp_path / "a", "x", brightness=level) for level in (10, 20, 30)]
    files = {f"1.{index}": frame.GetStorageNode().GetFileName() for index, frame in enumerate(frames)}
    if is_sequence:
        for uid, frame in zip(files, frames, strict=True):
            frame.SetAttribute("DICOM.instanceUIDs", uid)
        node, _ = add_sequence(frames, step_ms=1)
        node.SetIndexUnit("")
    else:
        voxels = np.stack([slicer.util.arrayFromVolume(frame) for frame in frames], axis=-1)
        node = slicer.util.addVolumeFromArray(voxels, nodeClassName="vtkMRMLVectorVolumeNode")
        node.SetAttribute("DICOM.instanceUIDs", " ".join(files))
    for name, value in {
        "NumberOfFrames": "3",
        "FrameLabels": "0.0,45.5,91.0",
        "FrameIdentifyingDICOMTagUnits": "ms",
    }.items():
        node.SetAttribute(f"MultiVolume.{name}", value)
    result = logic.analyse("cardiac", cine=node)
    cine = read_cine(worker.handed("cine"))
    assert (cine.frames.max(axis=(1, 2, 3)).tolist(), cine.times_ms.tolist()) == ([10, 20, 30], [0, 45.5, 91])
    monkeypatch.setattr(slicer, "dicomDatabase", SimpleNamespace(fileForInstance=files.get), raising=False)
    assert knownSeries(result) == [list(map(Path, files.values()))]


def test_a_sequence_of_slices_is_not_taken_for_phases(logic, tmp_path):
    volumes = [add_scan(tmp_path / "a", "x") for _ in range(2)]
    volumes[1].SetOrigin(0, 0, 10)
    with pytest.raises(InputError, match="lie in different places"):
        logic.analyse("cardiac", cine=add_sequence(volumes)[0])


def test_a_voxel_size_that_slicer_misread_is_refused_until_corrected(logic, tmp_path):
    grid = oblique_grid(spacing_mm=(3, 2, 1.5))
    scan = load(write_nifti(tmp_path / "a.nii", np.zeros(grid.shape, np.int16), sform=grid))
    true_mm = grid.spacing_mm[::-1]
    sizes = " × ".join(f"{side:g}" for side in true_mm)
    with pytest.raises(InputError, match=f"a with voxels of 1 × 1 × 1 mm, but its file says {sizes} mm"):
        logic.analyse("brain", flair=scan, method="crf")
    # The user's word counts, even against the file: the next refusal is for another reason.
    scan.SetSpacing(*2 * true_mm)
    with pytest.raises(InputError, match=r"^a (is blank|has only|spans)"):
        logic.analyse("brain", flair=scan, method="crf")


def test_a_truncated_file_that_slicer_padded_is_refused(panel, tmp_path):
    noise = np.random.default_rng(0).integers(0, 999, BALL_GRID.shape, np.int16)
    whole = gzip.compress(write_nifti(tmp_path / "a.nii", noise, qform=BALL_GRID).read_bytes())
    (tmp_path / "flair.nii.gz").write_bytes(whole[: len(whole) // 2])
    load(tmp_path / "flair.nii.gz")
    assert not apply(panel)
    assert "flair.nii.gz: it is truncated" in shown_text(panel.running.message)
