"""The folder of a comparison, with its one-page report."""

from dataclasses import asdict, fields
from pathlib import Path

from SegmentationUncertaintyLib.change import wording
from SegmentationUncertaintyLib.change.summary import Change, Difference
from SegmentationUncertaintyLib.results.folder import Output, staged
from SegmentationUncertaintyLib.results.names import MEASUREMENTS_FILE, REPORT_FILE
from SegmentationUncertaintyLib.results.report import render
from SegmentationUncertaintyLib.results.summary import SUMMARY_FILE
from SegmentationUncertaintyLib.results.tables import write_table


def write_change(change: Change, out: Path, *, overwrite: bool = False) -> None:
    from SegmentationUncertaintyLib.change.plots import plotted_series, volumetry_figure
    from SegmentationUncertaintyLib.results.plots import svg_url

    page = render(
        "change.html",
        change=change,
        words=wording,
        plotted=plotted_series(change),
        plot_url=svg_url(volumetry_figure(change)),
    )
    with staged(out, Output.COMPARISON, overwrite=overwrite) as folder:
        columns = [field.name for field in fields(Difference)]
        write_table(folder / MEASUREMENTS_FILE, map(asdict, change.measurements), columns)
        (folder / REPORT_FILE).write_text(page, encoding="utf-8")
        (folder / SUMMARY_FILE).write_text(change.to_json(), encoding="utf-8")
