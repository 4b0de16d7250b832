"""A result's lesions in the views: going to one, and its two diameters as line markups."""

from typing import Any

import slicer

from SegmentationUncertaintyLib.io.results.lesions import Lesion
from SegmentationUncertaintySlicer import views
from SegmentationUncertaintySlicer.result import SceneResult

LINE_CLASS = "vtkMRMLMarkupsLineNode"
LINE_MARK = "SegmentationUncertainty.Diameter"
LINE_COLORS = {"Long axis": (1.0, 0.9, 0.2), "Short axis": (1.0, 0.3, 0.9)}
END_SCALE, LINE_THICKNESS = 1.4, 0.5


def goTo(result: SceneResult, lesion: Lesion) -> None:
    """Centre the views on the long axis, so that an axial one shows both diameters."""
    clear()
    placed = result.node("uncertainty") or result.node("segmentation")
    for (name, color), ends in zip(LINE_COLORS.items(), lesion.axes_lps_mm, strict=True):
        line = _newLine(name, color)
        line.SetAndObserveTransformNodeID(placed.GetTransformNodeID() if placed else None)
        for left, posterior, superior in ends:
            line.AddControlPoint([-left, -posterior, superior])
        line.SetLocked(True)
    views.goTo(result, None, [sum(pair) / 2 for pair in zip(*lesion.axes_lps_mm[0], strict=True)])
    if not lesion.is_segmented:
        # A candidate has no outline for a band to follow.
        views.setExtent(result, "all")
    names = result.study.follow_up.shown_by.get(lesion.structure, ())
    if scan := next(
        filter(None, (result.node(name) or result.node(f"image.{name}") for name in names)), None
    ):
        slicer.util.setSliceViewerLayers(background=scan)


def lines() -> list[Any]:
    return [line for line in slicer.util.getNodesByClass(LINE_CLASS) if line.GetAttribute(LINE_MARK)]


def clear() -> None:
    for line in lines():
        slicer.mrmlScene.RemoveNode(line)


def _newLine(name: str, color: tuple[float, ...]) -> Any:
    """The lines stand for the result's numbers, so they are neither moved nor saved."""
    line = slicer.mrmlScene.AddNewNodeByClass(LINE_CLASS, name)
    line.SetAttribute(LINE_MARK, "1")
    line.CreateDefaultDisplayNodes()
    display = line.GetDisplayNode()
    display.SetSelectedColor(*color)
    display.SetGlyphScale(END_SCALE)
    display.SetLineThickness(LINE_THICKNESS)
    # The two labels would cover each other, and a small lesion. The panel has the numbers.
    display.SetPropertiesLabelVisibility(False)
    for node in filter(None, (line, display, line.GetStorageNode())):
        node.SetSaveWithScene(False)
    return line
