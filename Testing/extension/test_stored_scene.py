"""A scene that was saved with an earlier release opens whole."""

import json
from pathlib import Path

import numpy as np
import pytest
import slicer
from PySide6.QtWidgets import QLabel

from Testing.builders import ball
from Testing.stored.release import (
    MEASUREMENT_KEYS,
    RELEASES,
    assert_holds,
    contents,
    stored_json,
    stored_masks,
    unpack,
)


@pytest.fixture(params=RELEASES)
def site(widget, tmp_path, request):
    site = unpack(tmp_path / "site", request.param)
    assert slicer.mrmlScene.ReadFromMRB(str(site / "scene.mrb"), True)
    slicer.app.processEvents()
    return site


def test_its_results_come_back_with_their_nodes_and_files(site, widget, logic, tmp_path):
    january, may, cine = logic.results()
    for result, folder in ((january, "mask"), (may, "later-mask"), (cine, "cine")):
        assert_holds(
            result.summary.measurements, stored_json(site / folder)["measurements"], MEASUREMENT_KEYS
        )
        for phase in result.summary.phases:
            assert all(result.node(role, phase) for role in ("segmentation", "uncertainty", "background"))
    assert [result.isStale() for result in (january, may, cine)] == [False, True, False]
    assert january.node("image").GetName() == "january" and cine.node("chart") and cine.node("table")
    cine.save(tmp_path / "saved")
    saved, stored = contents(tmp_path / "saved"), contents(site / "cine")
    # The new manifest also states the kind of output.
    digests = [json.loads(files.pop(Path("manifest.json")))["sha256"] for files in (saved, stored)]
    assert saved == stored and digests[0] == digests[1]
    shown = " ".join(label.text() for label in widget.parent.real.findChildren(QLabel) if label.isVisible())
    assert "Läsion" in shown and "5.6 mL" in shown


def test_its_comparison_comes_back(site):
    from SegmentationUncertaintySlicer.comparison import SceneComparison

    (comparison,) = SceneComparison.all()
    assert comparison.change.response_of("Läsion").verdict == "progression"
    assert comparison.chart().GetNumberOfPlotSeriesNodes() == 3


def test_a_stroke_that_awaited_an_update_is_measured(site, logic, inline_worker, tmp_path):
    logic.update(logic.results()[1]).save(tmp_path / "updated")
    np.testing.assert_array_equal(stored_masks(tmp_path / "updated/segmentation.seg.nrrd")[1], ball(8))
