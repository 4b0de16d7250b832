"""Slicer's own brush, without Segment Editor's panel."""

from typing import Any

import slicer

from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintySlicer.result import SceneResult

SETTINGS_TAG = "SegmentationUncertainty"
UNDO_STEPS = 20


class Brush:
    """Paints in the slice views until it is closed."""

    def __init__(self) -> None:
        self._editor = editor = slicer.qMRMLSegmentEditorWidget()
        # The scene keeps one, and with it the brush's size from case to case.
        if not (settings := slicer.mrmlScene.GetSingletonNode(SETTINGS_TAG, "vtkMRMLSegmentEditorNode")):
            settings = slicer.vtkMRMLSegmentEditorNode()
            settings.SetSingletonTag(SETTINGS_TAG)
            settings.SetSaveWithScene(False)
            slicer.mrmlScene.AddNode(settings)
        editor.setMRMLScene(slicer.mrmlScene)
        editor.setMRMLSegmentEditorNode(settings)
        editor.autoShowSourceVolumeNode = False
        editor.maximumNumberOfUndoStates = UNDO_STEPS

    def use(self, effect: str, result: SceneResult, phase: Phase, segment: str) -> None:
        """`effect` is the name of one of Segment Editor's."""
        aim(self._editor, result, phase)
        self._editor.setCurrentSegmentID(segment)
        self._editor.setActiveEffectByName(effect)

    def undo(self) -> None:
        self._editor.undo()

    def close(self) -> None:
        self._editor.setActiveEffectByName("")
        self._editor.setSegmentationNode(None)
        self._editor.setMRMLSegmentEditorNode(None)
        self._editor.setMRMLScene(None)


def aim(editor: Any, result: SceneResult, phase: Phase, scan: Any = None) -> None:
    """Give a Segment Editor one phase of a result, on `scan` or else on its usual one."""
    node = result.node("segmentation", phase)
    editor.setSegmentationNode(node)
    editor.setSourceVolumeNode(scan or result.node("background", phase))
    # By default a stroke erases all other segments under it, which would hollow out nested ones.
    settings, values = (
        editor.mrmlSegmentEditorNode(),
        [n for own in result.study.labels.values() for n in own],
    )
    areApart = len(values) == len(set(values)) if values else node.GetSegmentation().GetNumberOfLayers() == 1
    settings.SetOverwriteMode(settings.OverwriteAllSegments if areApart else settings.OverwriteNone)
