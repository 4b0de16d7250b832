"""The real worker, from the panel."""

import numpy as np
import pytest
import slicer

from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.io.images.nrrd_files import write_image
from SegmentationUncertaintyLib.io.results.summary import read_summary
from Testing.extension.scenes import add_scan, apply, load, shown_text
from Testing.images.volumes import stored_as


def assert_as_in_the_shell(panel, command, files, tmp_path):
    for path in files.values():
        load(path)
    method, samples = {"brain": ("crf", 20), "cardiac": ("unet", 6)}[command]
    panel.advanced.fields["samples"].write(samples)
    panel.scans.current.method.write(method)
    result = apply(panel)
    assert result, shown_text(panel.running.message)
    scans = [f"--{role}={path}" for role, path in files.items()]
    options = [f"--method={method}", f"--samples={samples}", f"--out={tmp_path / 'shell'}"]
    assert main([command, *scans, *options]) == 0
    shell = read_summary(tmp_path / "shell")

    def numbers(summary):
        return np.array([(found.value, found.lower, found.upper) for found in summary.measurements])

    assert numbers(result.summary) == pytest.approx(numbers(shell), rel=1e-6)
    assert [flag.code for flag in result.summary.qc.flags] == [flag.code for flag in shell.qc.flags]
    for phase in shell.phases:
        scan, segmentation = result.node("background", phase), result.node("segmentation", phase)
        for structure in shell.structures:
            mask = slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, structure.segment_id, scan)
            volume_ml = np.count_nonzero(mask) * np.prod(scan.GetSpacing()) / 1000
            assert volume_ml == pytest.approx(shell.measurement(structure.name, phase=phase).value)
    return result


def test_apply_gives_the_shells_numbers_for_a_full_size_brain(panel, real_data, tmp_path):
    (case,) = (real_data / "brain-full").iterdir()
    files = {role: case / f"{role}.nii.gz" for role in ("t1", "t1c", "t2", "flair")}
    assert_as_in_the_shell(panel, "brain", files, tmp_path)


def test_apply_gives_the_shells_numbers_for_a_heart_whose_sform_is_wrong(panel, real_data, tmp_path):
    files = {role: real_data / "cardiac" / "patient001" / f"{role}.nii.gz" for role in ("ed", "es")}
    assert_as_in_the_shell(panel, "cardiac", files, tmp_path)


def test_apply_gives_the_shells_numbers_for_a_heart_that_slicer_reverses(panel, real_data, tmp_path):
    files = {role: tmp_path / f"{role}.nrrd" for role in ("ed", "es")}
    for role, path in files.items():
        image = read_image(real_data / "cardiac" / "patient002" / f"{role}.nii.gz")
        is_left_handed = np.linalg.det(image.grid.index_to_lps[:3, 2::-1]) < 0
        write_image(image if is_left_handed else stored_as(image, flipped=(2,)), path)
    result = assert_as_in_the_shell(panel, "cardiac", files, tmp_path)
    loaded = slicer.util.arrayFromVolume(result.node("es"))
    np.testing.assert_array_equal(loaded, read_image(files["es"]).voxels[::-1])


def test_the_self_test_passes_without_torch(widget, monkeypatch, tmp_path):
    from SegmentationUncertainty import SegmentationUncertaintyTest

    (tmp_path / "torch.py").write_text("raise OSError('broken')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(slicer.util, "getModuleWidget", lambda name: widget)
    SegmentationUncertaintyTest().runTest()
    assert len(widget.logic.results()) == 4

    # The first real scan takes the phantom's place.
    flair = add_scan(tmp_path / "a", "flair")
    assert [field.read() for field in widget.panel.scans.current.inputs().values()] == [
        None,
        flair,
        None,
        None,
    ]
