"""Cardiac output, and the words that say what was measured."""

from pathlib import Path

import numpy as np
import pytest

from SegmentationUncertaintyLib import InputError, analyse_cardiac, update_result
from SegmentationUncertaintyLib.cli.display import summary_text
from SegmentationUncertaintyLib.core.cine import Cine
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.io.cases.case import Case
from SegmentationUncertaintyLib.io.cases.columns import own_arguments
from SegmentationUncertaintyLib.io.images.files import read_cine
from SegmentationUncertaintyLib.studies.cardiac import STUDY
from SegmentationUncertaintyLib.studies.cardiac.phantom import make_heart
from Testing.images.dicom_series import cine_series, save


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    out = tmp_path_factory.mktemp("heart") / "result"
    size = {"height_cm": 180, "weight_kg": 80}
    return analyse_cardiac(**make_heart().scans, **size, heart_rate_bpm=60, samples=6, out=out).summary, out


def test_output_and_its_bounds_are_the_stroke_volume_times_the_rate(analysed):
    summary, _ = analysed
    stroke, output = (summary.measurement("lv", name) for name in ("stroke_volume", "cardiac_output"))
    assert (output.unit, output.calibrated) == ("L/min", stroke.calibrated)
    assert [output.value, output.lower, output.upper] == pytest.approx(
        [0.06 * stroke.value, 0.06 * stroke.lower, 0.06 * stroke.upper]
    )
    assert summary.measurement("lv", "cardiac_output_index").value == pytest.approx(output.value / 2)
    assert STUDY.quantity(output.key).code[:2] == ("82799009", "SCT")


def test_an_update_keeps_the_rate(analysed, tmp_path):
    summary = update_result(analysed[1], reject=[1], out=tmp_path).summary
    stroke_ml = summary.measurement("lv", "stroke_volume").value
    assert summary.measurement("lv", "cardiac_output").value == pytest.approx(0.06 * stroke_ml)


def test_the_shell_and_the_report_say_what_was_measured(analysed):
    summary, out = analysed
    for text in (summary_text(summary, out), (out / "report.html").read_text("utf-8")):
        assert "Papillary muscles and trabeculae count as cavity" in text
        assert "rate of 60 a minute" in " ".join(text.split())


def test_an_impossible_rate_is_refused():
    with pytest.raises(InputError, match="from 20 to 250"):
        analyse_cardiac(ed="ed.nii", es="es.nii", heart_rate_bpm=1000)


@pytest.mark.parametrize("column", ["heart_rate", "heart_rate_bpm"])
def test_a_table_can_give_the_rate(column):
    case = Case("a", inputs={"cine": Path("cine.nii")}, columns={column: "72 bpm"})
    assert own_arguments(STUDY, case) == {"heart_rate_bpm": 72}


@pytest.mark.parametrize(
    ("tags", "rate"),
    [
        ({"HeartRate": 72}, 72),
        ({"HeartRate": 0, "NominalInterval": 800}, 75),
        ({"NominalInterval": 0}, None),
        ({}, None),
    ],
)
def test_dicom_headers_give_the_rate(tags, rate, tmp_path):
    frames = np.arange(3 * 4 * 8 * 8, dtype=np.int16).reshape(3, 4, 8, 8)
    save(cine_series(Cine(frames, Grid.axial((4, 8, 8)), np.array([0, 300, 600.0])), **tags), tmp_path)
    assert read_cine(tmp_path).beats_per_minute == rate
