"""Cohorts of the real analyses."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest

from SegmentationUncertaintyLib import (
    InputError,
    accept_case,
    analyse_mask,
    calibrate,
    edit_case,
    read_change,
    read_cohort,
    read_summary,
    reject_case,
    run_cohort,
    write_calibration_table,
)
from SegmentationUncertaintyLib.assess.calibration.calibration import Calibration
from SegmentationUncertaintyLib.assess.quality.risk import UNFITTED
from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.core.conditions import Conditions
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.io.images.nrrd_files import write_image
from SegmentationUncertaintyLib.io.results.folder import file_digest
from SegmentationUncertaintyLib.studies.cardiac import STUDY as CARDIAC
from SegmentationUncertaintyLib.workflows.cohort import records
from SegmentationUncertaintyLib.workflows.cohort.folder import CohortFolder, digest
from SegmentationUncertaintyLib.workflows.cohort.settings import settings_digest
from Testing.builders import BALL_GRID, ball
from Testing.cohort.scripted import table

RADII_MM = {"a": 9, "b": 13}


def write_mask(path, radius_mm):
    write_image(Image(ball(radius_mm), BALL_GRID), path)
    return path


def write_case(folder, radius_mm, noise=20):
    folder.mkdir(parents=True, exist_ok=True)
    voxels = 100 * ball(radius_mm) + np.random.default_rng(radius_mm).normal(200, noise, BALL_GRID.shape)
    write_image(Image(voxels.astype(np.int16), BALL_GRID), folder / "image.nrrd")
    write_mask(folder / "mask.nrrd", radius_mm)


def volume_ml(out, case):
    return next(float(row["value"]) for row in table(out / "measurements.csv") if row["case"] == case)


@pytest.fixture
def balls(source):
    for name, radius_mm in RADII_MM.items():
        write_case(source / name, radius_mm)
    return source


def test_the_command_shows_its_matches_and_gives_the_numbers_of_single_runs(balls, out, capsys):
    write_case(balls / "a cut short", 9)
    (balls / "a cut short/image.nrrd").write_bytes((balls / "a/image.nrrd").read_bytes()[:999])
    command = ["cohort", "mask", str(balls), "--out", str(out), "--samples", "10", "--progress", "lines"]
    assert main([*command, "--dry-run"]) == 0
    assert not out.exists()
    capsys.readouterr()

    assert main([*command, "--workers", "1"]) == 1
    printed = capsys.readouterr().out
    assert printed.index("3 with image + mask") < printed.index("0 of 3 cases") < printed.index("truncated")
    for name, entry in read_cohort(out).entries.items():
        single = analyse_mask(image=balls / name / "image.nrrd", mask=balls / name / "mask.nrrd", samples=10)
        in_cohort = read_summary(entry.result)
        assert (in_cohort.measurements, in_cohort.qc) == (single.summary.measurements, single.summary.qc)
        middle = BALL_GRID.to_lps_mm(np.subtract(BALL_GRID.shape, 1) / 2)
        assert np.linalg.norm(entry.worst_position_lps_mm - middle) < RADII_MM[name] + 3

    shutil.rmtree(balls / "a cut short")
    assert main(command) == 0
    assert "0 to analyse, 2 up to date" in capsys.readouterr().out


def test_the_tables_follow_an_edit_for_as_long_as_its_images_stand(balls, out, tmp_path):
    run_cohort("mask", balls, out=out, samples=10)
    automatic = (out / "a/segmentation.seg.nrrd").read_bytes()
    edit_case(out, "a", edited=write_mask(tmp_path / "first.nrrd", 10))
    assert (
        main(["review", "edit", str(out), "a", "--edited", str(write_mask(tmp_path / "second.nrrd", 11))])
        == 0
    )
    edited_ml = pytest.approx(ball(11).sum() * 0.008)
    assert volume_ml(out, "a") == edited_ml
    assert (out / "a/segmentation.seg.nrrd").read_bytes() == automatic

    reject_case(out, "a")
    accept_case(out, "a")
    accept_case(out, "b")
    run_cohort("mask", balls, out=out, samples=12)
    assert volume_ml(out, "a") == edited_ml
    assert [row["decision"] for row in table(out / "cohort.csv")] == ["edited", "accept"]
    edited = out / "review/edited/a/segmentation.seg.nrrd"

    corrected = edited.read_bytes()
    write_case(balls / "a", RADII_MM["a"], noise=25)
    run_cohort("mask", balls, out=out, samples=12)
    assert volume_ml(out, "a") == pytest.approx(ball(9).sum() * 0.008)
    assert table(out / "cohort.csv")[0]["decision"] == "outdated edited"
    edit_case(out, "a", edited=tmp_path / "first.nrrd")
    assert corrected in [path.read_bytes() for path in (out / "review").rglob("*.seg.nrrd")]


def test_only_files_named_sources_name_the_inputs(out, tmp_path, capsys):
    source = tmp_path / "Dr O'Secret's secret study"
    for name in ("whole", "cut", "twice", "none"):
        write_case(source / name, 9)
    (source / "cut/image.nrrd").write_bytes((source / "cut/image.nrrd").read_bytes()[:999])
    for name in ("whole", "cut", "twice"):
        (source / name / "image.nrrd").rename(source / name / "Secret, Jo image.nrrd")
    shutil.copy(source / "whole/mask.nrrd", source / "twice/Secret again image.nrrd")
    (source / "none/image.nrrd").unlink()
    assert main(["cohort", "mask", str(source), "--out", str(out), "--samples", "4"]) == 1
    assert "Secret, Jo image.nrrd: it is truncated" in capsys.readouterr().out
    edit_case(out, "whole", edited=write_mask(source / "secret edit.nrrd", 10))
    files = [path for path in out.rglob("*") if path.is_file()]
    assert {path.name for path in files if b"secret" in path.read_bytes().lower()} == {"sources.json"}
    reasons = [row["reason"].partition(". ")[0] for row in table(out / "cohort.csv")]
    assert reasons[0] == "Image: it is truncated or damaged"
    assert reasons[2] == "<file> has several files for image: <files>"

    for path in out.rglob("sources.json"):
        path.unlink()
    assert accept_case(out, "whole").entry("whole").decision == "edited"


@pytest.mark.parametrize("voxels_changed", [False, True])
def test_decisions_of_the_first_release_hold_only_if_the_voxel_file_is_unchanged(
    out, tmp_path, voxels_changed
):
    header, voxels = tmp_path / "scan.mhd", tmp_path / "voxels.raw"
    header.write_text("ElementDataFile = voxels.raw\n")
    voxels.write_text("old")
    # That release saw only the header.
    old = digest({"image": [file_digest(header)]})
    rest = dict.fromkeys(("settings", "input_stamps", "manifest", "contours"), "")
    found = {
        "verdict": "pass",
        "risk": 0,
        "risk_fitted": True,
        "worst_phase": None,
        "worst_position_lps_mm": None,
    }
    folder, inputs = CohortFolder(out), {"image": header}
    records.save_record(folder, "a", records.Record(inputs=old, **rest, **found))
    os.utime(folder.record("a"), ns=(0, voxels.stat().st_ctime_ns + (-1 if voxels_changed else 10**9)))
    assert (records.known_as(folder, "a", inputs, records.content_digest(inputs)) != old) == voxels_changed


def test_a_models_weights_and_calibration_count_but_not_its_place(tmp_path):
    model = shutil.copytree(CARDIAC.methods[0].model_folder(Options()), tmp_path / "model")
    digests = [settings_digest(CARDIAC, Options()), settings_digest(CARDIAC, Options(model=model))]
    assert digests[0] == digests[1]
    with (model / "member0.safetensors").open("ab") as weights:
        weights.write(b"1")
    digests.append(settings_digest(CARDIAC, Options(model=model)))
    calibration = Calibration(
        conditions=Conditions(study="cardiac", method="unet", model="x", inputs=[], settings={}),
        population="ours",
        patients=[],
        errors={},
        reliability={},
        risk=UNFITTED,
        quality_limits={},
    )
    for stored in (calibration, replace(calibration, quality_limits={"cardiac/noise": 1})):
        (model / "calibration.json").write_text(stored.to_json())
        digests.append(settings_digest(CARDIAC, Options(model=model)))
    assert len(set(digests)) == 4


def test_a_draw_that_was_contoured_afresh_calibrates(source, out, tmp_path):
    for radius_mm in range(8, 18):
        write_case(source / str(radius_mm), radius_mm)
    run_cohort("mask", source, out=out, samples=6)
    assert main(["review", "draw", str(out), "10"]) == 0
    for folder in (out / "review/independent").iterdir():
        write_mask(folder / "seg.nrrd", int(folder.name) + 1.5)
    drawn = write_calibration_table(read_cohort(out), 10)
    with pytest.raises(InputError, match="is an input"):
        calibrate("mask", drawn, out=drawn.parent, overwrite=True, samples=6)
    calibrate("mask", drawn, out=tmp_path / "calibration", samples=6)
    case = {name: source / "12" / f"{name}.nrrd" for name in ("image", "mask")}
    (volume,) = analyse_mask(**case, samples=6, calibration=tmp_path / "calibration").summary.measurements
    assert volume.calibrated and volume.lower < ball(13.5).sum() * 0.008 < volume.upper


def test_a_follow_up_follows_each_decision(source, out):
    for name, radius_mm in (("a", 14), ("b", 7)):
        write_case(source / name, radius_mm)
    (source / "cases.csv").write_text("case,patient,visit\na,p,1\nb,p,2\n")
    run_cohort("mask", source, out=out, samples=6)

    def change_percent():
        return read_change(out / "follow-up/p").measurements[0].value

    assert change_percent() == pytest.approx(100 * (ball(7).sum() / ball(14).sum() - 1))
    edit_case(out, "b", edited=out / "a/segmentation.seg.nrrd")
    assert change_percent() == 0
    reject_case(out, "b")
    assert not (out / "follow-up/p").exists()
    accept_case(out, "b")
    assert change_percent() == 0
