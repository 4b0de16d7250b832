"""A result in the views. Only nodes are changed, so all of it works without a main window."""

from collections.abc import Mapping, Sequence
from typing import Any

import slicer

from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.flags import Flag
from SegmentationUncertaintyLib.report.wording import UNCERTAINTY_SHOWN_FROM
from SegmentationUncertaintySlicer import cameras, examinations, plots, surfaces
from SegmentationUncertaintySlicer.record import PART_MARK
from SegmentationUncertaintySlicer.result import SceneResult

OPACITY = 0.6


def present(result: SceneResult) -> None:
    """Centre and zoom the views on a result, and go to the slices that most need a look."""
    phase = shownPhase(result)
    hideMasks()
    show(result, phase)
    cameras.frame(result.node("uncertainty", phase), [result.node("surface", phase)])
    if flag := next((flag for flag in result.summary.qc.flags if flag.position_lps_mm), None):
        goToFlag(result, flag, centred=False)
    elif segmentation := result.node("segmentation", phase):
        cameras.jumpInto(segmentation)


def show(result: SceneResult, phase: Phase) -> None:
    """Show one phase of one result, and hide all others."""
    hideAll()
    result.remember("Phase", phase)
    slicer.util.setSliceViewerLayers(
        background=result.node("background", phase),
        foreground=result.node("uncertainty", phase),
        foregroundOpacity=opacity(result),
    )
    dress(result)
    if segmentation := result.node("segmentation", phase):
        # When a segmentation leaves the scene, the slice controllers hide the segments of the next.
        segmentation.GetDisplayNode().SetAllSegmentsVisibility(True)
    surfaces.uncertaintySurface(result, phase)
    plots.fillEmptyViews(result.node("chart"))
    # Last, because a legend is drawn only if its volume is in the view when it is switched on.
    _setVisible(result, phase, True)


def dress(result: SceneResult) -> None:
    """Colour the contours, and tie them to their scan, which Segment Editor puts into the views."""
    for phase in result.summary.phases:
        if not (node := result.node("segmentation", phase)):
            continue
        scan = result.node("background", phase)
        node.SetNodeReferenceID(node.GetReferenceImageGeometryReferenceRole(), scan and scan.GetID())
        for structure in result.summary.structures:
            if node.GetSegmentation().GetSegment(structure.segment_id):
                node.GetDisplayNode().SetSegmentOverrideColor(
                    structure.segment_id, *result.colors[structure.name]
                )


def removeContours() -> None:
    """Call this as the scene begins to close. Later, the slice controllers would log errors about them."""
    for node in {node for result in SceneResult.all() for node in result.referenced()}:
        if node.IsA("vtkMRMLSegmentationNode"):
            slicer.mrmlScene.RemoveNode(node)


def hideAll() -> None:
    for result in SceneResult.all():
        _setVisible(result, result.setting("Phase"), False)
        plots.withdraw([result.node("chart")])
        for layers in _layersWith(result.node("uncertainty", result.setting("Phase"))):
            layers.SetForegroundVolumeID(None)


def hideMasks() -> None:
    """Call this on bringing an examination into the views. A mask seldom says whose it is, so all go."""
    for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
        node.SetDisplayVisibility(False)
    slicer.util.setSliceViewerLayers(label=None)
    # Or Slicer would show the label map again with the next scan that it loads.
    slicer.app.applicationLogic().GetSelectionNode().SetActiveLabelVolumeID(None)


def foreignScans(inputs: Mapping[str, Any], own: Sequence[Any] = ()) -> list[Any]:
    """List the scans in the slice views that are neither among `own` nor of the examination of `inputs`."""
    shown = {
        slicer.mrmlScene.GetNodeByID(key)
        for layers in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")
        for key in (layers.GetBackgroundVolumeID(), layers.GetForegroundVolumeID())
        if key
    }
    # What was made in the scene, such as a filtered copy, cannot be told apart, and is the user's own doing.
    return [
        scan
        for scan in shown.difference(own, inputs.values(), [None])
        if scan.GetAttribute(PART_MARK)
        or (examinations.originOf(scan) and not examinations.belongsWith(scan, inputs))
    ]


def liesOnForeignScan(result: SceneResult) -> bool:
    foreign = foreignScans(result.inputs, result.parts())
    return any(examinations.fileOf(scan) not in result.sources.values() for scan in foreign)


def shownPhase(result: SceneResult) -> Phase:
    return result.setting("Phase", result.summary.phases[0])


def goToFlag(result: SceneResult, flag: Flag, *, centred: bool = True) -> None:
    goTo(result, flag.phase, flag.position_lps_mm, centred=centred)


def goTo(
    result: SceneResult, phase: Phase, positionLpsMm: Sequence[float] | None, *, centred: bool = True
) -> None:
    _showUnlessShown(result, phase or shownPhase(result))
    if positionLpsMm:
        left, posterior, superior = positionLpsMm
        ras, world = [-left, -posterior, superior], [0.0] * 3
        overlay = result.node("uncertainty", shownPhase(result))
        if placed := overlay or result.node("segmentation", shownPhase(result)):
            placed.TransformPointToWorld(ras, world)
            cameras.jump(world, centred=centred)


def showLegend(result: SceneResult, visible: bool) -> None:
    overlay = result.node("uncertainty", shownPhase(result))
    if legend := overlay and slicer.modules.colors.logic().GetColorLegendDisplayNode(overlay):
        legend.SetVisibility(visible)


def opacity(result: SceneResult) -> float:
    return result.setting("Opacity", OPACITY)


def setOpacity(result: SceneResult, value: float) -> None:
    result.remember("Opacity", value)
    _showUnlessShown(result, shownPhase(result))
    slicer.util.setSliceViewerLayers(foregroundOpacity=value)


def threshold(result: SceneResult) -> float:
    return next((shown.GetLowerThreshold() for shown in _overlayDisplays(result)), UNCERTAINTY_SHOWN_FROM)


def setThreshold(result: SceneResult, bits: float) -> None:
    for display in _overlayDisplays(result):
        display.SetThreshold(bits, 1)


def _showUnlessShown(result: SceneResult, phase: Phase) -> None:
    """Leave the background alone if the user has put another scan under the overlay."""
    if not (_layersWith(result.node("uncertainty", phase)) and phase == shownPhase(result)):
        show(result, phase)


def _layersWith(overlay: Any) -> list[Any]:
    views = slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")
    return [layers for layers in views if overlay and layers.GetForegroundVolumeID() == overlay.GetID()]


def _overlayDisplays(result: SceneResult) -> list[Any]:
    overlays = (result.node("uncertainty", phase) for phase in result.summary.phases)
    return [overlay.GetDisplayNode() for overlay in overlays if overlay]


def _setVisible(result: SceneResult, phase: Phase, visible: bool) -> None:
    surface, overlay = result.node("surface", phase), result.node("uncertainty", phase)
    for node in filter(None, (result.node("segmentation", phase), surface)):
        node.GetDisplayNode().SetVisibility(visible)
    for node in filter(None, (surface, overlay)):
        if legend := slicer.modules.colors.logic().GetColorLegendDisplayNode(node):
            legend.SetVisibility(visible)
