import shutil

import numpy as np
import pytest

from SegmentationUncertaintyLib import (
    InputError,
    analyse_mask,
    calibrate,
    evaluate,
    read_image,
    update_result,
)
from SegmentationUncertaintyLib.assess.calibration.calibration import read_calibrations
from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.images.nrrd_files import write_image
from Testing.builders import BALL_GRID, ball


def write_cases(folder, count, seed, prefix=None):
    """Masks from a tool that follows the visible edge, at a site that draws 2 mm beyond it."""
    rng = np.random.default_rng(seed)
    for number in range(count):
        case = folder / f"{prefix or f'site{seed}-'}{number}"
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


def test_a_sites_calibration_turns_estimated_ranges_into_intervals_that_hold(tmp_path, capsys):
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
    summary = analyse_mask(**inputs, calibration=tmp_path / "site").summary
    assert summary.measurements[0].calibrated and summary.intervals.population == "20 adults"
    tables = evaluate("mask", new, out=tmp_path / "test", samples=10, calibration=tmp_path / "site")
    coverage = {row["intervals"]: row["coverage"] for row in tables["intervals"]}
    assert coverage["calibrated"] >= 0.7 > coverage["raw"]


def test_too_few_patients_are_refused_before_any_is_analysed(tmp_path):
    with pytest.raises(InputError, match=r"8 patients.*at least 9"):
        calibrate("mask", write_cases(tmp_path / "cases", 8, 0), out=tmp_path / "site", progress=pytest.fail)
    assert not (tmp_path / "site").exists()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    calibrate("mask", write_cases(folder / "cases", 12, 0, "patient"), out=folder / "site", samples=4)
    return folder


def test_namesakes_test_the_calibration_as_it_is_and_its_own_patients_never_do(site, tmp_path):
    cases = write_cases(tmp_path / "cases", 5, 1, "patient")
    for case in cases.iterdir():
        write_image(Image(ball(19), BALL_GRID), case / "seg.nrrd")
    own = shutil.copytree(site / "cases/patient7", cases / "renamed")
    for path in own.iterdir():
        voxels = read_image(path).voxels[::-1].copy()
        write_image(Image(voxels * 3 + 50 if path.stem == "image" else voxels, BALL_GRID), path)
    tables = evaluate("mask", cases, out=tmp_path / "out", calibration=site / "site")
    assert {row["case"] for row in tables["cases"]} == {f"patient{number}" for number in range(5)}
    assert {row["coverage"] for row in tables["intervals"]} == {0}
    assert tables["studies"][0]["left_out_as_calibration_cases"] == 1


def test_a_calibration_is_refitted_only_when_asked(site, tmp_path):
    with pytest.raises(InputError, match="--refit"):
        evaluate("mask", site / "cases", out=tmp_path, calibration=site / "site")
    tables = evaluate("mask", site / "cases", out=tmp_path, calibration=site / "site", refit=True)
    assert "constant" in [row["intervals"] for row in tables["intervals"]]


def test_an_update_keeps_the_sites_calibration_without_being_told(site, tmp_path):
    inputs = {name: site / "cases/patient0" / f"{name}.nrrd" for name in ("image", "mask")}
    before = analyse_mask(**inputs, calibration=site / "site", out=tmp_path / "a").summary.measurements[0]
    edited = read_image(inputs["mask"]).voxels.copy()
    edited[tuple(np.argwhere(edited)[0])] = 0
    after = update_result(tmp_path / "a", edited=Image(edited, BALL_GRID), out=tmp_path / "b").summary
    assert after.measurements[0].upper == pytest.approx(before.upper, rel=0.005) and after.qc.risk_fitted
    assert "patient0" not in (tmp_path / "b/used1.calibration.json").read_text()


@pytest.mark.parametrize("command", [calibrate, evaluate])
@pytest.mark.parametrize("accepted", [3, 9])
def test_references_that_are_mostly_our_own_output_are_refused(tmp_path, command, accepted):
    cases = write_cases(tmp_path / "cases", 9, 0)
    for case in sorted(cases.iterdir())[:accepted]:
        touched_up = read_image(case / "mask.nrrd").voxels.copy()
        touched_up[10] = ball(14)[10]
        write_image(Image(touched_up, BALL_GRID), case / "seg.nrrd")
    with pytest.raises(InputError, match=f"In {accepted} cases.*equals our own"):
        command("mask", cases, out=tmp_path / "out", samples=4)


def test_a_segment_of_few_cases_gets_an_estimated_range_beside_the_others_intervals(tmp_path):
    cases = write_cases(tmp_path / "cases", 12, 0)
    for case in sorted(cases.iterdir())[:4]:
        for name, size in (("mask", 2), ("seg", 3)):
            labels = read_image(case / f"{name}.nrrd").voxels.astype(np.uint8)
            labels[1 : 1 + size, 1 : 1 + size, 1 : 1 + size] = 2
            write_image(Image(labels, BALL_GRID), case / f"{name}.nrrd")
    calibrate("mask", cases, out=tmp_path / "site", samples=4)
    inputs = {name: cases / "site0-0" / f"{name}.nrrd" for name in ("image", "mask")}
    common, rare = analyse_mask(**inputs, calibration=tmp_path / "site").summary.measurements
    assert common.calibrated and not rare.calibrated and rare.upper >= 27 * BALL_GRID.voxel_ml - 1e-9


def test_post_operative_scans_are_never_pooled_with_others(tmp_path):
    cases = write_cases(tmp_path / "cases", 18, 0)

    def mark(count):
        rows = [f"site0-{number},{'yes' if number < count else 'no'}" for number in range(18)]
        (cases / "cases.csv").write_text("\n".join(["case,post_operative", *rows]))

    mark(3)
    with pytest.raises(InputError, match="3 post-operative patients"):
        calibrate("mask", cases, out=tmp_path / "site", samples=4)
    mark(9)
    calibrate("mask", cases, out=tmp_path / "site", samples=4)
    after = next(known for known in read_calibrations(tmp_path / "site") if known.post_operative)
    assert set(after.patients) == {f"site0-{number}" for number in range(9)}
    inputs = {name: cases / "site0-0" / f"{name}.nrrd" for name in ("image", "mask")}
    summary = analyse_mask(**inputs, calibration=tmp_path / "site", post_operative=True).summary
    assert summary.measurements[0].calibrated
