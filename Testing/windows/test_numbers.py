"""One heart and one brain, as whole commands on Linux and under Wine. `run.py test --windows` runs this."""

import os
import subprocess
import sys

import numpy as np
import pytest

from SegmentationUncertaintyLib import read_summary
from SegmentationUncertaintyLib.io.images.files import read_header
from Testing.conftest import SHARED_DATA

WINDOWS_PYTHON = os.environ.get("WINDOWS_PYTHON")
CASES = {
    "cardiac": ("sunnybrook/SC-HF-NI-15", ["ed", "es"]),
    "brain": ("brain-full/Brats18_CBICA_ASG_1", ["flair", "t1", "t1c", "t2"]),
}
# The two systems' compilers may round differently, which can tip a voxel.
TOLERANCE = 1e-3


def command_for(study):
    if not SHARED_DATA.is_dir():
        return ["demo", "--study", study]
    case, inputs = CASES[study]
    return [study, *(f"--{name}={SHARED_DATA / case / name}.nii.gz" for name in inputs)]


def analysed(python, study, out):
    """Return the verdict with its flags, each value with its bounds, and the segmentations' voxels."""
    command = [*python, "-m", "SegmentationUncertaintyLib", *command_for(study), "--out", out]
    done = subprocess.run(command, input="", capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    summary = read_summary(out)
    return (
        [summary.qc.verdict, *(flag.code for flag in summary.qc.flags)],
        np.array([(own.value, own.lower, own.upper) for own in summary.measurements]),
        np.concatenate([read_header(path).read().ravel() for path in sorted(out.glob("segmentation*.nrrd"))]),
    )


@pytest.mark.skipif(not WINDOWS_PYTHON, reason="needs `python3 Scripts/run.py test --windows`")
@pytest.mark.parametrize("study", CASES)
def test_windows_gives_the_numbers_of_linux(tmp_path, capsys, study):
    verdict, numbers, voxels = analysed([sys.executable], study, tmp_path / "linux")
    own_verdict, own_numbers, own_voxels = analysed(["wine", WINDOWS_PYTHON], study, tmp_path / "Müller 患者")
    changed, drawn = np.count_nonzero(own_voxels != voxels), np.count_nonzero(voxels)
    largest = np.max(np.abs(own_numbers - numbers) / np.abs(numbers).clip(1e-9))
    with capsys.disabled():
        print(f"\n{study}: {changed} of {drawn} voxels differ; {numbers.size} numbers by up to {largest:.1e}")
    assert own_verdict == verdict
    assert changed < TOLERANCE * drawn and largest < TOLERANCE
