"""Charts in Slicer's plot views."""

from collections.abc import Sequence
from typing import Any

import slicer

from SegmentationUncertaintySlicer.record import PART_MARK

HEADROOM = 1.1
LEGEND_LINE = 0.09
"""The share of a plot's height that is kept free for each line of the legend, which lies at the top."""


def show(chart: Any) -> None:
    """Change to a layout with a plot view."""
    slicer.modules.plots.logic().ShowChartInLayout(_tidied(chart))


def fillEmptyViews(chart: Any) -> None:
    for view in slicer.util.getNodesByClass("vtkMRMLPlotViewNode") if chart else ():
        if not view.GetPlotChartNodeID():
            view.SetPlotChartNodeID(_tidied(chart).GetID())


def tidyAll() -> None:
    """Call this once a scene is loaded."""
    for view in slicer.util.getNodesByClass("vtkMRMLPlotViewNode"):
        if (chart := view.GetPlotChartNode()) and chart.GetAttribute(PART_MARK):
            view.SetPlotChartNodeID(None)
            view.SetPlotChartNodeID(_tidied(chart).GetID())


def withdraw(charts: Sequence[Any]) -> None:
    for view in slicer.util.getNodesByClass("vtkMRMLPlotViewNode"):
        if view.GetPlotChartNodeID() and view.GetPlotChartNode() in charts:
            view.SetPlotChartNodeID(None)


def _tidied(chart: Any) -> Any:
    """Keep the bounds out of the legend, and the legend off the lines. Loading a scene names them again."""
    lines = [*filter(None, map(chart.GetNthPlotSeriesNode, range(chart.GetNumberOfPlotSeriesNodes())))]
    for line in lines:
        if line.GetLineStyle() == line.LineStyleDot:
            line.HideFromEditorsOn()
            line.SetName("")
    columns = ((line.GetTableNode(), line.GetYColumnName()) for line in lines if line.GetTableNode())
    highest = max((slicer.util.arrayFromTableColumn(*column).max() for column in columns), default=0)
    chart.SetYAxisRangeAuto(False)
    chart.SetYAxisRange(
        0, highest * (HEADROOM + LEGEND_LINE * sum(bool(line.GetName()) for line in lines)) or 1
    )
    return chart
