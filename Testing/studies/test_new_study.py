import csv
import os
import re
from pathlib import Path

import numpy as np
import pytest

from SegmentationUncertaintyLib import read_summary
from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.core.catalogue import MORE_STUDIES_VARIABLE
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.images.nrrd_files import write_image

ROOT = Path(__file__).resolve().parents[2]
GRID = Grid.axial((12, 12, 24), (5.0, 5.0, 5.0))


@pytest.fixture
def cases(tmp_path, monkeypatch):
    """The scans show blocks of 6×4×4 and 4×4×4 voxels. The readers draw the left one wider."""
    monkeypatch.setenv(MORE_STUDIES_VARIABLE, "Testing.studies.kidney_study")
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    rng = np.random.default_rng(0)
    for number in range(10):
        labels = np.zeros(GRID.shape, np.uint8)
        labels[2:8, 4:8, 16:20], labels[2:6, 4:8, 4:8] = 1, 2
        scan = 100 * (labels > 0) + rng.normal(0, 3, GRID.shape)
        labels[2:8, 4 : 6 + number % 3, 20], labels[2:6, 4, 8] = 1, 2
        (case := tmp_path / "cases" / f"case{number}").mkdir(parents=True)
        write_image(Image(scan, GRID), case / "nephrogram.nrrd")
        write_image(Image(labels, GRID), case / "seg.nrrd")
    return tmp_path / "cases"


def run(*arguments):
    assert main(list(map(str, arguments))) == 0


def test_a_new_study_gets_its_command_calibration_and_report(cases, tmp_path):
    run("calibrate", "kidneys", cases, "--out", tmp_path / "site")
    scan = cases / "case0/nephrogram.nrrd"
    run("kidneys", "--scan", scan, "--calibration", tmp_path / "site", "--out", tmp_path / "out")
    summary = read_summary(tmp_path / "out")
    share, length = summary.measurement("left", "share"), summary.measurement("left", "length")
    assert (share.value, length.value, length.unit) == (60, 30, "mm")
    assert share.calibrated and share.lower <= 100 * 114 / 182 <= share.upper < 70
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("Kidneys: volumes", "Left kidney", "Share", "60.0 %"))


def test_a_new_study_gets_its_cohort_columns(cases, tmp_path):
    table = cases / "two.csv"
    table.write_text("case,scan,threshold\na,case0/nephrogram.nrrd,\nb,case1/nephrogram.nrrd,500\n")
    run("cohort", "kidneys", table, "--out", tmp_path / "out")
    with (tmp_path / "out/measurements.csv").open(encoding="utf-8-sig") as stream:
        shares = {row["case"]: row for row in csv.DictReader(stream) if row["quantity"] == "share"}
    assert (float(shares["a"]["value"]), shares["a"]["unit"]) == (60, "%")
    assert (float(shares["b"]["value"]), shares["b"]["verdict"]) == (0, "review")


def test_no_shared_stage_names_an_organ_or_a_tumour():
    organs = re.compile(r"brain|cardiac|heart\b|tumou?r|glioma|ventric|myocard|\b[lr]v\b", re.IGNORECASE)
    library = ROOT / "SegmentationUncertaintyLib"
    # The public functions point into the studies, and old formats named flags without saying what they were.
    exempt = {library / name for name in ("__init__.py", "workflows/by_study.py", "io/migrations.py")}
    exempt |= set(library.glob("studies/**/*.py"))
    # The readers of series have to use DICOM's keywords, and know how a cine is acquired.
    exempt |= set(library.glob("io/images/dicom/*.py")) | {library / "io/images/stacks.py"}
    shared = [*library.rglob("*.py"), *ROOT.glob("Resources/Templates/*")]
    naming = {
        path.name: found
        for path in shared
        if path not in exempt and (found := organs.findall(path.read_text("utf-8")))
    }
    assert naming == {}
