"""A result in the slice views. Only nodes are changed, so all of it works without a main window."""

from collections.abc import Sequence
from typing import Any

import slicer

from SegmentationUncertaintyLib.catalogue import Phase
from SegmentationUncertaintyLib.flags import Flag
from SegmentationUncertaintyLib.results.wording import UNCERTAINTY_SHOWN_FROM
from SegmentationUncertaintySlicer.result import SceneResult

OPACITY = 0.6


def present(result: SceneResult) -> None:
    """Turn the views to the scan's own planes, and go to the place that most needs a look."""
    show(result, shownPhase(result))
    _fitTo(result.node("uncertainty", shownPhase(result)))
    _hideGivenMasks(result)
    if flag := next((flag for flag in result.summary.qc.flags if flag.position_lps_mm), None):
        goToFlag(result, flag, centred=False)
    elif segmentation := result.node("segmentation", shownPhase(result)):
        _jumpInto(segmentation)


def presentAlone(segmentation: Any, scan: Any) -> None:
    """Show a segmentation that belongs to no result."""
    hideAll()
    slicer.util.setSliceViewerLayers(background=scan, foreground=None)
    _fitTo(scan)
    _jumpInto(segmentation)


def show(result: SceneResult, phase: Phase) -> None:
    """Show one phase of one result, and hide the contours of all others."""
    hideAll()
    result.remember("Phase", phase)
    slicer.util.setSliceViewerLayers(
        background=result.node("background", phase),
        foreground=result.node("uncertainty", phase),
        foregroundOpacity=opacity(result),
    )
    # Last, because a legend is drawn only if its volume is in the view when it is switched on.
    _setVisible(result, phase, True)


def hideAll() -> None:
    for result in SceneResult.all():
        _setVisible(result, result.setting("Phase"), False)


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
            _jump(world, centred=centred)


def opacity(result: SceneResult) -> float:
    return result.setting("Opacity", OPACITY)


def setOpacity(result: SceneResult, value: float) -> None:
    result.remember("Opacity", value)
    _showUnlessShown(result, shownPhase(result))
    slicer.util.setSliceViewerLayers(foregroundOpacity=value)


def threshold(result: SceneResult) -> float:
    return next((display.GetLowerThreshold() for display in _overlayDisplays(result)), UNCERTAINTY_SHOWN_FROM)


def setThreshold(result: SceneResult, bits: float) -> None:
    for display in _overlayDisplays(result):
        display.SetThreshold(bits, 1)


def _showUnlessShown(result: SceneResult, phase: Phase) -> None:
    """Leave the background alone if the user has put another scan under the overlay."""
    overlay = result.node("uncertainty", phase)
    shown = [
        layers.GetForegroundVolumeID() for layers in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")
    ]
    if not (overlay and overlay.GetID() in shown and phase == shownPhase(result)):
        show(result, phase)


def _hideGivenMasks(result: SceneResult) -> None:
    """They would cover the overlay, and the contours to correct are the result's own."""
    for given in result.inputs.values():
        if given.IsA("vtkMRMLSegmentationNode"):
            given.SetDisplayVisibility(False)
        elif given.IsA("vtkMRMLLabelMapVolumeNode"):
            slicer.util.setSliceViewerLayers(label=None)


def _overlayDisplays(result: SceneResult) -> list[Any]:
    overlays = (result.node("uncertainty", phase) for phase in result.summary.phases)
    return [overlay.GetDisplayNode() for overlay in overlays if overlay]


def _setVisible(result: SceneResult, phase: Phase, visible: bool) -> None:
    if segmentation := result.node("segmentation", phase):
        segmentation.SetDisplayVisibility(visible)
    overlay = result.node("uncertainty", phase)
    if legend := overlay and slicer.modules.colors.logic().GetColorLegendDisplayNode(overlay):
        legend.SetVisibility(visible)


def _fitTo(volume: Any) -> None:
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode") if volume else ():
        view.RotateToVolumePlane(volume)
    slicer.app.applicationLogic().FitSliceToAll()


def _jumpInto(segmentation: Any) -> None:
    identifiers = segmentation.GetSegmentation().GetSegmentIDs()
    if centre := next(filter(None, map(segmentation.GetSegmentCenterRAS, identifiers)), None):
        _jump(centre, centred=False)


def _jump(ras: Sequence[float], *, centred: bool) -> None:
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        (view.JumpSliceByCentering if centred else view.JumpSliceByOffsetting)(*ras)
