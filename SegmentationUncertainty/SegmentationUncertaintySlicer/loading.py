"""From a result folder to native nodes, in one folder of the scene. Only what is shown is loaded."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk

from SegmentationUncertaintyLib.catalogue import BRAIN, Phase
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.results import names, wording
from SegmentationUncertaintyLib.results.summary import VolumeCurve, read_summary
from SegmentationUncertaintyLib.results.tables import FORMULA_STARTS
from SegmentationUncertaintySlicer.result import PART_MARK, SceneResult

COLOR_STEPS = 256
OUTLINE_PIXELS = 2
LEGEND_FONT_SIZE = 4
LINE_SHADE = 0.8
"""Darkens the contours' colours, to read on a white plot."""


def loadResult(folder: Path, inputs: Mapping[str, Any], reference: Any) -> SceneResult:
    """Load all of a result or none. `inputs` are the nodes analysed, and `reference` the one it lies on."""
    loader = _Loader(folder, reference)
    try:
        loader.load(inputs)
    except BaseException:
        loader.result.remove()
        raise
    return loader.result


class _Loader:
    def __init__(self, folder: Path, reference: Any) -> None:
        self.folder, self.reference, self.summary = folder, reference, read_summary(folder)
        study = wording.STUDY_LABELS[self.summary.study]
        self.name = slicer.mrmlScene.GenerateUniqueName(
            f"{study} ({reference.GetName()})" if reference else study
        )
        self.result = SceneResult.packed(folder, self.name)
        self.result.summary = self.summary
        self.hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
        beside = reference and self.hierarchy.GetItemByDataNode(reference)
        isPart = reference and reference.GetAttribute(PART_MARK)
        parent = self.hierarchy.GetItemParent(beside) if beside and not isPart else None
        self.item = self.hierarchy.CreateFolderItem(parent or self.hierarchy.GetSceneItemID(), self.name)
        self.hierarchy.CreateItem(self.item, self.result.record)

    def load(self, inputs: Mapping[str, Any]) -> None:
        inputs = inputs or self._phantom()
        for role, node in inputs.items():
            self.result.setNode(role, None, node)
        if self.reference:
            self.result.setNode("reference", None, self.reference)
            if self.reference.GetParentTransformNode():
                self.result.remember("UnderTransform", True)
        colors = self._colors()
        for phase in self.summary.phases:
            overlay = self._overlay(phase, colors)
            self.result.setNode("uncertainty", phase, overlay)
            self.result.setNode("segmentation", phase, self._segmentation(phase, overlay))
            scan = inputs.get(phase) if phase else self.reference
            self.result.setNode("background", phase, scan or self._backdrops(phase)[0])
        self.result.setNode("table", None, self._measurements())
        if self.summary.curve:
            self.result.setNode("chart", None, self._chart(self.summary.curve))

    def _add(self, kind: str, label: str, phase: Phase = None) -> Any:
        node = slicer.mrmlScene.AddNewNodeByClass(kind, f"{self.name} {wording.part_label(label, phase)}")
        node.SetAttribute(PART_MARK, "1")
        node.SetHideFromEditors(False)
        self.hierarchy.CreateItem(self.item, node)
        return node

    def _read(self, node: Any, storage: Any, file: str) -> None:
        # The storage node stays outside the scene, so that Slicer knows that the node is yet to be saved.
        storage.SetFileName(str(self.folder / file))
        if not ((self.folder / file).is_file() and storage.ReadData(node)):
            raise InputError(f"{self.folder / file} is missing or damaged. Copy the whole result again.")
        node.CreateDefaultDisplayNodes()
        if self.reference:
            node.SetAndObserveTransformNodeID(self.reference.GetTransformNodeID())

    def _volume(self, file: str, label: str, phase: Phase = None) -> Any:
        volume = self._add("vtkMRMLScalarVolumeNode", label, phase)
        self._read(volume, slicer.vtkMRMLVolumeArchetypeStorageNode(), file)
        return volume

    def _phantom(self) -> dict[str, Any]:
        scans = {
            role: self._volume(names.phantom_file(role), f"phantom {wording.INPUT_LABELS[role]}")
            for role in BRAIN.inputs
            if (self.folder / names.phantom_file(role)).is_file()
        }
        self.reference = scans.get("flair", self.reference)
        return scans

    def _backdrops(self, phase: Phase) -> list[Any]:
        """Load the result's own copies of scans that are not volumes of the scene."""
        volumes = []
        for name in self.summary.provenance["images"]:
            volume = self._volume(
                names.backdrop_file(name, phase), wording.INPUT_LABELS.get(name, name), phase
            )
            _setWindow(volume, 255)
            volumes.append(volume)
        return volumes

    def _colors(self) -> Any:
        colors = self._add("vtkMRMLColorTableNode", "colours")
        colors.SetTypeToUser()
        colors.SetNumberOfColors(COLOR_STEPS)
        stops = np.linspace(0, COLOR_STEPS - 1, len(wording.UNCERTAINTY_COLORS))
        channels = [
            np.interp(range(COLOR_STEPS), stops, one) for one in np.transpose(wording.UNCERTAINTY_COLORS)
        ]
        for index, color in enumerate(np.transpose(channels).tolist()):
            colors.SetColor(index, str(index), *color, 1.0)
        return colors

    def _overlay(self, phase: Phase, colors: Any) -> Any:
        volume = self._volume(names.map_file("uncertainty", phase), "uncertainty", phase)
        _setWindow(volume, 1)
        display = volume.GetDisplayNode()
        display.SetAndObserveColorNodeID(colors.GetID())
        # Smoothing would mix in the neighbouring slices, which in a heart are a centimetre away.
        display.InterpolateOff()
        display.SetThreshold(wording.UNCERTAINTY_SHOWN_FROM, 1)
        display.ApplyThresholdOn()
        legend = slicer.modules.colors.logic().AddDefaultColorLegendDisplayNode(volume)
        legend.SetTitleText("Uncertainty (bits)")
        legend.SetLabelFormat("%.1f")
        legend.SetNumberOfLabels(6)
        legend.SetSize(0.06, 0.3)
        legend.SetPosition(0.99, 0.02)
        for text in (legend.GetTitleTextProperty(), legend.GetLabelTextProperty()):
            text.SetFontFamilyToArial()
            text.SetFontSize(LEGEND_FONT_SIZE)
        legend.SetVisibility(False)
        return volume

    def _segmentation(self, phase: Phase, overlay: Any) -> Any:
        node = self._add("vtkMRMLSegmentationNode", "segmentation", phase)
        self._read(node, slicer.vtkMRMLSegmentationStorageNode(), names.segmentation_file(phase))
        node.SetReferenceImageGeometryParameterFromVolumeNode(overlay)
        for structure in self.summary.structures:
            if segment := node.GetSegmentation().GetSegment(structure.segment_id):
                segment.SetName(structure.label)
        node.SetDisplayVisibility(False)
        node.GetDisplayNode().SetVisibility2DFill(False)
        node.GetDisplayNode().SetSliceIntersectionThickness(OUTLINE_PIXELS)
        return node

    def _table(self, label: str, columns: Mapping[str, Sequence[Any]]) -> Any:
        table = self._add("vtkMRMLTableNode", label)
        for title, values in columns.items():
            column = vtk.vtkStringArray() if isinstance(values[0], str) else vtk.vtkDoubleArray()
            column.SetName(title)
            for value in values:
                column.InsertNextValue(value)
            table.AddColumn(column)
        table.SetUseColumnTitleAsColumnHeader(True)
        table.SetLocked(True)
        return table

    def _measurements(self) -> Any:
        rows, measured = wording.rows(self.summary), self.summary.measurements
        return self._table(
            "measurements",
            {
                "Structure": [
                    f"'{row.structure}" if row.structure.startswith(FORMULA_STARTS) else row.structure
                    for row in rows
                ],
                "Quantity": [row.quantity for row in rows],
                "Value": [one.value for one in measured],
                "Lower": [one.lower for one in measured],
                "Upper": [one.upper for one in measured],
                "Unit": [one.unit for one in measured],
                "Bounds": [row.kind for row in rows],
            },
        )

    def _chart(self, curve: VolumeCurve) -> Any:
        time = "Time (ms)" if curve.times_ms else "Frame"
        columns: dict[str, Sequence[float]] = {}
        styles = []
        for structure in self.summary.structures:
            for part, values in zip(
                ("", ", lower", ", upper"), np.transpose(curve.volumes_ml[structure.name]), strict=True
            ):
                columns[structure.label + part] = values.tolist()
                styles.append((structure.color, bool(part)))
        table = self._table("volumes per frame", {time: curve.times_ms or range(len(values)), **columns})
        chart = self._add("vtkMRMLPlotChartNode", "volume curve")
        chart.SetTitle(f"ED: frame {curve.ed_frame}. ES: frame {curve.es_frame}. Dotted: sample range")
        chart.SetXAxisTitle(time)
        chart.SetYAxisTitle("Volume (mL)")
        chart.SetLegendFontSize(10)
        for title, (color, isBound) in zip(columns, styles, strict=True):
            series = self._add("vtkMRMLPlotSeriesNode", title)
            # The legend shows the name.
            series.SetName(title)
            series.SetPlotType(series.PlotTypeScatter)
            series.SetAndObserveTableNodeID(table.GetID())
            series.SetXColumnName(time)
            series.SetYColumnName(title)
            series.SetColor(*(LINE_SHADE * channel for channel in color))
            series.SetLineStyle(series.LineStyleDot if isBound else series.LineStyleSolid)
            series.SetMarkerStyle(series.MarkerStyleNone if isBound else series.MarkerStyleCircle)
            chart.AddAndObservePlotSeriesNodeID(series.GetID())
        return chart


def _setWindow(volume: Any, white: float) -> None:
    volume.GetDisplayNode().AutoWindowLevelOff()
    volume.GetDisplayNode().SetWindowLevelMinMax(0, white)
