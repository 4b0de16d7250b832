"""One slice of a result, filling the window, to be drawn on."""

from typing import Any

import numpy as np
import slicer
import vtk

from SegmentationUncertaintyLib.core.checked import SliceToCheck
from SegmentationUncertaintySlicer import cameras, loading, views
from SegmentationUncertaintySlicer.result import SceneResult


class CloseUp:
    """Takes the view that lies most like the result's slices, and gives it back when it is closed."""

    def __init__(self, result: SceneResult) -> None:
        self._result, self._layout = result, slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
        toWorld, overlay = vtk.vtkMatrix4x4(), result.node("segmentation", views.shownPhase(result))
        slicer.vtkMRMLTransformNode.GetMatrixTransformBetweenNodes(
            overlay.GetParentTransformNode(), None, toWorld
        )
        axes = (slicer.util.arrayFromVTKMatrix(toWorld) @ result.setting("Grid"))[:3, :3]
        normal = np.cross(axes[:, 0], axes[:, 1])
        self._normal = normal / np.linalg.norm(normal)
        candidates = slicer.util.getNodesByClass("vtkMRMLSliceNode")
        self._view = view = max(candidates, key=lambda view: abs(_toRas(view)[:3, 2] @ self._normal))
        # The brush is as thick as the view's step, which would follow the image under it.
        view.SetSliceSpacingModeToPrescribed()
        view.SetPrescribedSliceSpacing(1, 1, abs(axes[:, 2] @ self._normal))
        self._layout.AddMaximizedViewNode(view)

    def goTo(self, shown: SliceToCheck) -> None:
        views.goTo(self._result, shown.phase, None)
        self._turn()
        cameras.frame(None, [self._result.node("surface", shown.phase)], cameras.CLOSE_MARGIN)
        views.goTo(self._result, shown.phase, shown.position_lps_mm, centred=False)

    def showAll(self, shown: SliceToCheck) -> None:
        """Zoom out. Fitting alone could leave the view between two slices."""
        slicer.app.applicationLogic().FitSliceToAll()
        views.goTo(self._result, shown.phase, shown.position_lps_mm, centred=False)

    def showImageOf(self, structure: str) -> None:
        """Show the sequence in which the structure is drawn, with no overlay to hide it."""
        result, phase = self._result, views.shownPhase(self._result)
        images = result.summary.provenance.images
        name = next(
            filter(images.__contains__, result.study.follow_up.shown_by.get(structure, ())), images[0]
        )
        slicer.util.setSliceViewerLayers(background=loading.imageOf(result, name, phase), foregroundOpacity=0)
        views.showLegend(result, False)

    def close(self) -> None:
        self._view.SetSliceSpacingModeToAutomatic()
        self._layout.RemoveMaximizedViewNode(self._view)

    def _turn(self) -> None:
        toRas = _toRas(self._view)
        # The nearest turn in which the view's normal is the slices', so that left stays left.
        toRas[:3, 2] = 1e6 * self._normal * np.sign(toRas[:3, 2] @ self._normal)
        left, _, right = np.linalg.svd(toRas[:3, :3])
        toRas[:3, :3] = left @ right
        slicer.util.updateVTKMatrixFromArray(self._view.GetSliceToRAS(), toRas)
        self._view.UpdateMatrices()


def _toRas(view: Any) -> np.ndarray:
    return np.asarray(slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS()))
