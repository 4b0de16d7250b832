"""The voxels of segmentation nodes: telling whether they changed, painting them, and writing them."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.grid import SAME_POSITION_MM, Box, Grid

BINARY = "Binary labelmap"
FINGERPRINTS_KEPT = 64
Fingerprint = dict[str, tuple[str, list[float]]]
"""By the ID of each segment that has voxels: the digest of its shape, and its first voxel's position."""

_recent: dict[tuple, Fingerprint] = {}


def fingerprint(node: Any) -> Fingerprint:
    """Ignore extents and layers, which saving and undoing rearrange."""
    segmentation = node.GetSegmentation()
    segments = {key: segmentation.GetSegment(key) for key in segmentation.GetSegmentIDs()}
    layers = {key: layer for key in segments if (layer := segments[key].GetRepresentation(BINARY))}
    # VTK never gives a modification time twice.
    times = tuple((key, segments[key].GetMTime(), layer.GetMTime()) for key, layer in layers.items())
    if times not in _recent:
        if len(_recent) >= FINGERPRINTS_KEPT:
            _recent.clear()
        labels = {layer: _labelFingerprints(layer) for layer in set(layers.values())}
        found = {key: labels[layer].get(segments[key].GetLabelValue()) for key, layer in layers.items()}
        _recent[times] = {key: voxels for key, voxels in found.items() if voxels}
    return _recent[times]


def areSame(first: Fingerprint, second: Fingerprint) -> bool:
    return first.keys() == second.keys() and all(
        digest == second[key][0] and np.allclose(firstMm, second[key][1], rtol=0, atol=SAME_POSITION_MM)
        for key, (digest, firstMm) in first.items()
    )


def labelmap(mask: np.ndarray, box: Box, grid: Grid) -> Any:
    """Return `mask`, which covers `box` of `grid`, as Slicer keeps a segment."""
    image = slicer.vtkOrientedImageData()
    image.SetExtent(*(end for side in reversed(box) for end in (int(side.start), int(side.stop) - 1)))
    ijkToRas = np.diag([-1, -1, 1, 1]) @ grid.index_to_lps[:, [2, 1, 0, 3]]
    image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(ijkToRas))
    image.GetPointData().SetScalars(numpy_to_vtk(mask.astype(np.uint8).ravel(), deep=True))
    return image


def voxels(node: Any, identifier: str, grid: Grid) -> np.ndarray:
    """Return one segment on `grid`. Slicer's own helper would add a node to the scene for that."""
    stored, onGrid = slicer.vtkOrientedImageData(), slicer.vtkOrientedImageData()
    blank = np.zeros(grid.shape, bool)
    node.GetBinaryLabelmapRepresentation(identifier, stored)
    if stored.IsEmpty():
        return blank
    whole = labelmap(blank, tuple(slice(0, size) for size in grid.shape), grid)
    slicer.vtkOrientedImageDataResample.ResampleOrientedImageToReferenceOrientedImage(stored, whole, onGrid)
    box = tuple(slice(first, last + 1) for first, last in np.reshape(onGrid.GetExtent(), (3, 2))[::-1])
    if not onGrid.IsEmpty():
        blank[box] = vtk_to_numpy(onGrid.GetPointData().GetScalars()).reshape(blank[box].shape)
    return blank


def paint(node: Any, identifier: str, mask: np.ndarray, box: Box, grid: Grid, *, adding: bool) -> None:
    """Add voxels to one segment or take them from it, in the segmentation's own space."""
    if not mask.any():
        return
    # In a shared layer, the stroke would also overwrite the neighbours.
    node.GetSegmentation().SeparateSegmentLabelmap(identifier)
    logic = slicer.vtkSlicerSegmentationsModuleLogic
    stroke = labelmap(mask if adding else ~mask * np.uint8(255), box, grid)
    mode = logic.MODE_MERGE_MASK if adding else logic.MODE_MERGE_MIN
    logic.SetBinaryLabelmapToSegment(stroke, node, identifier, mode, stroke.GetExtent())


def writeSegmentation(
    node: Any, path: Path, toScan: np.ndarray | None = None, scan: Any = None, names: Mapping[str, str] = {}
) -> None:
    """Write a .seg.nrrd, moved by `toScan` and with other `names`. Surfaces are filled on `scan`'s grid."""
    # A copy, because writing rearranges the layers.
    copy = slicer.vtkMRMLSegmentationNode()
    segmentation = copy.GetSegmentation()
    segmentation.DeepCopy(node.GetSegmentation())
    if not segmentation.GetNumberOfSegments():
        raise InputError(f"{node.GetName()} has no segments. Add one, or choose another segmentation.")
    if toScan is not None and not np.allclose(toScan, np.eye(4)):
        transform = vtk.vtkTransform()
        transform.SetMatrix(toScan.ravel().tolist())
        segmentation.ApplyLinearTransform(transform)
    if scan and not segmentation.ContainsRepresentation(BINARY):
        ijkToRas, converter = vtk.vtkMatrix4x4(), slicer.vtkSegmentationConverter
        scan.GetIJKToRASMatrix(ijkToRas)
        geometry = converter.SerializeImageGeometry(ijkToRas, scan.GetImageData())
        segmentation.SetConversionParameter(converter.GetReferenceImageGeometryParameterName(), geometry)
    segmentation.CreateRepresentation(BINARY)
    segmentation.SetSourceRepresentationName(BINARY)
    _rename(copy, names)
    storage = slicer.vtkMRMLSegmentationStorageNode()
    storage.SetFileName(str(path))
    storage.SetUseCompression(False)  # The worker reads it at once, and then it is removed.
    if not storage.WriteData(copy):
        raise OSError(f"{node.GetName()} could not be written. Check the free disk space.")


def _rename(node: Any, names: Mapping[str, str]) -> None:
    """Segments that get one name become one."""
    segmentation, logic = node.GetSegmentation(), slicer.vtkSlicerSegmentationsModuleLogic
    firsts: dict[str, str] = {}
    for identifier in segmentation.GetSegmentIDs():
        if name := names.get(segmentation.GetSegment(identifier).GetName()):
            segmentation.GetSegment(identifier).SetName(name)
            if (first := firsts.setdefault(name, identifier)) != identifier:
                node.GetBinaryLabelmapRepresentation(identifier, voxels := slicer.vtkOrientedImageData())
                segmentation.RemoveSegment(identifier)
                segmentation.SeparateSegmentLabelmap(first)
                logic.SetBinaryLabelmapToSegment(
                    voxels, node, first, logic.MODE_MERGE_MASK, voxels.GetExtent()
                )


def _labelFingerprints(layer: Any) -> dict[int, tuple[str, list[float]]]:
    if layer.IsEmpty() or not layer.GetPointData().GetScalars():
        return {}
    labels = vtk_to_numpy(layer.GetPointData().GetScalars())
    # One pass over the layer, however many segments share it.
    voxels = np.flatnonzero(labels != 0)
    voxels = voxels[np.argsort(labels[voxels], kind="stable")]
    values, starts = np.unique(labels[voxels], return_index=True)
    toRas = vtk.vtkMatrix4x4()
    layer.GetImageToWorldMatrix(toRas)
    found = {}
    for value, own in zip(values.tolist(), np.split(voxels, starts)[1:], strict=True):
        ijk = np.array(np.unravel_index(own, layer.GetDimensions(), order="F"), np.int32)
        first = (ijk[:, 0] + layer.GetExtent()[::2]).tolist()
        digest = hashlib.sha256((ijk - ijk[:, :1]).tobytes()).hexdigest()[:16]
        found[value] = digest, list(toRas.MultiplyDoublePoint([*first, 1])[:3])
    return found
