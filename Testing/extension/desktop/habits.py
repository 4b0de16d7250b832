"""What desktop Slicer's own widgets do to the scene, and what it would write to its error log."""

import slicer
import vtk

SEGMENTATION = "vtkMRMLSegmentationNode"


class Habits(slicer.util.VTKObservationMixin):
    """`errors` lists VTK's errors, and those of the plugins that are imitated here."""

    def __init__(self):
        super().__init__()
        self.errors, self._selected = [], None
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.NodeAddedEvent, self._added)
        self.addObserver(scene, scene.NodeAboutToBeRemovedEvent, self._leaving)
        self.addObserver(vtk.vtkOutputWindow.GetInstance(), "ErrorEvent", self._logged)

    @vtk.calldata_type(vtk.VTK_STRING)
    def _logged(self, window, event, text):
        # Loading any scene with turned slice views logs this.
        if "invalid orientation preset name" not in text:
            self.errors.append(text)

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _added(self, scene, event, node):
        if node.IsA(SEGMENTATION):
            self._selected = self._selected or node
            if node.GetHideFromEditors():
                self.errors.append(f"{node.GetName()} has no item in the subject hierarchy")

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _leaving(self, scene, event, node):
        if not scene.IsClosing() and (item := scene.GetSubjectHierarchyNode().GetItemByDataNode(node)):
            scene.GetSubjectHierarchyNode().RemoveItem(item, False, False)
        # A slice controller moves on to the next segmentation, and keeps its choice of visible segments.
        if node is not self._selected:
            return
        self._selected = next(iter({*slicer.util.getNodesByClass(SEGMENTATION)} - {node}), None)
        if self._selected and (display := self._selected.GetDisplayNode()):
            for key in self._selected.GetSegmentation().GetSegmentIDs():
                display.SetSegmentVisibility(key, bool(node.GetSegmentation().GetSegment(key)))
