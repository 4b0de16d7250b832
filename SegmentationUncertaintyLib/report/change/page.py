"""The folder of a comparison, with its report."""

from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path

from SegmentationUncertaintyLib.assess.change.summary import (
    ALIGNED_FILES,
    CHANGE_MAP_FILE,
    Change,
    Difference,
    Status,
)
from SegmentationUncertaintyLib.assess.change.tracking import Track
from SegmentationUncertaintyLib.assess.change.visits import Pairing
from SegmentationUncertaintyLib.io.images.nrrd_files import write_block, write_image
from SegmentationUncertaintyLib.io.results.folder import Output, staged
from SegmentationUncertaintyLib.io.results.names import LESIONS_FILE, MEASUREMENTS_FILE, REPORT_FILE
from SegmentationUncertaintyLib.io.results.summary import SUMMARY_FILE
from SegmentationUncertaintyLib.io.results.tables import write_table
from SegmentationUncertaintyLib.report.change import wording
from SegmentationUncertaintyLib.report.change.pictures import change_map, side_by_side
from SegmentationUncertaintyLib.report.pages import render
from SegmentationUncertaintyLib.report.wording import shown_color


def write_change(
    change: Change, baseline: Pairing, tracks: Sequence[Track], out: Path, *, overwrite: bool = False
) -> None:
    from SegmentationUncertaintyLib.report.change.plots import plotted_series, volumetry_figure
    from SegmentationUncertaintyLib.report.plots import svg_url

    colors = {part.name: shown_color(part.color) for part in baseline.latest.summary.structures}
    page = render(
        "change.html",
        change=change,
        words=wording,
        views=side_by_side(tracks),
        plotted=plotted_series(change),
        plot_url=svg_url(volumetry_figure(change, colors)),
    )
    with staged(out, Output.COMPARISON, overwrite=overwrite) as folder:
        columns = [field.name for field in fields(Difference)]
        write_table(folder / MEASUREMENTS_FILE, map(asdict, change.measurements), columns)
        if tracks:
            _write_lesions(change, baseline, tracks, folder)
        (folder / REPORT_FILE).write_text(page, encoding="utf-8")
        (folder / SUMMARY_FILE).write_text(change.to_json(), encoding="utf-8")


def _write_lesions(change: Change, baseline: Pairing, tracks: Sequence[Track], folder: Path) -> None:
    rows = [lesion.cells for lesion in change.lesions]
    write_table(folder / LESIONS_FILE, rows, list(rows[0]))
    grid = baseline.latest.prediction.phases[None].grid
    mapped = [
        track
        for track in tracks
        if change.headline == track.lesion.structure or track.lesion.status == Status.NEW
    ]
    write_block(
        *change_map(mapped if change.headline and mapped else tracks, grid), grid, folder / CHANGE_MAP_FILE
    )
    if baseline.alignment and (name := baseline.image_showing(change.headline)):
        earlier, latest = (
            visit.prediction.backdrops[None][name] for visit in (baseline.earlier, baseline.latest)
        )
        laid = replace(earlier, grid=baseline.alignment.rigid.later_grid(earlier.grid))
        for image, file in zip((laid, latest), ALIGNED_FILES, strict=True):
            write_image(image, folder / file)
