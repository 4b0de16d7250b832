"""The first segmentation, shown until the run ends. It can be neither edited nor saved."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import slicer

from SegmentationUncertaintySlicer import cameras, surfaces, views
from SegmentationUncertaintySlicer.loading import OUTLINE_PIXELS, readData


class Preview:
    """Waits for the worker to write `path`, and then shows it on `scan`, which is among the `inputs`."""

    def __init__(self, path: Path, scan: Any, inputs: Mapping[str, Any]) -> None:
        self.path, self._scan, self._inputs = path, scan, inputs
        self._hasCome = False

    def refresh(self) -> None:
        if self._hasCome and views.foreignScans(self._inputs):
            self.remove()
        if self._hasCome or not self.path.exists():
            return
        self._hasCome, aside, guides = True, slicer.vtkMRMLScene(), []
        node = aside.AddNewNodeByClass("vtkMRMLSegmentationNode")
        readData(node, slicer.vtkMRMLSegmentationStorageNode(), self.path)
        for key in node.GetSegmentation().GetSegmentIDs():
            color, labelmap = node.GetSegmentation().GetSegment(key).GetColor(), slicer.vtkOrientedImageData()
            node.GetBinaryLabelmapRepresentation(key, labelmap)
            guides.append(surfaces.Guide(color, labelmap, OUTLINE_PIXELS))
        with slicer.util.RenderBlocker():
            views.hideAll()
            views.hideMasks()
            slicer.util.setSliceViewerLayers(background=self._scan, foreground=None)
            surfaces.drawGuides(guides, self._scan)
            cameras.frame(self._scan, surfaces.shownGuides())

    def remove(self) -> None:
        if self._hasCome:
            surfaces.drawGuides()
