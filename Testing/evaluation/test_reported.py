from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest

from SegmentationUncertaintyLib import (
    InputError,
    analyse_mask,
    calibrate,
    measure_change,
    read_image,
    read_summary,
)
from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.core.options import Options, named_calibrations
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.io.cases.case import Case
from SegmentationUncertaintyLib.io.cases.finder import find_cases
from SegmentationUncertaintyLib.studies.cardiac import STUDY as CARDIAC
from SegmentationUncertaintyLib.workflows.evaluation.reported import reported_values, require_comparable
from SegmentationUncertaintyLib.workflows.evaluation.trial import compare
from Testing.builders import BALL_GRID, ball, structure_of
from Testing.correction.test_answers import heart
from Testing.evaluation.test_commands import write_cases


@pytest.mark.parametrize(
    "text",
    [
        "case,cine,lv_edv_ml,lv_esv_ml,lv_mass_g,rv_edv_ml\na,.,150.5,60.2,105,\n",
        "Our reports\n\nCase;Cine;LVEDV (mL);LV ESV;LV mass [g];RVEDV\na;.;150,5;60,2 ml;105 g;n/a\n",
    ],
)
def test_ejection_and_mass_follow_from_a_reports_numbers_however_they_are_typed(tmp_path, text):
    (tmp_path / "reports.csv").write_text(text)
    values = reported_values(CARDIAC, find_cases(CARDIAC, tmp_path / "reports.csv")[0], [])
    assert {str(key): value for key, value in values.items()} == pytest.approx(
        {
            "lv/ed/volume": 150.5,
            "lv/es/volume": 60.2,
            "lv/stroke_volume": 90.3,
            "lv/ejection_fraction": 60,
            "myocardium/ed/volume": 100,
            "myocardium/ed/mass": 105,
        }
    )


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"lv_edv_ml": "60", "lv_esv_ml": "150"}, "exchanged"),
        ({"lv_edv_ml": "1,234"}, "thousands"),
        ({"lv_edv_ml": "about 150"}, "plain number"),
        ({"lv_edv_ml": "150", "lvedv": "140"}, "two columns"),
    ],
)
def test_numbers_that_cannot_be_are_refused(columns, cause):
    with pytest.raises(InputError, match=cause):
        reported_values(CARDIAC, Case("a", columns=columns), [])


def reports(folder, count, seed, factor, noise=0.02):
    """Write cases whose table says that each volume is `factor` times the mask's."""
    rng, rows = np.random.default_rng(seed), ["case,image,mask,label_1_ml"]
    for case in sorted(write_cases(folder, count, seed).iterdir()):
        volume_ml = read_image(case / "mask.nrrd").voxels.sum() * BALL_GRID.voxel_ml
        reported_ml = volume_ml * factor * rng.normal(1, noise)
        rows.append(f"{case.name},{case.name}/image.nrrd,{case.name}/mask.nrrd,{reported_ml:.2f}")
    (folder / "reports.csv").write_text(
        "\n".join([*rows, f"unreported,{rows[-1].split(',', 1)[1].rpartition(',')[0]},"])
    )
    return folder / "reports.csv"


def test_twenty_reports_remove_a_sites_offset_and_narrow_the_bounds(tmp_path, capsys):
    table = reports(tmp_path / "cases", 20, 0, 1.3)
    assert main(["calibrate", "mask", str(table), "--samples=4", "--out", str(tmp_path / "site")]) == 0
    case = write_cases(tmp_path / "new", 1, 1) / "site1-0"
    inputs = [f"--{name}={case / name}.nrrd" for name in ("image", "mask")]
    assert (
        main(["mask", *inputs, "--calibration", str(tmp_path / "site"), "--out", str(tmp_path / "out")]) == 0
    )
    (found,) = read_summary(tmp_path / "out").measurements
    (without,) = analyse_mask(image=case / "image.nrrd", mask=case / "mask.nrrd").summary.measurements
    assert found.calibrated and found.value == without.value < found.lower < found.adjusted < found.upper
    assert found.adjusted == pytest.approx(1.3 * found.value, rel=0.06)
    assert found.upper - found.lower < (without.upper - without.lower) / 2
    assert f"adjusted {found.adjusted:.1f}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("factor", "noise", "cause"), [(1000, 0.02, "times our label_1"), (1, 0, "equal our own")]
)
def test_other_units_and_our_own_numbers_are_refused(tmp_path, factor, noise, cause):
    with pytest.raises(InputError, match=cause):
        calibrate("mask", reports(tmp_path / "cases", 9, 0, factor, noise), out=tmp_path / "site", samples=2)


def test_a_shipped_calibration_is_found_by_name_beside_a_data_set_of_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "acdc").mkdir()
    assert Options(calibration="acdc").calibration == named_calibrations()["acdc"]


@pytest.fixture(scope="module")
def hearts():
    """Twenty hearts of discs. The right ventricle varies apart from the left."""
    rng, predictions = np.random.default_rng(0), []
    for _ in range(20):
        phases = {}
        for phase, least in (("ed", 11), ("es", 6)):
            masks = {name: [ball(rng.uniform(least, least + 4))] * 2 for name in ("lv", "rv")}
            phases[phase] = Samples(BALL_GRID, {name: structure_of(own) for name, own in masks.items()})
        predictions.append(replace(heart([0, 0]), phases=phases, structures=CARDIAC.described(["lv", "rv"])))
    return predictions


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        (lambda a, b, c, d: (1.1 * a, 1.2 * b, 0.9 * c, 0.9 * d), None),
        (lambda a, b, c, d: (1.1 * a, a - b, 0.9 * c, 0.9 * d), "lv_esv_ml does not follow.*stroke_volume"),
        (lambda a, b, c, d: (c, d, a, b), "lv_edv_ml does not follow.*rv"),
        (lambda a, b, c, d: (0, 0, 0, 0), "lv_edv_ml is 0"),
    ],
)
def test_a_column_that_does_not_follow_ours_is_named(hearts, typed, cause):
    headings = ("lv_edv_ml", "lv_esv_ml", "rv_edv_ml", "rv_esv_ml")
    with pytest.raises(InputError, match=cause) if cause else nullcontext():
        trials = []
        for number, prediction in enumerate(hearts):
            parts = (
                prediction.phases[phase].structures[name] for name in ("lv", "rv") for phase in ("ed", "es")
            )
            cells = typed(*(part.estimate.sum() * BALL_GRID.voxel_ml for part in parts))
            columns = dict(zip(headings, (f"{cell:.2f}" for cell in cells), strict=True))
            trials.append(compare(Case(f"p{number}", columns=columns), prediction, {}))
        require_comparable(trials)


def test_growth_from_nothing_is_compared_under_a_sites_calibration(tmp_path):
    calibrate("mask", reports(tmp_path / "cases", 20, 0, 1.3), out=tmp_path / "site", samples=4)
    case = tmp_path / "cases/site0-0"
    image, mask = (read_image(case / f"{name}.nrrd") for name in ("image", "mask"))
    other = np.zeros(BALL_GRID.shape, np.uint8)
    other[2:5, 2:5, 2:5] = 2
    for name, voxels in (("before", other), ("after", other + mask.voxels)):
        drawn = replace(mask, voxels=voxels)
        analyse_mask(image=image, mask=drawn, calibration=tmp_path / "site", out=tmp_path / name)
    change = measure_change([tmp_path / "before", tmp_path / "after"], out=tmp_path / "change")
    assert change.response_of("label_1").verdict == "progression"
