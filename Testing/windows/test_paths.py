"""Paths in any script, near the limit of length, or with asterisks that no shell has expanded."""

import os
import subprocess
import sys
import tempfile

import pytest
import SimpleITK as sitk

from SegmentationUncertaintyLib import read_image
from SegmentationUncertaintyLib.cli import analyse
from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.io.results.folder import Output, staged
from Testing.images.dicom_series import compress, save, series
from Testing.images.volumes import assert_same, numbered

NAMES = ["Müller", "患者 Ελένη"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("suffix", [".mha", ".mhd", ".nii.gz", ".hdr", ".nrrd", ".nhdr"])
def test_a_scan_is_read_in_a_folder_of_any_name(tmp_path, name, suffix):
    (tmp_path / "plain").mkdir()
    sitk.WriteImage(numbered().to_itk(), tmp_path / "plain" / f"a{suffix}")
    assert_same(read_image((tmp_path / "plain").rename(tmp_path / name) / f"a{suffix}"), numbered())


@pytest.mark.parametrize("name", NAMES)
def test_compressed_dicom_is_read_whatever_the_temporary_folder_is_called(tmp_path, monkeypatch, name):
    folder = save([compress(dataset, "JPEG") for dataset in series(numbered())], tmp_path / name / "scan")
    monkeypatch.setattr(tempfile, "tempdir", str(folder.parent))
    assert_same(read_image(folder), numbered())


def test_staging_adds_at_most_22_characters_to_a_path(tmp_path):
    for out in (tmp_path, tmp_path / "r"):
        with staged(out, Output.RESULT, overwrite=True) as folder:
            assert len(str(folder)) - len(str(out)) <= 22


def test_a_users_folder_that_looks_like_our_staging_is_left_alone(tmp_path):
    names = {".~", ".~backup", ".~12345678", ".~12345678.abcdef old"}
    for name in names:
        (tmp_path / name).mkdir()
        os.utime(tmp_path / name, (0, 0))
    with staged(tmp_path, Output.RESULT, overwrite=True):
        pass
    assert {path.name for path in tmp_path.iterdir()} == names | {"manifest.json"}


def test_asterisks_are_expanded_in_lists_of_files_and_nowhere_else(tmp_path, monkeypatch):
    given = {}
    monkeypatch.setattr(analyse, "analyse", lambda function, **arguments: (given.update(arguments), 0))
    monkeypatch.chdir(tmp_path)
    for fold in ("fold_1", "fold_0"):
        (tmp_path / fold).mkdir()
        (tmp_path / fold / "case[1].npz").touch()
    masks = ["fold_*/case[1].npz", "absent*.nii"]
    assert main(["mask", "--image", "a.nii", "--mask", *masks, "--title", "*", "--out", "fold_*"]) == 0
    assert [path.as_posix() for path in given["mask"]] == [
        "fold_0/case[1].npz",
        "fold_1/case[1].npz",
        masks[1],
    ]
    assert (given["title"], str(given["out"])) == ("*", "fold_*")


def started(*arguments):
    """Run a command into pipes, with the encoding that a western Windows gives them."""
    return subprocess.Popen(
        [sys.executable, "-m", "SegmentationUncertaintyLib", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"PYTHONIOENCODING": "cp1252", "PYTHONUNBUFFERED": ""},
    )


@pytest.fixture
def analysis(tmp_path):
    image = numbered().to_itk()
    sitk.WriteImage(image, tmp_path / "image.nrrd")
    sitk.WriteImage(image > 100, tmp_path / "mask.nrrd")
    return ["mask", "--image", tmp_path / "image.nrrd", "--mask", tmp_path / "mask.nrrd"]


def test_redirected_output_keeps_every_script(tmp_path, analysis):
    out = tmp_path / NAMES[1]
    assert str(out / "report.html") in started(*analysis, "--out", out).communicate()[0].decode()
    assert f"{out} is not empty" in started(*analysis, "--out", out).communicate()[1].decode()


@pytest.mark.parametrize("progress", ["none", "lines"])
def test_a_closed_pipe_costs_no_result_and_gives_no_error(tmp_path, analysis, progress):
    with started(*analysis, "--out", tmp_path / "out", "--progress", progress) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    assert (tmp_path / "out" / "result.json").is_file()
