import numpy as np
import pytest

from SegmentationUncertaintyLib import InputError, analyse_mask, calibrate, evaluate
from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.images.image import Image
from SegmentationUncertaintyLib.images.nrrd_files import write_image
from Testing.builders import BALL_GRID, ball


def write_cases(folder, count, seed):
    """Masks from a tool that follows the visible edge, at a site that draws 2 mm beyond it."""
    rng = np.random.default_rng(seed)
    for number in range(count):
        case = folder / f"site{seed}-{number}"
        case.mkdir(parents=True)
        radius_mm = rng.uniform(11, 14)
        scan = 100 * ball(radius_mm - 2) + rng.normal(0, 10, BALL_GRID.shape)
        for name, voxels in (
            ("image", scan),
            ("seg", ball(radius_mm)),
            ("mask", ball(radius_mm - rng.normal(2, 0.2))),
        ):
            write_image(Image(voxels, BALL_GRID), case / f"{name}.nrrd")
    return folder


def test_a_sites_calibration_turns_sample_ranges_into_intervals_that_hold(tmp_path, capsys):
    cases, new = write_cases(tmp_path / "cases", 20, 0), write_cases(tmp_path / "new", 10, 1)
    arguments = [
        "calibrate",
        "mask",
        str(cases),
        "--samples=10",
        "--population",
        "20 adults",
        "--out",
        str(tmp_path / "site"),
    ]
    assert main(arguments) == 0
    assert "coverage" in capsys.readouterr().out

    inputs = {name: new / "site1-0" / f"{name}.nrrd" for name in ("image", "mask")}
    summary = analyse_mask(**inputs, samples=10, calibration=tmp_path / "site").summary
    assert summary.measurements[0].calibrated and summary.intervals.population == "20 adults"
    raw, calibrated = evaluate("mask", new, out=tmp_path / "test", samples=10, calibration=tmp_path / "site")[
        "intervals"
    ]
    assert calibrated["coverage"] >= 0.7 > raw["coverage"]


def test_too_few_patients_are_refused_before_any_is_analysed(tmp_path):
    with pytest.raises(InputError, match=r"8 patients.*at least 9"):
        calibrate("mask", write_cases(tmp_path / "cases", 8, 0), out=tmp_path / "site", progress=pytest.fail)
    assert not (tmp_path / "site").exists()
