"""The baseline beside the latest scan, aligned at one lesion, under the map of growth and shrinkage."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from SegmentationUncertaintyLib.assess.change.summary import ALIGNED_FILES, CHANGE_MAP_FILE, TrackedLesion
from SegmentationUncertaintyLib.report.change import wording
from SegmentationUncertaintySlicer import parts, views
from SegmentationUncertaintySlicer.comparison import SceneComparison
from SegmentationUncertaintySlicer.loading import COLOR_STEPS, readData

VIEWS = ("Red", "Yellow")
"""Those of Slicer's side-by-side layout."""
FIELD_MM = 120.0
MAP_OPACITY = 0.4
FORMER_LAYOUT = "SegmentationUncertainty.FormerLayout"


def show(comparison: SceneComparison, lesion: TrackedLesion) -> None:
    baseline, latest, change = _volumes(comparison)
    layout = _layout()
    if not (_marked() and layout):
        return
    if not isShown():
        _marked().SetAttribute(FORMER_LAYOUT, str(layout.GetViewArrangement()))
    layout.SetViewArrangement(layout.SlicerLayoutSideBySideView)
    # The views get their new size only now.
    slicer.app.processEvents()
    shift = np.eye(4)
    shift[:3, 3] = np.multiply(lesion.shift_lps_mm, (-1, -1, 1))
    slicer.util.updateTransformMatrixFromArray(comparison.node("shift"), shift)

    views.hideMasks()
    for logic, background, foreground in zip(_logics(), (baseline, latest), (None, change), strict=True):
        layers, view = logic.GetSliceCompositeNode(), logic.GetSliceNode()
        layers.SetBackgroundVolumeID(background.GetID())
        layers.SetForegroundVolumeID(foreground and foreground.GetID())
        layers.SetForegroundOpacity(MAP_OPACITY)
        layers.SetLinkedControl(True)
        layers.SetHotLinkedControl(True)
        view.SetOrientation("Axial")
        width, height, _ = view.GetDimensions()
        view.SetFieldOfView(FIELD_MM, FIELD_MM * height / width, view.GetFieldOfView()[2])
        view.JumpSliceByCentering(*np.multiply(lesion.position_lps_mm, (-1, -1, 1)))


def isShown() -> bool:
    return bool(_marked() and _marked().GetAttribute(FORMER_LAYOUT))


def leave() -> None:
    """Give the views back as they were laid out."""
    if not isShown():
        return
    former = int(_marked().GetAttribute(FORMER_LAYOUT))
    _marked().RemoveAttribute(FORMER_LAYOUT)
    _layout().SetViewArrangement(former)
    for logic in _logics():
        logic.GetSliceCompositeNode().SetLinkedControl(False)
        logic.GetSliceCompositeNode().SetHotLinkedControl(False)
        logic.GetSliceNode().SetOrientationToDefault()


def _marked() -> Any:
    """The node that remembers the former layout, also in a saved scene."""
    return slicer.mrmlScene.GetSingletonNode(VIEWS[0], "vtkMRMLSliceCompositeNode")


def _layout() -> Any:
    return slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")


def _logics() -> list[Any]:
    return [slicer.app.applicationLogic().GetSliceLogicByLayoutName(name) for name in VIEWS]


def _volumes(comparison: SceneComparison) -> list[Any]:
    """Load what is not in the scene yet, or no longer."""
    files = dict(zip(("baseline", "latest", "change"), (*ALIGNED_FILES, CHANGE_MAP_FILE), strict=True))
    for role, file in files.items():
        if not comparison.node(role):
            volume = parts.add(comparison, "vtkMRMLScalarVolumeNode", role)
            comparison.read(partial(_read, volume, file), file)
            display = volume.GetDisplayNode()
            display.AutoWindowLevelOff()
            display.SetWindowLevelMinMax(*((-1, 1) if role == "change" else (0, 255)))
            if role == "change":
                display.SetAndObserveColorNodeID(_colors(comparison).GetID())
            comparison.setNode(role, None, volume)
    if not comparison.node("shift"):
        comparison.setNode("shift", None, parts.add(comparison, "vtkMRMLLinearTransformNode", "shift"))
    comparison.node("baseline").SetAndObserveTransformNodeID(comparison.node("shift").GetID())
    return [comparison.node(role) for role in files]


def _read(volume: Any, file: str, folder: Path) -> None:
    readData(volume, slicer.vtkMRMLVolumeArchetypeStorageNode(), folder / file)
    volume.CreateDefaultDisplayNodes()


def _colors(comparison: SceneComparison) -> Any:
    colors = parts.add(comparison, "vtkMRMLColorTableNode", "colours")
    colors.SetTypeToUser()
    colors.SetNumberOfColors(COLOR_STEPS)
    for index, chance in enumerate(np.linspace(-1, 1, COLOR_STEPS).tolist()):
        color = wording.GROWTH_COLOR if chance > 0 else wording.SHRINKAGE_COLOR
        colors.SetColor(index, str(index), *color, abs(chance) * (abs(chance) >= wording.MAP_SHOWN_FROM))
    return colors
