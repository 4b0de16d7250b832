"""Thin contours that help a review. They are neither edited nor saved."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import slicer

from SegmentationUncertaintySlicer.segments import BINARY

GUIDES_MARK = "SegmentationUncertainty.Guides"


class Guide(NamedTuple):
    name: str
    color: Sequence[float]
    labelmap: Any


def draw(guides: Sequence[Guide], beside: Any) -> None:
    """Replace all guides by these, which lie in the same space as the node `beside`."""
    clear()
    if not guides:
        return
    drawn = node() or _newNode()
    drawn.SetAndObserveTransformNodeID(beside.GetTransformNodeID() if beside else None)
    with slicer.util.NodeModify(drawn):
        for guide in guides:
            segment = slicer.vtkSegment()
            segment.SetName(guide.name)
            segment.SetColor(*guide.color)
            segment.AddRepresentation(BINARY, guide.labelmap)
            drawn.GetSegmentation().AddSegment(segment)


def clear() -> None:
    if drawn := node():
        drawn.GetSegmentation().RemoveAllSegments()


def node() -> Any:
    segmentations = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    return next((found for found in segmentations if found.GetAttribute(GUIDES_MARK)), None)


def _newNode() -> Any:
    drawn = slicer.vtkMRMLSegmentationNode()
    drawn.SetName("Uncertainty guides")
    drawn.SetAttribute(GUIDES_MARK, "1")
    drawn.SetHideFromEditors(True)
    drawn.SetSaveWithScene(False)
    slicer.mrmlScene.AddNode(drawn)
    drawn.CreateDefaultDisplayNodes()
    drawn.GetDisplayNode().SetSaveWithScene(False)
    drawn.GetDisplayNode().SetVisibility2DFill(False)
    return drawn
