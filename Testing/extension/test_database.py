"""Choosing from the DICOM database, which only the desktop Slicer that DESKTOP_SLICER names has."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from pydicom import uid

from Testing.images.dicom_series import save
from Testing.survey.protocols import CANON, write_export
from Testing.survey.test_cardiac_series import cine_of, scanned

SLICER = os.environ.get("DESKTOP_SLICER", "")
MODULE = Path(__file__).resolve().parents[2] / "SegmentationUncertainty"


@pytest.mark.skipif(not SLICER, reason="DESKTOP_SLICER names no Slicer")
def test_an_examination_fills_the_selectors_with_what_the_command_would_choose(tmp_path):
    write_export(CANON, tmp_path / "exports/a", PatientName="Brain^Test", PatientID="1")
    heart = {"PatientName": "Heart^Test", "PatientID": "2", "StudyInstanceUID": uid.generate_uid()}
    repeat = scanned(30, "SA", slices=1, tags=heart)
    save(scanned(10, "SA", per_slice=True, tags=heart) + repeat, tmp_path / "exports/b")
    script = Path(__file__).with_name("database_in_slicer.py")
    command = [
        SLICER,
        "--no-splash",
        "--additional-module-paths",
        MODULE,
        "--python-script",
        script,
        tmp_path,
    ]
    subprocess.run(command, check=True, timeout=300)

    outcome = json.loads((tmp_path / "taken.json").read_bytes())
    brain, heart, heart_as_brain = outcome["taken"]
    assert {role: scan["brightest"] for role, scan in brain.items()} == {
        scan.role: scan.number for scan in CANON if scan.role
    }
    cine = heart["cine"]
    assert (cine["brightest"], cine["files"]) == (301, 24) and "Heart^Test" in cine["whose"]
    expected = np.diag([-1, -1, 1, 1]) @ cine_of(0).grid.index_to_lps[:, [2, 1, 0, 3]]
    np.testing.assert_allclose(cine["ijk_to_ras"], expected, atol=1e-3)
    assert not heart_as_brain
    assert "in place of series 10" in outcome["said"][1] and "no contrast T1" in outcome["said"][2]
