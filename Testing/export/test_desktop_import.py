"""Our export, loaded by the importers of a real desktop Slicer."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree

from SegmentationUncertaintyLib import export_dicom, read_sampled, read_summary
from SegmentationUncertaintyLib.core.cine import Cine
from Testing.export.exports import AT_PHASE, GRID, curve, expected_cells, heart_of, result_of, scan
from Testing.images.dicom_series import cine_series, save, series

SLICER = os.environ.get("DESKTOP_SLICER")
pytestmark = pytest.mark.skipif(not SLICER, reason="DESKTOP_SLICER names no Slicer")
THRESHOLDS = {
    "brain": {"whole_tumor": 150, "tumor_core": 999, "enhancing_tumor": 999},
    "mask": {"liver": 150, "spleen": 999, "kidney": 220},
}


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    cine = Cine(np.array([scan(seed).voxels for seed in (0, 2, 4)]), GRID, np.arange(3) * 50.0)
    heart_of(folder / "heart/result", cine.frame(0), cine.frame(2), body_surface_m2=2.0, curve=curve(3, 0, 2))
    save(cine_series(cine), folder / "heart/source")
    for study, thresholds in THRESHOLDS.items():
        result_of(folder / study / "result", {None: scan()}, study, thresholds)
        save(series(scan()), folder / study / "source")
    cases = list(folder.iterdir())
    for case in cases:
        export_dicom(case / "result", source=case / "source", out=case / "out")
    script = Path(__file__).with_name("load_in_slicer.py")
    subprocess.run([SLICER, "--no-splash", "--python-script", script, *cases], check=True, timeout=300)
    return folder


@pytest.mark.parametrize("case", ["heart", *THRESHOLDS])
def test_every_number_has_its_row_and_column_and_every_segment_its_name_and_voxels(exports, case):
    result, loaded = exports / case / "result", json.loads((exports / case / "loaded.json").read_bytes())
    assert {(row, column): value for row, column, value in loaded["cells"]} == pytest.approx(
        expected_cells(result)
    )
    phases = read_sampled(result).phases
    assert sorted(name for name, _ in loaded["segmentations"]) == [
        f"Segmentation{AT_PHASE[phase]}" for phase in phases
    ]
    for phase, samples in phases.items():
        segments = dict(loaded["segmentations"])[f"Segmentation{AT_PHASE[phase]}"]
        for name, structure in samples.structures.items():
            expected_mm = GRID.to_lps_mm(np.argwhere(structure.on_grid(structure.estimate, GRID)))
            found_mm = segments.pop(read_summary(result).label_of(name), [])
            assert len(found_mm) == len(expected_mm)
            if found_mm:
                assert KDTree(found_mm).query(expected_mm)[0].max() < 0.01
        assert not segments
