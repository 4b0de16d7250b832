"""The tutorial in the desktop Slicer that DESKTOP_SLICER names. Any warning or error in its log fails.

It installs the packages that this Slicer lacks. Without a screen, run it under `xvfb-run`.
`python -m Testing.tutorial.test_tutorial` draws the manual's pictures from the same walk.
"""

import json
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from PIL import Image

from Testing.tutorial import patients

ROOT = Path(__file__).resolve().parents[2]
MODULE = ROOT / "SegmentationUncertainty"
SLICER = os.environ.get("DESKTOP_SLICER", "")
PATIENCE_S = 1200
FIRST_USE = "first_use.open_a_scene_of_release_0_1"
PATIENT_STEPS = (
    "patient_steps.keep_patients_apart",
    "patient_steps.leave_no_mask_on_the_next_case",
    "patient_steps.follow_a_patient_after_surgery",
)
STEPS = (
    "steps.try_the_demo",
    "steps.check_three_slices",
    "steps.analyse_the_next_patient",
    "steps.review_and_correct",
    "steps.analyse_and_export_a_cine",
    "tumour_steps.follow_a_tumour",
    "tumour_steps.judge_another_tools_mask",
    "tumour_steps.assess_from_a_right_click",
    "steps.check_masks_and_compare",
    *PATIENT_STEPS,
    "steps.work_through_a_cohort",
    "steps.calibrate_on_reports",
    "steps.pass_the_self_test",
)
UNPICTURED = (
    "tumour_steps.assess_from_a_right_click",
    "steps.check_masks_and_compare",
    *PATIENT_STEPS,
    "steps.pass_the_self_test",
)
pytestmark = pytest.mark.skipif(not SLICER, reason="DESKTOP_SLICER names no Slicer")


def run_slicer(*words):
    command = [SLICER, "--no-splash", "--disable-settings", "--ignore-slicerrc", *map(str, words)]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment.pop("QT_QPA_PLATFORM", None)
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=PATIENCE_S)
    return done.returncode, done.stdout + done.stderr


def run_batch(*words):
    return run_slicer("--no-main-window", "--python-script", MODULE / "Batch" / "run.py", *words)


def walk(folder, steps):
    script = Path(__file__).with_name("run.py")
    status, output = run_slicer(
        "--additional-module-paths", MODULE, "--python-script", script, folder, *steps
    )
    assert status == 0, output
    return json.loads((folder / "problems.json").read_bytes())


def prepare(folder):
    patients.write_all(folder)
    words = ["cohort", "cardiac", folder / "hearts", "--out", folder / "results", "--install-packages"]
    status, output = run_batch(*words)
    assert status == 0, output
    return folder


@pytest.fixture(scope="module")
def problems(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    return walk(folder, [FIRST_USE]) | walk(prepare(folder), STEPS)


@pytest.mark.parametrize("step", [FIRST_USE, *STEPS])
def test_a_user_can(problems, step):
    assert not problems[step], "\n".join(problems[step])


def test_a_batch_that_is_refused_says_why_and_ends(tmp_path):
    status, output = run_batch("demo", "--out", tmp_path / "out", "--samples", "1", "--install-packages")
    assert status == 2 and "samples is 1" in output


def publish_pictures(folder):
    for path in folder.glob("slicer-*.png"):
        picture = Image.open(path).convert("RGB")
        # Only the second pass dithers, which the 3D view's gradient needs.
        picture = picture.quantize(palette=picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3))
        picture.save(ROOT / "docs" / "images" / path.name, optimize=True)


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        found = walk(prepare(Path(name)), [step for step in STEPS if step not in UNPICTURED])
        assert not any(found.values()), found
        publish_pictures(Path(name))
