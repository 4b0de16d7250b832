"""What lies over the scan: the chance of being wrong, in percent. It is made from a result's map in bits."""

from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.catalogue import Phase, part_label
from SegmentationUncertaintyLib.report.overlay import chance_wrong, outline_band
from SegmentationUncertaintyLib.report.wording import OVERLAY_PERCENTS, OVERLAY_TITLE
from SegmentationUncertaintySlicer import parts
from SegmentationUncertaintySlicer.handover import ijkToRas
from SegmentationUncertaintySlicer.result import SceneResult

EXTENT_MARK = "SegmentationUncertainty.Extent"


def overlayOf(result: SceneResult, phase: Phase, extent: str) -> Any:
    """Return it along the outline, for the `extent` "band", or everywhere. It is made when first needed."""
    overlay, source = result.node("overlay", phase), result.node("uncertainty", phase)
    if source and not (overlay and overlay.GetAttribute(EXTENT_MARK) == extent):
        overlay = overlay or _newOverlay(result, phase, source)
        _fill(overlay, source, result.node("segmentation", phase) if extent == "band" else None, result)
        overlay.SetAttribute(EXTENT_MARK, extent)
    return overlay


def percentWrong(bits: np.ndarray) -> np.ndarray:
    return 100 * chance_wrong(bits)


def _newOverlay(result: SceneResult, phase: Phase, source: Any) -> Any:
    overlay = parts.add(result, "vtkMRMLScalarVolumeNode", part_label(OVERLAY_TITLE.lower(), phase))
    overlay.CreateDefaultDisplayNodes()
    display, (least, most) = overlay.GetDisplayNode(), OVERLAY_PERCENTS
    display.AutoWindowLevelOff()
    display.SetWindowLevelMinMax(0, most)
    display.SetAndObserveColorNodeID(source.GetDisplayNode().GetColorNodeID())
    # Smoothing would mix in the neighbouring slices, which can be a centimetre away.
    display.InterpolateOff()
    display.SetThreshold(result.setting("ShownFrom", least), most)
    display.ApplyThresholdOn()
    parts.addLegend(overlay)
    result.setNode("overlay", phase, overlay)
    return overlay


def _fill(overlay: Any, source: Any, segmentation: Any, result: SceneResult) -> None:
    """Keep only the box that holds any doubt."""
    bits = slicer.util.arrayFromVolume(source)
    box = tuple(slice(side.start, max(side.stop, side.start + 1)) for side in bounding_box(bits > 0))
    toRas = ijkToRas(source)
    toRas[:, 3] = toRas @ [*(side.start for side in box[::-1]), 1]
    shown = bits[box] > 0
    if segmentation:
        layers = _layersOn(segmentation, toRas, shown.shape)
        shown &= outline_band(layers, source.GetSpacing()[::-1], result.summary.provenance.slice_axis)
    percents = np.zeros(shown.shape, np.uint8)
    percents[shown] = np.rint(percentWrong(bits[box][shown]))
    overlay.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(toRas))
    overlay.SetAndObserveTransformNodeID(source.GetTransformNodeID())
    slicer.util.updateVolumeFromArray(overlay, percents)


def _layersOn(node: Any, toRas: np.ndarray, shape: tuple[int, ...]) -> list[np.ndarray]:
    """Return the label maps of a segmentation, on a grid."""
    grid, layers = slicer.vtkOrientedImageData(), []
    grid.SetDimensions(*shape[::-1])
    grid.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(toRas))
    for index in range(node.GetSegmentation().GetNumberOfLayers()):
        labels, resampled = node.GetSegmentation().GetLayerDataObject(index), slicer.vtkOrientedImageData()
        resample = slicer.vtkOrientedImageDataResample.ResampleOrientedImageToReferenceOrientedImage
        if not labels.IsEmpty() and resample(labels, grid, resampled) and not resampled.IsEmpty():
            padded = vtk.vtkImageConstantPad(output_whole_extent=grid.GetExtent())(resampled)
            layers.append(vtk_to_numpy(padded.GetPointData().GetScalars()).reshape(shape).copy())
    return layers
