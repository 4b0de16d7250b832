"""What a scan is, going by its name."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import slicer

from SegmentationUncertaintyLib.catalogue import studies
from SegmentationUncertaintyLib.study import Form, mentions

_NO_SCAN = r"seg(mentation)?|masks?|labels?|gt|map|subtraction|locali[sz]er|scout"


def roleNamed(name: str) -> str | None:
    """Return the input of any study that a volume of this name most likely is."""
    guesses = (study.guess_input(name) for study in studies().values())
    return None if mentions(name, _NO_SCAN) else next(filter(None, guesses), None)


def roleOf(node: Any) -> str | None:
    if node.IsA("vtkMRMLSequenceNode") and node.GetDataNodeClassName() == "vtkMRMLScalarVolumeNode":
        return next(role for study in studies().values() for role in study.inputs_of(Form.SEQUENCE))
    return roleNamed(node.GetName() or "") if node.GetClassName() == "vtkMRMLScalarVolumeNode" else None


def originOf(node: Any) -> Hashable:
    """Return what the scans of one examination have in common: their DICOM study, or else their folder."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(node)
    if item and hierarchy.GetItemParent(item) != hierarchy.GetSceneItemID():
        return hierarchy.GetItemParent(item)
    storage = node.GetStorageNode()
    return Path(storage.GetFileName() or "").parent if storage else None
