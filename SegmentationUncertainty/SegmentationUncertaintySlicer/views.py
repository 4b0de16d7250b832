"""A result in the views. Only nodes are changed, so all of it works without a main window."""

from collections.abc import Mapping, Sequence
from typing import Any

import slicer

from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.report.wording import OVERLAY_PERCENTS
from SegmentationUncertaintySlicer import cameras, examinations, overlays, plots, surfaces
from SegmentationUncertaintySlicer.record import PART_MARK
from SegmentationUncertaintySlicer.result import SceneResult

OPACITY = 0.6
LAYERS = "vtkMRMLSliceCompositeNode"


def present(result: SceneResult) -> None:
    """Centre and zoom the views on a result, and go to its main finding."""
    phase, summary = shownPhase(result), result.summary
    with slicer.util.RenderBlocker():
        hideMasks()
        show(result, phase, result.node("background", phase))
        cameras.frame(result.node("uncertainty", phase), [result.node("surface", phase)])
        grave = [flag for flag in summary.qc.flags if flag.position_lps_mm and flag.severity != Severity.NOTE]
        if lesion := next((lesion for lesion in summary.lesions if lesion.is_segmented), None):
            goTo(result, phase, lesion.position_lps_mm, centred=False)
        elif grave:
            goTo(result, grave[0].phase, grave[0].position_lps_mm, centred=False)
        elif segmentation := result.node("segmentation", phase):
            cameras.jumpInto(segmentation)


def show(result: SceneResult, phase: Phase, scan: Any = None) -> None:
    """Show one phase of one result, and hide all others. Without a `scan`, the user's sequence stays."""
    scan = scan or shownScan(result, phase)
    hideAll()
    result.remember("Phase", phase)
    slicer.util.setSliceViewerLayers(background=scan)
    _showOverlay(result)
    dress(result)
    if segmentation := result.node("segmentation", phase):
        # When a segmentation leaves the scene, the slice controllers hide the segments of the next.
        segmentation.GetDisplayNode().SetAllSegmentsVisibility(True)
    surfaces.uncertaintySurface(result, phase)
    plots.fillEmptyViews(result.node("chart"))
    # Last, because a legend is drawn only if its volume is in the view when it is switched on.
    _setVisible(result, phase, True)


def prepare(result: SceneResult) -> None:
    """Make what showing a result needs, and leave it hidden."""
    overlays.overlayOf(result, shownPhase(result), "band")
    surfaces.uncertaintySurface(result, shownPhase(result))
    _setVisible(result, shownPhase(result), False)


def shownScan(result: SceneResult, phase: Phase) -> Any:
    """Return the result's sequence that is in the views, or else its usual one."""
    names = result.summary.provenance.images if phase is None else ()
    own = {result.node(role) for name in names for role in (name, f"image.{name}")} - {None}
    shown = {layers.GetBackgroundVolumeID() for layers in slicer.util.getNodesByClass(LAYERS)}
    return next((scan for scan in own if scan.GetID() in shown), result.node("background", phase))


def restore(result: SceneResult) -> None:
    """A scene that was just loaded may hide a result's contours, clip its surface and spoil its plots."""
    show(result, shownPhase(result))
    plots.tidyAll()
    for camera in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
        camera.ResetClippingRange()


def dress(result: SceneResult) -> None:
    """Colour the contours, and tie them to the scan on show, which Segment Editor puts into the views."""
    for phase in result.summary.phases:
        if not (node := result.node("segmentation", phase)):
            continue
        scan = shownScan(result, phase)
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
        for role in ("overlay", "uncertainty"):
            for layers in _layersWith(result.node(role, result.setting("Phase"))):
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
        for layers in slicer.util.getNodesByClass(LAYERS)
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
    foreign = foreignScans(result.inputs, [*result.parts(), result.node("cine")])
    return any(examinations.fileOf(scan) not in result.sources.values() for scan in foreign)


def shownPhase(result: SceneResult) -> Phase:
    return result.setting("Phase", result.summary.phases[0])


def goToFlag(result: SceneResult, flag: Flag) -> None:
    """What is in doubt there may lie far from any outline."""
    goTo(result, flag.phase, flag.position_lps_mm)
    setExtent(result, "all")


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
    _showLegend(result.node("overlay", shownPhase(result)), visible)


def opacity(result: SceneResult) -> float:
    return result.setting("Opacity", OPACITY)


def setOpacity(result: SceneResult, value: float) -> None:
    _change(result, "Opacity", value)


def extent(result: SceneResult) -> str:
    """Return one of `OVERLAY_EXTENTS`."""
    return "none" if result.setting("Hidden") else result.setting("Overlay", "band")


def setExtent(result: SceneResult, value: str) -> None:
    if value != "none":
        result.remember("Overlay", value)
    _change(result, "Hidden", value == "none")


def toggleOverlay(result: SceneResult) -> None:
    _change(result, "Hidden", not result.setting("Hidden"))


def threshold(result: SceneResult) -> float:
    return result.setting("ShownFrom", OVERLAY_PERCENTS[0])


def setThreshold(result: SceneResult, percent: float) -> None:
    result.remember("ShownFrom", percent)
    for overlay in filter(None, (result.node("overlay", phase) for phase in result.summary.phases)):
        overlay.GetDisplayNode().SetThreshold(percent, OVERLAY_PERCENTS[1])


def _change(result: SceneResult, setting: str, value: Any) -> None:
    result.remember(setting, value)
    _showUnlessShown(result, shownPhase(result))
    _showOverlay(result)
    showLegend(result, extent(result) != "none")


def _showOverlay(result: SceneResult) -> None:
    overlay = overlays.overlayOf(result, shownPhase(result), result.setting("Overlay", "band"))
    shownOpacity = 0 if extent(result) == "none" else opacity(result)
    slicer.util.setSliceViewerLayers(foreground=overlay, foregroundOpacity=shownOpacity)


def _showUnlessShown(result: SceneResult, phase: Phase) -> None:
    """Leave the background alone if the user has put another scan under the overlay."""
    if not (_layersWith(result.node("overlay", phase)) and phase == shownPhase(result)):
        show(result, phase)


def _layersWith(overlay: Any) -> list[Any]:
    views = slicer.util.getNodesByClass(LAYERS)
    return [layers for layers in views if overlay and layers.GetForegroundVolumeID() == overlay.GetID()]


def _setVisible(result: SceneResult, phase: Phase, visible: bool) -> None:
    surface = result.node("surface", phase)
    for node in filter(None, (result.node("segmentation", phase), surface)):
        node.GetDisplayNode().SetVisibility(visible)
    _showLegend(surface, visible)
    _showLegend(result.node("overlay", phase), visible and extent(result) != "none")
    # Scenes of earlier releases show this map itself.
    _showLegend(result.node("uncertainty", phase), False)


def _showLegend(node: Any, visible: bool) -> None:
    if legend := node and slicer.modules.colors.logic().GetColorLegendDisplayNode(node):
        legend.SetVisibility(visible)
