"""“Assess uncertainty…” in the menu of a right click in the Data module."""

from typing import Any

import qt
import slicer

from SegmentationUncertaintySlicer.examinations import isUsersMask

MODULE = "SegmentationUncertainty"


def register() -> None:
    scripted = slicer.qSlicerSubjectHierarchyScriptedPlugin(None)
    scripted.setPythonSource(__file__)


class AssessUncertaintySubjectHierarchyPlugin:
    """Slicer finds the class by this file's name."""

    def __init__(self, scriptedPlugin: Any) -> None:
        scriptedPlugin.name = MODULE
        self._scripted = scriptedPlugin
        self._action = qt.QAction("Assess uncertainty…", scriptedPlugin)
        self._action.connect("triggered()", self._assess)
        slicer.qSlicerSubjectHierarchyPluginHandler.instance().registerPlugin(scriptedPlugin)

    def itemContextMenuActions(self) -> list[Any]:
        return [self._action]

    def showContextMenuActionsForItem(self, item: int) -> None:
        self._action.visible = bool(_maskOf(item))

    def _assess(self) -> None:
        if mask := _maskOf(slicer.qSlicerSubjectHierarchyPluginHandler.instance().currentItem()):
            slicer.util.selectModule(MODULE)
            slicer.util.getModuleWidget(MODULE).panel.scans.assess(mask)


def _maskOf(item: int) -> Any:
    """A segment's item has no node, and stands for its segmentation."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    if not item or item == hierarchy.GetSceneItemID():
        return None
    node = hierarchy.GetItemDataNode(item) or hierarchy.GetItemDataNode(hierarchy.GetItemParent(item))
    return node if node and isUsersMask(node) else None
