"""Inside a desktop Slicer that may still lack our packages, so this imports none of them."""

import tarfile
from pathlib import Path

import slicer
from SegmentationUncertaintySlicer import packages

from Testing.tutorial.window import answering, count_of, photograph


def open_a_scene_of_release_0_1(panel, folder):
    with tarfile.open(Path(__file__).parents[1] / "stored" / "release-0.1.0.tar.xz") as archive:
        archive.extractall(folder / "stored", filter="data")
    slicer.util.loadScene(str(folder / "stored" / "scene.mrb"))
    photograph(folder / "stored.png")
    with answering(*[True] * bool(packages.missing())):
        panel.running.installButton.click()
    assert not packages.missing() and "5.6 mL" in panel.findings.sheet.table.text
    for result in panel.state.logic.results():
        panel.findings.selector.write(result.record)
        assert sum(map(count_of, panel.state.result.colors.values())) > 50
