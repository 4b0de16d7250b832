import subprocess
import sys

import pytest

from SegmentationUncertaintyLib import read_summary
from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.studies.phantom import make_phantom

HEAVY = {
    "numpy",
    "scipy",
    "SimpleITK",
    "torch",
    "onnxruntime",
    "matplotlib",
    "pydicom",
    "maxflow",
    "dask",
    "jinja2",
}
WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; import SegmentationUncertaintyLib.__main__"


def python(*arguments):
    return subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, encoding="utf-8"
    )


def test_help_imports_no_heavy_package():
    done = python("-X", "importtime", "-m", "SegmentationUncertaintyLib", "--help")
    assert done.returncode == 0 and "brain" in done.stdout
    assert not HEAVY & {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_the_demo_and_the_unet_run_without_torch(tmp_path):
    out = tmp_path / "résultat 結果"
    done = python("-c", WITHOUT_TORCH, "demo", "--out", out, "--progress", "lines")
    assert done.returncode == 0, done.stderr
    fractions = [float(line.split()[1]) for line in done.stdout.splitlines() if line.startswith("progress")]
    assert fractions == sorted(fractions) and fractions[-1] == 1
    summary = read_summary(out)
    assert len(summary.measurements) == 3
    for name, true_ml in make_phantom().volumes_ml.items():
        volume = summary.measurement(name)
        assert volume.calibrated and volume.lower < true_ml < volume.upper
        assert volume.value == pytest.approx(true_ml, rel=0.3)

    unet = python(
        "-c",
        WITHOUT_TORCH,
        "brain",
        "--flair",
        out / "phantom.flair.nrrd",
        "--method=unet",
        "--out",
        tmp_path / "b",
    )
    assert unet.returncode == 0, unet.stderr
    assert read_summary(tmp_path / "b").measurement("whole_tumor").value > 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["brain", "--flair", "absent.nii"], "absent.nii: there is no such file"),
        (["brain"], "FLAIR"),
        (["brain", "--flair", "a.nii", "--level", "90"], "such as 0.9"),
        (["brain", "--flair", "a.nii", "--samples", "100000"], "2 to 1000"),
        (["cardiac", "--ed", "a.nii"], "ed and es, or cine"),
        (["cardiac", "--cine", "a", "--height", "1.8", "--weight", "70"], "Give it in cm"),
    ],
)
def test_bad_input_exits_with_2_names_the_cause_and_writes_nothing(tmp_path, capsys, arguments, cause):
    assert main([*arguments, "--out", str(tmp_path / "out")]) == 2
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_running_out_of_memory_is_named(tmp_path, monkeypatch, capsys):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr("SegmentationUncertaintyLib.workflows.analysis.gather", exhausted)
    assert main(["brain", "--flair", "flair.nrrd", "--out", str(tmp_path / "result")]) == 1
    assert "error: out of memory" in capsys.readouterr().err
