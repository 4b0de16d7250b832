"""The nodes that belong to a record, in its folder of the Data module."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import slicer
import vtk

from SegmentationUncertaintyLib.report.wording import OVERLAY_TITLE
from SegmentationUncertaintySlicer.record import PART_MARK, SceneFolder

LEGEND_FONT_SIZE, LEGEND_LETTERS = 4, 14
LINE_SHADE = 0.8
"""Darkens the contours' colours, to read on a white plot."""


class Band(NamedTuple):
    """A line between two bounds. `rows` hold the value, the lower and the upper bound at each time."""

    label: str
    color: Sequence[float]
    rows: Sequence[Sequence[float]]


def makeFolder(owner: SceneFolder, *, beside: Any = None) -> None:
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    neighbour = beside and hierarchy.GetItemByDataNode(beside)
    parent = hierarchy.GetItemParent(neighbour) if neighbour else hierarchy.GetSceneItemID()
    hierarchy.CreateItem(hierarchy.CreateFolderItem(parent, owner.name), owner.record)


def add(owner: SceneFolder, kind: str, label: str) -> Any:
    node = slicer.mrmlScene.AddNewNodeByClass(kind, f"{owner.name} {label}")
    node.SetAttribute(PART_MARK, "1")
    node.SetHideFromEditors(False)
    moveInto(owner, node)
    return node


def moveInto(owner: SceneFolder, node: Any) -> None:
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    if item := hierarchy.GetItemByDataNode(node):
        hierarchy.SetItemParent(item, owner.folderItem)
    else:
        hierarchy.CreateItem(owner.folderItem, node)


def addLegend(node: Any, height: float = 0.02) -> None:
    legend = slicer.modules.colors.logic().AddDefaultColorLegendDisplayNode(node)
    legend.SetTitleText("\n".join(textwrap.wrap(f"{OVERLAY_TITLE}, %", LEGEND_LETTERS)))
    # The lettering grows until the labels fill the legend's width, so the padding keeps it small.
    legend.SetLabelFormat("%6.0f")
    legend.SetNumberOfLabels(6)
    legend.SetSize(0.06, 0.3)
    legend.SetPosition(0.99, height)
    for text in (legend.GetTitleTextProperty(), legend.GetLabelTextProperty()):
        text.SetFontFamilyToArial()
        text.SetFontSize(LEGEND_FONT_SIZE)
    legend.SetVisibility(False)


def table(owner: SceneFolder, label: str, columns: Mapping[str, Sequence[Any]]) -> Any:
    node = add(owner, "vtkMRMLTableNode", label)
    for title, values in columns.items():
        column = vtk.vtkStringArray() if isinstance(values[0], str) else vtk.vtkDoubleArray()
        column.SetName(title)
        for value in values:
            column.InsertNextValue(value)
        node.AddColumn(column)
    node.SetUseColumnTitleAsColumnHeader(True)
    node.SetLocked(True)
    return node


def chart(owner: SceneFolder, label: str, time: str, times: Sequence[float], bands: Sequence[Band]) -> Any:
    """Slicer's plots cannot fill an area, so the bounds are dotted lines."""
    lines = [
        (band.label + bound, values.tolist(), band.color, bool(bound))
        for band in bands
        for bound, values in zip(("", ", lower", ", upper"), np.transpose(band.rows), strict=True)
    ]
    points = table(owner, f"{label} values", {time: times} | {title: values for title, values, *_ in lines})
    node = add(owner, "vtkMRMLPlotChartNode", label)
    node.SetXAxisTitle(time)
    node.SetLegendFontSize(10)
    node.SetTitleFontSize(12)
    node.SetAxisTitleFontSize(12)
    for title, _, color, isBound in lines:
        series = add(owner, "vtkMRMLPlotSeriesNode", title)
        # The legend shows the name.
        series.SetName(title)
        series.SetPlotType(series.PlotTypeScatter)
        series.SetAndObserveTableNodeID(points.GetID())
        series.SetXColumnName(time)
        series.SetYColumnName(title)
        series.SetColor(*(LINE_SHADE * channel for channel in color))
        series.SetLineStyle(series.LineStyleDot if isBound else series.LineStyleSolid)
        series.SetMarkerStyle(series.MarkerStyleNone if isBound else series.MarkerStyleCircle)
        node.AddAndObservePlotSeriesNodeID(series.GetID())
    return node
