"""The test that users can run in Slicer. It drives the real panel, and needs no download but the packages."""

import time
from typing import Any

import numpy as np
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintySlicer.result import SceneResult
from SegmentationUncertaintySlicer.run import POLL_S


class SelfTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        self.test_theDemoAndApplyAgree()

    def test_theDemoAndApplyAgree(self) -> None:
        slicer.mrmlScene.Clear()
        panel = slicer.util.getModuleWidget("SegmentationUncertainty").panel
        for study, button in panel.running.demoButtons.items():
            self.delayDisplay(f"Running the demo of {study}")
            demo = self._resultOf(panel, button)
            self.delayDisplay("Analysing the phantom's volumes")
            applied = self._resultOf(panel, panel.running.applyButton)
            for first, second in zip(demo.summary.measurements, applied.summary.measurements, strict=True):
                self.assertAlmostEqual(first.value, second.value, places=3)
        self.delayDisplay("Test passed")

    def _resultOf(self, panel: Any, button: Any) -> SceneResult:
        before = len(SceneResult.all())
        button.click()
        while panel.state.run:
            time.sleep(POLL_S)
            slicer.app.processEvents()
        self.assertEqual(len(SceneResult.all()), before + 1, panel.running.message.text)
        for phase in panel.state.result.summary.phases:
            self._checkVolumes(panel.state.result, phase)
        return panel.state.result

    def _checkVolumes(self, result: SceneResult, phase: Phase) -> None:
        """Count the segments' voxels on the scan, as Slicer sees them."""
        segmentation, scan = result.node("segmentation", phase), result.node("background", phase)
        identifiers = segmentation.GetSegmentation().GetSegmentIDs()
        for identifier, structure in zip(identifiers, result.summary.structures, strict=True):
            voxels = np.count_nonzero(
                slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, identifier, scan)
            )
            volumeMl = result.summary.measurement(structure.name, phase=phase).value
            self.assertGreater(volumeMl, 0)
            self.assertAlmostEqual(voxels * np.prod(scan.GetSpacing()) / 1000, volumeMl, places=3)
