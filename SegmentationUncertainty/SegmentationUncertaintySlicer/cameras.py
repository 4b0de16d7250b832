"""Where the slice views and the 3D view look."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer

MARGIN, CLOSE_MARGIN, MARGIN_3D = 1.7, 1.25, 1.5
LEAST_FIELD_MM = 90
"""Enough anatomy to tell where a small lesion is."""
SEEN_FROM_RAS = np.array([-0.45, 0.8, 0.4])


def frame(scan: Any, models: Sequence[Any], margin: float = MARGIN) -> None:
    """Turn the slices to the scan's own planes, and centre and zoom all views on the models."""
    views = slicer.util.getNodesByClass("vtkMRMLSliceNode")
    for view in views if scan else ():
        view.RotateToVolumePlane(scan)
    slicer.app.applicationLogic().FitSliceToAll()
    boxes = [_boundsRas(model) for model in models if model and model.GetPolyData().GetNumberOfPoints()]
    if not boxes:
        return
    low, high = np.min(boxes, axis=(0, 2)), np.max(boxes, axis=(0, 2))
    centre, sizeMm = (low + high) / 2, max(high - low)
    for view in views:
        width, height, depth = view.GetFieldOfView()
        zoom = max(margin * sizeMm, LEAST_FIELD_MM) / min(width, height)
        view.SetFieldOfView(zoom * width, zoom * height, depth)
    jump(centre, centred=True)
    for camera in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
        distanceMm = MARGIN_3D * sizeMm / 2 / np.tan(np.radians(camera.GetViewAngle() / 2))
        camera.SetFocalPoint(*centre)
        camera.SetPosition(*(centre + distanceMm * SEEN_FROM_RAS))
        camera.SetViewUp(0, 0, 1)
        camera.SetParallelScale(MARGIN_3D * sizeMm / 2)
        camera.ResetClippingRange()
    for view in slicer.util.getNodesByClass("vtkMRMLViewNode"):
        # The box and its letters lie around the scene's origin, and would cut through the surface.
        view.SetBoxVisible(False)
        view.SetAxisLabelsVisible(False)
        view.SetOrientationMarkerType(view.GetOrientationMarkerType() or view.OrientationMarkerTypeAxes)


def jump(ras: Any, *, centred: bool) -> None:
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        (view.JumpSliceByCentering if centred else view.JumpSliceByOffsetting)(*ras)


def jumpInto(segmentation: Any) -> None:
    """The middle of several lesions may hold none of them."""
    identifiers = segmentation.GetSegmentation().GetSegmentIDs()
    if centre := next(filter(None, map(segmentation.GetSegmentCenterRAS, identifiers)), None):
        jump(centre, centred=False)


def _boundsRas(model: Any) -> np.ndarray:
    bounds = [0.0] * 6
    model.GetRASBounds(bounds)
    return np.reshape(bounds, (3, 2))
