"""From a result folder to native nodes, in one folder of the scene. Only what is shown is loaded."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from SegmentationUncertaintyLib.core.catalogue import Phase, part_label, study_named
from SegmentationUncertaintyLib.core.cycle import VolumeCurve
from SegmentationUncertaintyLib.core.declarations import Form
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.io.results import names
from SegmentationUncertaintyLib.io.results.summary import read_summary
from SegmentationUncertaintyLib.io.results.tables import FORMULA_STARTS
from SegmentationUncertaintyLib.report import wording
from SegmentationUncertaintySlicer import parts, segments
from SegmentationUncertaintySlicer.examinations import dateOf, describe
from SegmentationUncertaintySlicer.handover import ijkToRas
from SegmentationUncertaintySlicer.record import PART_MARK
from SegmentationUncertaintySlicer.result import SceneResult

COLOR_STEPS = 256
OUTLINE_PIXELS = 2
NAME_LETTERS = 24
"""Of a scan's name in its result's. Segment Editor widens the panel to fit the names of the parts."""


def loadResult(
    folder: Path, inputs: Mapping[str, Any], reference: Any, *, name: str | None = None
) -> SceneResult:
    """Load all of a result or none. `inputs` are the nodes analysed, and `reference` the one it lies on."""
    loader = _Loader(folder, inputs, reference, name)
    try:
        loader.load(inputs)
    except BaseException:
        loader.result.remove()
        raise
    return loader.result


def openFolder(folder: Path) -> SceneResult:
    name = f"{study_named(read_summary(folder).study).label} ({folder.absolute().name})"
    return loadResult(folder, {}, None, name=slicer.mrmlScene.GenerateUniqueName(name))


def loadSegmentation(result: SceneResult, phase: Phase, folder: Path, scan: Any) -> Any:
    """Give a result its segmentation as it was computed, under the same transform as `scan`."""
    node = parts.add(result, "vtkMRMLSegmentationNode", part_label("segmentation", phase))
    _readNode(node, slicer.vtkMRMLSegmentationStorageNode(), folder / names.segmentation_file(phase), scan)
    if overlay := result.node("uncertainty", phase):
        node.SetReferenceImageGeometryParameterFromVolumeNode(overlay)
    for structure in result.summary.structures:
        if segment := node.GetSegmentation().GetSegment(structure.segment_id):
            segment.SetName(structure.label)
    node.SetDisplayVisibility(False)
    node.GetDisplayNode().SetVisibility2DFill(False)
    node.GetDisplayNode().SetSliceIntersectionThickness(OUTLINE_PIXELS)
    result.setSegmentation(phase, node, segments.fingerprint(node))
    return node


def imageOf(result: SceneResult, name: str, phase: Phase) -> Any:
    """Return one of the analysed images, aligned with the result, as only its own copy is sure to be."""
    background = result.node("background", phase)
    if len(result.summary.provenance.images) == 1 or (background and result.node(name) is background):
        return background
    return result.node(f"image.{name}", phase) or result.read(
        lambda folder: _loadImage(result, name, phase, folder, background), names.backdrop_file(name, phase)
    )


def _loadImage(result: SceneResult, name: str, phase: Phase, folder: Path, scan: Any) -> Any:
    volume = parts.add(result, "vtkMRMLScalarVolumeNode", part_label(result.study.input_label(name), phase))
    _readNode(
        volume, slicer.vtkMRMLVolumeArchetypeStorageNode(), folder / names.backdrop_file(name, phase), scan
    )
    _setWindow(volume, 255)
    result.setNode(f"image.{name}", phase, volume)
    return volume


class _Loader:
    def __init__(self, folder: Path, inputs: Mapping[str, Any], reference: Any, name: str | None) -> None:
        self.folder, self.reference, self.summary = folder, reference, read_summary(folder)
        self.study = study_named(self.summary.study)
        visit = dateOf(inputs.values()) or (reference and reference.GetName()[:NAME_LETTERS].strip())
        usual = self.study.label + (f" ({visit})" if visit else "")
        self.result = SceneResult.packed(folder, name or slicer.mrmlScene.GenerateUniqueName(usual))
        self.result.summary = self.summary
        parts.makeFolder(
            self.result, beside=None if reference and reference.GetAttribute(PART_MARK) else reference
        )

    def load(self, inputs: Mapping[str, Any]) -> None:
        inputs = inputs or self._phantom()
        for role, node in inputs.items():
            self.result.setNode(role, None, node)
        if self.reference:
            self.result.setNode("reference", None, self.reference)
            if self.reference.GetParentTransformNode():
                self.result.remember("UnderTransform", True)
        # Saving the scene moves its files, which then no longer tell whose they are.
        self.result.remember("From", describe(self.result.scans()))
        colors = self._colors()
        for phase in self.summary.phases:
            self.result.setNode("uncertainty", phase, self._uncertainty(phase, colors))
            loadSegmentation(self.result, phase, self.folder, self.reference)
            self.result.remember("Grid", ijkToRas(self.result.node("uncertainty", phase)).tolist())
            scan = inputs.get(phase) if phase else self.reference
            self.result.setNode("background", phase, scan or self._backdrop(phase))
        self.result.setNode("table", None, self._measurements())
        if self.summary.curve:
            self.result.setNode("chart", None, self._chart(self.summary.curve))

    def _volume(self, file: str, label: str, phase: Phase = None) -> Any:
        volume = parts.add(self.result, "vtkMRMLScalarVolumeNode", part_label(label, phase))
        _readNode(volume, slicer.vtkMRMLVolumeArchetypeStorageNode(), self.folder / file, self.reference)
        return volume

    def _phantom(self) -> dict[str, Any]:
        scans = {
            role: self._volume(names.phantom_file(role), f"phantom {self.study.input_label(role)}")
            for role in self.study.inputs_of(Form.SCAN)
            if (self.folder / names.phantom_file(role)).is_file()
        }
        self.reference = scans.get(self.summary.provenance.images[0]) or next(
            iter(scans.values()), self.reference
        )
        return scans

    def _backdrop(self, phase: Phase) -> Any:
        """Load the result's own copies of scans that are not volumes of the scene, and return the first."""
        images = self.summary.provenance.images
        volumes = [_loadImage(self.result, name, phase, self.folder, self.reference) for name in images]
        return volumes[0]

    def _colors(self) -> Any:
        colors = parts.add(self.result, "vtkMRMLColorTableNode", "colours")
        colors.SetTypeToUser()
        colors.SetNumberOfColors(COLOR_STEPS)
        stops = np.linspace(0, COLOR_STEPS - 1, len(wording.UNCERTAINTY_COLORS))
        channels = [
            np.interp(range(COLOR_STEPS), stops, channel)
            for channel in np.transpose(wording.UNCERTAINTY_COLORS)
        ]
        for index, color in enumerate(np.transpose(channels).tolist()):
            colors.SetColor(index, str(index), *color, 1.0)
        return colors

    def _uncertainty(self, phase: Phase, colors: Any) -> Any:
        volume = self._volume(names.map_file("uncertainty", phase), "uncertainty", phase)
        _setWindow(volume, 1)
        volume.GetDisplayNode().SetAndObserveColorNodeID(colors.GetID())
        return volume

    def _measurements(self) -> Any:
        rows, measured = wording.rows(self.summary), self.summary.measurements
        isAdjusted = any(measurement.adjusted is not None for measurement in measured)
        return parts.table(
            self.result,
            "measurements",
            {
                "Structure": [
                    f"'{row.structure}" if row.structure.startswith(FORMULA_STARTS) else row.structure
                    for row in rows
                ],
                "Quantity": [row.quantity for row in rows],
                "Value": [measurement.value for measurement in measured],
                **({"Adjusted": [measurement.best for measurement in measured]} if isAdjusted else {}),
                "Lower": [measurement.lower for measurement in measured],
                "Upper": [measurement.upper for measurement in measured],
                "Unit": [measurement.unit for measurement in measured],
                "Bounds": [row.kind for row in rows],
            },
        )

    def _chart(self, curve: VolumeCurve) -> Any:
        bands = [
            parts.Band(structure.label, structure.color, curve.volumes_ml[structure.name])
            for structure in self.summary.structures
            if structure.name in curve.volumes_ml
        ]
        time = "Time (ms)" if curve.times_ms else "Frame"
        chart = parts.chart(
            self.result, "volume curve", time, curve.times_ms or range(len(bands[0].rows)), bands
        )
        settings = self.study.settings.items()
        frames = [f"{terms.label} {getattr(curve, name)}" for name, terms in settings if hasattr(curve, name)]
        chart.SetTitle(". ".join([*frames, f"Dotted: {curve.band}"]))
        chart.SetYAxisTitle("Volume (mL)")
        return chart


def readData(node: Any, storage: Any, path: Path) -> None:
    # The storage node stays outside the scene, so that Slicer knows that the node is yet to be saved.
    storage.SetFileName(str(path))
    if not (path.is_file() and storage.ReadData(node)):
        raise InputError(f"{path} is missing or damaged. Copy the whole result again.")


def _readNode(node: Any, storage: Any, path: Path, scan: Any) -> None:
    readData(node, storage, path)
    node.CreateDefaultDisplayNodes()
    if scan:
        node.SetAndObserveTransformNodeID(scan.GetTransformNodeID())


def _setWindow(volume: Any, white: float) -> None:
    volume.GetDisplayNode().AutoWindowLevelOff()
    volume.GetDisplayNode().SetWindowLevelMinMax(0, white)
