"""Volumes, sequences and segmentations of the scene, as files for the command line.

Everything is measured in the reference scan's own space, before its parent transform. A registration to an
atlas therefore scales no volume, and the result can follow the same transform.
"""

from collections.abc import Collection, Mapping
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk

from SegmentationUncertaintyLib.core.declarations import Form, Input
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.io.identity import difference, patient_difference
from SegmentationUncertaintyLib.io.input_files import SERIES_MARK, input_of, regrouped, spread_out
from SegmentationUncertaintySlicer.examinations import (
    LABEL_MAP,
    SEGMENTATION,
    SEQUENCE,
    VOLUME,
    identityOf,
    isMultiVolume,
    proxyOf,
)
from SegmentationUncertaintySlicer.segments import writeSegmentation

SEGMENT_NAMES = "segment_names"
"""The argument that says, by a segment's name, under which other it is handed over."""


class Handover:
    """Writes the `declared` inputs, which are nodes or paths among the `arguments`, into `folder`.

    Attributes
    ----------
    paths, nodes
        The file of every input, and the node of those that have one. A list is spread out over roles.
    reference
        The volume in whose space the result will lie, or None if that input is no volume of the scene.
    originals
        The files from which unchanged volumes were loaded, for the worker to check.
    """

    def __init__(self, declared: Mapping[str, Input], arguments: Mapping[str, Any], folder: Path) -> None:
        given = regrouped({role: value for role, value in arguments.items() if value is not None})
        inputs = spread_out({name: given[name] for name in declared if name in given})
        masks = [role for role in inputs if declared[input_of(role)].form == Form.SEGMENTATION]
        self.nodes = {role: given for role, given in inputs.items() if isinstance(given, slicer.vtkMRMLNode)}
        _requireOneVisit(self.nodes, masks)
        self.paths = {role: _path(role, given, folder) for role, given in inputs.items()}
        first = next((node for role, node in self.nodes.items() if role not in masks), None)
        self.reference = _displayed(first) if first else None
        self._referenceGeometry = ijkToRas(self.reference) if self.reference else np.eye(4)
        for role, node in self.nodes.items():
            if list(self.nodes.values()).count(node) > 1:
                raise InputError(f"{node.GetName()} is chosen twice. Choose it only as what it shows.")
            if role in masks and node.IsA(SEGMENTATION):
                toScan, names = self._toReference(node, node.GetName()), given.get(SEGMENT_NAMES, {})
                writeSegmentation(node, self.paths[role], toScan, self.reference, names)
            else:
                isLabels = role in masks and node.IsA(LABEL_MAP) and node.GetImageData()
                shown = node if isLabels else _displayed(node)
                _write(node, self._toReference(shown, node.GetName()), self.paths[role])
        self.originals = [original for node in self.nodes.values() if (original := _original(node))]

    @property
    def names(self) -> dict[str, str]:
        return {str(self.paths[role]): node.GetName() for role, node in self.nodes.items()}

    def whyOutdated(self) -> str | None:
        """Say why a result would no longer belong to the scene, if so."""
        for node in self.nodes.values():
            if not slicer.mrmlScene.IsNodePresent(node):
                return f"{node.GetName()} was deleted"
        if self.reference and not np.allclose(ijkToRas(self.reference), self._referenceGeometry):
            return f"the position or spacing of {self.reference.GetName()} was changed"
        return None

    def _toReference(self, shown: Any, name: str) -> np.ndarray:
        parent, referenceParent = (
            volume.GetParentTransformNode() if volume else None for volume in (shown, self.reference)
        )
        if parent and not parent.IsTransformToWorldLinear():
            raise InputError(
                f"{name} is under a non-linear transform, which changes volumes. Take it out of "
                "the transform, or harden the transform on a copy to measure the warped image."
            )
        matrix = vtk.vtkMatrix4x4()
        slicer.vtkMRMLTransformNode.GetMatrixTransformBetweenNodes(parent, referenceParent, matrix)
        return slicer.util.arrayFromVTKMatrix(matrix)


def _requireOneVisit(nodes: Mapping[str, Any], masks: Collection[str]) -> None:
    """The files that are handed over have no DICOM headers, so the command cannot check this."""
    identities = {role: identityOf(node) for role, node in nodes.items()}
    for first, second in combinations(nodes, 2):
        # A segmentation stays under the study on which it was begun, whichever it is then drawn on.
        compare = patient_difference if first in masks or second in masks else difference
        if differing := compare(identities[first], identities[second]):
            raise InputError(
                f"{nodes[first].GetName()} and {nodes[second].GetName()} differ in their {differing}. "
                "Choose scans of one patient and one visit."
            )


def _path(role: str, given: Any, folder: Path) -> Path:
    if not isinstance(given, slicer.vtkMRMLNode):
        return Path(given).expanduser().absolute()
    stem = role.replace(SERIES_MARK, "_")
    return folder / (f"{stem}.seg.nrrd" if given.IsA(SEGMENTATION) else f"{stem}.nrrd")


def _displayed(node: Any) -> Any:
    """Return the volume that stands for `node` in the views: a sequence has a proxy, or none."""
    if node.IsA(SEQUENCE):
        return proxyOf(node)
    if not isMultiVolume(node):
        _requireScan(node, node.GetName())
    return node


def _requireScan(volume: Any, name: str) -> None:
    image = volume.GetImageData() if volume.GetClassName() == VOLUME else None
    if not image or not image.GetPointData().GetScalars() or image.GetNumberOfScalarComponents() > 1:
        raise InputError(f"{name} holds no grey-value scan. Choose the scan itself.")


def ijkToRas(volume: Any) -> np.ndarray:
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def _frames(sequence: Any) -> list[Any]:
    frames = [sequence.GetNthDataNode(index) for index in range(sequence.GetNumberOfDataNodes())]
    if len(frames) < 2:
        raise InputError(f"{sequence.GetName()} has fewer than two frames. Choose the whole sequence.")
    for frame in frames:
        _requireScan(frame, sequence.GetName())
        sameSize = frame.GetImageData().GetDimensions() == frames[0].GetImageData().GetDimensions()
        if not (sameSize and np.allclose(ijkToRas(frame), ijkToRas(frames[0]), atol=1e-3)):
            raise InputError(
                f"The frames of {sequence.GetName()} lie in different places, so they are not the phases of "
                "one stack. Give its DICOM folder instead."
            )
    return frames


def _times(sequence: Any) -> tuple[str, list[str]]:
    """Return the unit and the frames' times. The DICOM importer only counts the frames in the index."""
    if sequence.IsA(SEQUENCE) and sequence.GetIndexTypeAsString() == "numeric" and sequence.GetIndexUnit():
        return sequence.GetIndexUnit(), list(
            map(sequence.GetNthIndexValue, range(sequence.GetNumberOfDataNodes()))
        )
    unit = sequence.GetAttribute("MultiVolume.FrameIdentifyingDICOMTagUnits")
    return unit, (sequence.GetAttribute("MultiVolume.FrameLabels") or "").split(",")


def _write(node: Any, toReference: np.ndarray, path: Path) -> None:
    # Installed on first use.
    import nrrd

    frames = _frames(node) if node.IsA(SEQUENCE) else [node]
    *steps, origin = (toReference @ ijkToRas(frames[0]))[:3].T
    header: dict[str, Any] = {"encoding": "raw", "space": "right-anterior-superior", "space origin": origin}
    arrays = [slicer.util.arrayFromVolume(frame) for frame in frames]
    voxels = np.stack(arrays) if node.IsA(SEQUENCE) else arrays[0]
    if isMultiVolume(node):
        voxels = np.moveaxis(voxels, -1, 0)
    if voxels.ndim == 4:
        steps.append(np.full(3, np.nan))
        header["kinds"] = ["domain", "domain", "domain", "list"]
        unit, times = _times(node)
        if unit in ("ms", "s") and len(times) == len(voxels):
            header["units"] = ["", "", "", unit]
            header["axis 3 index type"] = "numeric"
            header["axis 3 index values"] = " ".join(times)
    nrrd.write(str(path), voxels, header | {"space directions": np.array(steps)}, index_order="C")


def _original(node: Any) -> dict[str, Any] | None:
    storage = node.GetStorageNode()
    if not node.IsA("vtkMRMLVolumeNode") or isMultiVolume(node) or not storage or node.GetModifiedSinceRead():
        return None
    file = storage.GetFullNameFromFileName()
    return (
        {"file": file, "name": node.GetName(), "spacingMm": node.GetSpacing()}
        if Path(file).is_file()
        else None
    )
