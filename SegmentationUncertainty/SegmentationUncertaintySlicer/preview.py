"""The first segmentation, shown until the run ends. It can be neither edited nor saved."""

from pathlib import Path
from typing import Any

import slicer

from SegmentationUncertaintySlicer import views
from SegmentationUncertaintySlicer.loading import readNode


class Preview:
    """Waits for the worker to write `path`, and then shows it on `scan`."""

    def __init__(self, path: Path, scan: Any) -> None:
        self.path, self._scan = path, scan
        self._node: Any = None

    def showIfReady(self) -> None:
        if self._node or not self.path.exists():
            return
        self._node = node = slicer.vtkMRMLSegmentationNode()
        node.SetName("First segmentation")
        node.HideFromEditorsOn()
        node.SaveWithSceneOff()
        slicer.mrmlScene.AddNode(node)
        readNode(node, slicer.vtkMRMLSegmentationStorageNode(), self.path, self._scan)
        node.GetDisplayNode().SaveWithSceneOff()
        views.presentAlone(node, self._scan)

    def remove(self) -> None:
        if self._node:
            slicer.mrmlScene.RemoveNode(self._node.GetDisplayNode())
            slicer.mrmlScene.RemoveNode(self._node)
