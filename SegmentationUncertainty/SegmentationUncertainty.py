"""The Slicer module. Its work is done by the package beside it."""

import sys
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleWidget

# A built extension has the library beside this file; a checkout, one folder up.
_CHECKOUT = Path(__file__).resolve().parents[1]
if (_CHECKOUT / "SegmentationUncertaintyLib").is_dir() and str(_CHECKOUT) not in sys.path:
    sys.path.insert(0, str(_CHECKOUT))

from SegmentationUncertaintyLib.core.resources import RESOURCES
from SegmentationUncertaintySlicer import process, selftest
from SegmentationUncertaintySlicer.AssessUncertaintySubjectHierarchyPlugin import register
from SegmentationUncertaintySlicer.logic import SegmentationUncertaintyLogic
from SegmentationUncertaintySlicer.panel.core import Panel


class SegmentationUncertainty(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "Segmentation Uncertainty"
        parent.categories = ["Segmentation"]
        parent.dependencies = ["Colors", "Plots", "Segmentations", "Sequences", "Tables", "Volumes"]
        parent.contributors = ["The SegmentationUncertainty contributors"]
        parent.icon = qt.QIcon(str(RESOURCES / "Icons" / "SegmentationUncertainty.png"))
        parent.helpText = (
            "Segments a brain tumour or the heart in MR, or takes any segmentation that you have, and says "
            "how far to trust the outcome: where the "
            "contour is uncertain, each volume with its bounds, and what to check. Choose the scans and "
            "press Apply, or try the demo. This is research software, not a medical device."
        )
        parent.acknowledgementText = "The methods follow Alberts et al. (2016) and Ng et al. (2018)."
        # The Data module's menus exist only once all modules are loaded.
        slicer.app.connect("startupCompleted()", register)


class SegmentationUncertaintyWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        super().setup()
        self.logic = SegmentationUncertaintyLogic()
        self.panel = Panel(self.layout, self.logic)

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.leave()

    def cleanup(self) -> None:
        self.panel.close()
        process.endWarmWorker()


class SegmentationUncertaintyTest(selftest.SelfTest):
    """Slicer finds the self-test by this name."""
