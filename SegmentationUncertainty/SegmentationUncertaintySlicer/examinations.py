"""What the scans of the scene are, whose they are, and which belong to one examination."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

import slicer

from SegmentationUncertaintyLib.core.catalogue import studies
from SegmentationUncertaintyLib.core.declarations import Form
from SegmentationUncertaintyLib.io.identity import Identity, difference
from SegmentationUncertaintySlicer import headers
from SegmentationUncertaintySlicer.naming import roleNamed, subjectOf
from SegmentationUncertaintySlicer.record import PART_MARK

VOLUME = "vtkMRMLScalarVolumeNode"
SEQUENCE = "vtkMRMLSequenceNode"
MULTI_VOLUME = "vtkMRMLMultiVolumeNode"
SEGMENTATION = "vtkMRMLSegmentationNode"
LABEL_MAP = "vtkMRMLLabelMapVolumeNode"
OFFERED_MARK = "SegmentationUncertainty.Offered"
SETTLED = "1"
"""The value of `OFFERED_MARK` with which a scan is never guessed again."""
ORIGIN_MARK = "SegmentationUncertainty.Origin"


def roleOf(node: Any) -> str | None:
    if isMultiVolume(node) or (node.IsA(SEQUENCE) and node.GetDataNodeClassName() == VOLUME):
        return next(role for study in studies().values() for role in study.inputs_of(Form.SEQUENCE))
    return roleNamed(node.GetName() or "") if node.GetClassName() == VOLUME else None


def isMultiVolume(node: Any) -> bool:
    """Slicer 5.12 loads a DICOM series with several frames so: one volume, with a component for each."""
    return node.IsA(VOLUME) and bool(node.GetAttribute("MultiVolume.NumberOfFrames"))


def isUsersMask(node: Any) -> bool:
    isDrawn = node.GetSegmentation().GetNumberOfSegments() if node.IsA(SEGMENTATION) else node.IsA(LABEL_MAP)
    return bool(isDrawn) and not node.GetAttribute(PART_MARK)


def sourceOf(mask: Any, volumes: Sequence[Any]) -> Any:
    """Return the one of `volumes` on which a mask was drawn, or None if that is open."""
    if mask.IsA(SEGMENTATION):
        stated = mask.GetNodeReference(mask.GetReferenceImageGeometryReferenceRole())
    else:
        stated = slicer.mrmlScene.GetNodeByID(mask.GetAttribute("AssociatedNodeID") or "")
    beside = [volume for volume in volumes if originOf(volume) == originOf(mask)]
    return stated if stated in volumes else next((own[0] for own in (beside, volumes) if len(own) == 1), None)


def belongsWith(node: Any, scans: Mapping[str, Any]) -> bool:
    """Tell whether a scan is of the same examination as others, which are given by their roles.

    A DICOM study settles that. A folder may hold several patients, so there the names must fit too.
    """
    node = _stored(node)
    if any(node is _stored(scan) for scan in scans.values()):
        return True
    if not scans or any(originOf(scan) != originOf(node) for scan in scans.values()):
        return False
    if any(difference(identityOf(node), identityOf(scan)) for scan in scans.values()):
        return False
    if _study(node) or not fileOf(node):
        return True
    role = roleOf(node)
    return bool(role) and role not in scans and all(_namesFit(node, scan) for scan in scans.values())


def originOf(node: Any) -> str:
    """Stand for a scan's DICOM study, or else its folder; empty for one that was made in the scene."""
    if study := _study(node):
        return _digest(slicer.mrmlScene.GetSubjectHierarchyNode().GetItemUID(study, "DICOM"))
    node = _stored(node)
    # Kept, because saving the scene moves all files into one folder. A digest, because paths name patients.
    if not node.GetAttribute(ORIGIN_MARK) and (file := fileOf(node)):
        node.SetAttribute(ORIGIN_MARK, _digest(file.parent))
    return node.GetAttribute(ORIGIN_MARK) or ""


def identityOf(node: Any) -> Identity:
    """The files come first, because Slicer files patients who share an ID under the first one's name."""
    header = headers.ofFile(fileOf(node)) or headers.inDatabase(node)
    return headers.identityIn(header or headers.ofStudy(_study(node)))


def dateOf(scans: Iterable[Any]) -> str:
    """Return the day of an examination as 2024-01-31, or nothing if no header states it."""
    for scan in scans:
        # Anonymisers leave days such as 20120000.
        with suppress(ValueError):
            return date.fromisoformat(identityOf(scan).date).isoformat()
    return ""


def whose(node: Any) -> str:
    """Name a scan's patient and study, or else the folder that it came from, if either is known."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    if study := _study(node):
        return ", ".join(map(hierarchy.GetItemName, (hierarchy.GetItemParent(study), study)))
    file = fileOf(node)
    isInPlace = file and file.exists() and _digest(file.parent) == originOf(node)
    return f"the folder {file.parent.name}" if file and isInPlace else ""


def describe(scans: Iterable[Any]) -> str:
    """List nodes or paths by whose they are."""
    groups: dict[str, dict[str, None]] = {}
    for scan in scans:
        isNode = isinstance(scan, slicer.vtkMRMLNode)
        owner = whose(scan) if isNode else f"the folder {Path(scan).parent.name}"
        name = scan.GetName() if isNode else Path(scan).name
        if isNode and scan.GetAttribute(PART_MARK) and "phantom" in name:
            name = "the demo's phantom"
        groups.setdefault(owner, {})[name] = None
    return "; ".join(", ".join(names) + (owner and f" of {owner}") for owner, names in groups.items())


def fileOf(node: Any) -> Path | None:
    storage = _stored(node).GetStorageNode()
    return Path(storage.GetFullNameFromFileName()) if storage and storage.GetFileName() else None


def proxyOf(sequence: Any) -> Any:
    """Return the volume that stands for a sequence in the views, if there is one."""
    browsers = slicer.util.getNodesByClass("vtkMRMLSequenceBrowserNode")
    proxies = (b.GetProxyNode(sequence) for b in browsers if b.IsSynchronizedSequenceNode(sequence, True))
    return next((proxy for proxy in proxies if proxy and proxy.IsA("vtkMRMLVolumeNode")), None)


def _stored(node: Any) -> Any:
    browsers = slicer.util.getNodesByClass("vtkMRMLSequenceBrowserNode")
    return next(filter(None, (browser.GetSequenceNode(node) for browser in browsers)), node)


def _study(node: Any) -> int:
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode((proxyOf(node) if node.IsA(SEQUENCE) else None) or node)
    study = item and hierarchy.GetItemAncestorAtLevel(item, "Study")
    return study if study and hierarchy.GetItemUID(study, "DICOM") else 0


def _namesFit(*nodes: Any) -> bool:
    """One name may say more than the other, but nothing else."""
    subjects = (subjectOf(_givenName(node), headers.ofFile(fileOf(node))) for node in nodes)
    return all(first == second for first, second in zip(*subjects, strict=False))


def _givenName(node: Any) -> str:
    """Leave out the number that Slicer adds to a name that the scene has already."""
    name, file = _stored(node).GetName(), fileOf(node)
    bare = re.sub(r"_\d+$", "", name)
    return bare if file and file.name.startswith(f"{bare}.") else name


def _digest(place: Path | str) -> str:
    return hashlib.sha256(os.fsencode(place)).hexdigest()[:16]
