"""Keeping nested structures nested, while the user paints one of them."""

import numpy as np

from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintySlicer import segments
from SegmentationUncertaintySlicer.result import SceneResult


def follow(result: SceneResult, phase: Phase, painted: str) -> None:
    """Add the structure to those around it, and cut those within it back to it."""
    node, overlay = result.node("segmentation", phase), result.node("uncertainty", phase)
    labels, present = result.study.labels, node.GetSegmentation().GetSegmentIDs()
    identifiers = {own.name: own.segment_id for own in result.summary.structures if own.segment_id in present}
    values = {name: set(labels[name]) for name in identifiers if name in labels}
    related = [name for name in values if name != painted and values[name] & values.get(painted, set())]
    if not (related and overlay):
        return

    shape = overlay.GetImageData().GetDimensions()[::-1]
    grid = Grid(shape, np.diag([-1, -1, 1, 1]) @ np.array(result.setting("Grid"))[:, [2, 1, 0, 3]])
    own = segments.voxels(node, identifiers[painted], grid)
    for name in related:
        isAround = values[name] > values[painted]
        other = segments.voxels(node, identifiers[name], grid)
        stray = own & ~other if isAround else other & ~own
        box = bounding_box(stray)
        segments.paint(node, identifiers[name], stray[box], box, grid, adding=isAround)
