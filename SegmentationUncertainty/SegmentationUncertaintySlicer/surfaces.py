"""The surfaces of masks: a result's, coloured by uncertainty, and the guides of a preview or a review.

Guides are hidden models, and are never saved. Slicer logs errors about a hidden segmentation, and applies its
choice of visible segments to the next one.
"""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from SegmentationUncertaintyLib.core.catalogue import Phase, part_label
from SegmentationUncertaintyLib.report.wording import OVERLAY_PERCENTS
from SegmentationUncertaintySlicer import overlays, parts
from SegmentationUncertaintySlicer.result import SceneResult

GUIDE_MARK = "SegmentationUncertainty.Guide"
BLUR_MM = 1.5
"""Any boundary voxel is near a toss-up. The mean around it tells a wide margin of doubt from a thin one."""


class Guide(NamedTuple):
    color: Sequence[float]
    labelmap: Any
    pixels: int = 1


def drawGuides(guides: Sequence[Guide] = (), beside: Any = None) -> None:
    """Replace all guides by these, which lie in the same space as the node `beside`."""
    for guide, model in zip_longest(guides, _guideModels()):
        model = model or _newGuideModel()
        model.SetDisplayVisibility(False)
        if guide and (mesh := _surface(guide.labelmap)).GetNumberOfPoints():
            model.SetAndObservePolyData(mesh)
            model.SetAndObserveTransformNodeID(beside and beside.GetTransformNodeID())
            model.GetDisplayNode().SetColor(*guide.color)
            model.GetDisplayNode().SetSliceIntersectionThickness(guide.pixels)
            model.SetDisplayVisibility(True)


def shownGuides() -> list[Any]:
    return [model for model in _guideModels() if model.GetDisplayVisibility()]


def uncertaintySurface(result: SceneResult, phase: Phase) -> Any:
    """Return the outer surface of all structures, which is made when it is first needed."""
    segmentation, overlay = result.node("segmentation", phase), result.node("uncertainty", phase)
    if (model := result.node("surface", phase)) or not (segmentation and overlay):
        return model
    merged = slicer.vtkOrientedImageData()
    if segmentation.GetSegmentation().GetNumberOfSegments():
        segmentation.GenerateMergedLabelmapForAllSegments(merged)
    model = parts.add(result, "vtkMRMLModelNode", part_label("surface", phase))
    model.SetAndObservePolyData(_coloured(_surface(merged, isSmooth=True), overlay))
    model.SetAndObserveTransformNodeID(segmentation.GetTransformNodeID())
    display = _newDisplay()
    display.SetActiveScalar("Uncertainty", vtk.vtkAssignAttribute.POINT_DATA)
    display.SetAndObserveColorNodeID(overlay.GetDisplayNode().GetColorNodeID())
    display.SetScalarVisibility(True)
    display.SetAmbient(0.3)
    display.SetDiffuse(0.7)
    model.SetAndObserveDisplayNodeID(slicer.mrmlScene.AddNode(display).GetID())
    # At the top, since the view's orientation marker is at the bottom.
    parts.addLegend(model, 0.85)
    result.setNode("surface", phase, model)
    return model


def _surface(labelmap: Any, *, isSmooth: bool = False) -> Any:
    """Unless it is smooth, it follows the voxels' faces, as Slicer's contours do."""
    if labelmap.IsEmpty():
        return vtk.vtkPolyData()
    voxels, toRas = vtk.vtkImageData(), vtk.vtkMatrix4x4()
    voxels.SetExtent(labelmap.GetExtent())
    voxels.GetPointData().SetScalars(labelmap.GetPointData().GetScalars())
    labelmap.GetImageToWorldMatrix(toRas)
    binary = vtk.vtkImageThreshold(in_value=1, out_value=0)
    binary.ThresholdByUpper(1)
    closed = np.add(labelmap.GetExtent(), [-2, 2] * 3).tolist()
    if isSmooth:
        contour = vtk.vtkDiscreteFlyingEdges3D(compute_normals=False)
    else:
        contour = vtk.vtkSurfaceNets3D(smoothing=False)
        contour.SetOutputMeshTypeToTriangles()
    contour.SetValue(0, 1)
    mesh = (binary >> vtk.vtkImageConstantPad(output_whole_extent=closed) >> contour)(voxels)
    if isSmooth and mesh.GetNumberOfPoints():
        smoother = vtk.vtkWindowedSincPolyDataFilter(pass_band=0.02, normalize_coordinates=True)
        mesh = smoother(mesh)
    return _moved(mesh, toRas)


def _coloured(mesh: Any, overlay: Any) -> Any:
    if not mesh.GetNumberOfPoints():
        return mesh
    toIjk = vtk.vtkMatrix4x4()
    overlay.GetRASToIJKMatrix(toIjk)
    inVoxels, margins = _moved(mesh, toIjk), 3 * BLUR_MM / np.array(overlay.GetSpacing()) + 1
    around = np.add(inVoxels.GetBounds(), np.outer(margins, [-1, 1]).ravel()).round().astype(int).tolist()
    blur = vtk.vtkImageGaussianSmooth(standard_deviations=[BLUR_MM / side for side in overlay.GetSpacing()])
    # The surface lies half a voxel outside the first and the last slice.
    blurred = (vtk.vtkImageMirrorPad(output_whole_extent=around) >> blur)(overlay.GetImageData())
    bits = vtk.vtkProbeFilter(source_data=blurred)(inVoxels).GetPointData().GetScalars()
    percents = numpy_to_vtk(overlays.percentWrong(vtk_to_numpy(bits)), deep=True)
    percents.SetName("Uncertainty")
    mesh.GetCellData().Initialize()
    mesh.GetPointData().SetScalars(percents)
    return vtk.vtkPolyDataNormals(splitting=False)(mesh)


def _moved(mesh: Any, matrix: Any) -> Any:
    if not mesh.GetNumberOfPoints():
        return mesh
    transform = vtk.vtkTransform()
    transform.SetMatrix(matrix)
    return vtk.vtkTransformPolyDataFilter(transform=transform)(mesh)


def _guideModels() -> list[Any]:
    models = slicer.util.getNodesByClass("vtkMRMLModelNode")
    return [model for model in models if model.GetAttribute(GUIDE_MARK)]


def _newGuideModel() -> Any:
    model = slicer.vtkMRMLModelNode()
    model.SetAttribute(GUIDE_MARK, "1")
    model.HideFromEditorsOn()
    model.SaveWithSceneOff()
    display = _newDisplay()
    display.SaveWithSceneOff()
    display.SetVisibility2D(True)
    display.SetVisibility3D(False)
    slicer.mrmlScene.AddNode(model).SetAndObserveDisplayNodeID(slicer.mrmlScene.AddNode(display).GetID())
    return model


def _newDisplay() -> Any:
    """It joins its model only when it is ready: a view may draw at any change, and log a missing range."""
    display = slicer.vtkMRMLModelDisplayNode()
    display.SetScalarRangeFlag(display.UseManualScalarRange)
    display.SetScalarRange(0, OVERLAY_PERCENTS[1])
    return display
