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
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.images.nrrd_files import write_block, write_image
from SegmentationUncertaintyLib.io.results.folder import Output, staged
from SegmentationUncertaintyLib.io.results.names import LESIONS_FILE, MEASUREMENTS_FILE, REPORT_FILE
from SegmentationUncertaintyLib.io.results.summary import SUMMARY_FILE
from SegmentationUncertaintyLib.io.results.tables import write_table
from SegmentationUncertaintyLib.report.change import wording
from SegmentationUncertaintyLib.report.change.pictures import (
    change_map,
    change_palette,
    most_telling,
    side_by_side,
)
from SegmentationUncertaintyLib.report.change.plots import key_series, plotted_series, series_plot
from SegmentationUncertaintyLib.report.change.scenes import lesion_place, visit_scenes
from SegmentationUncertaintyLib.report.pictures import structures_box
from SegmentationUncertaintyLib.report.places import fullest_place
from SegmentationUncertaintyLib.report.viewer import page_with_viewer

# Of a structure that only a scan before the baseline has.
UNSEEN_COLOR: tuple[float, ...] = (0.5, 0.5, 0.5)


def write_change(
    change: Change, pairs: Sequence[Pairing], tracks: Sequence[Track], out: Path, *, overwrite: bool = False
) -> None:
    """`pairs` begin with the baseline's."""
    grid = next(iter(pairs[0].latest.prediction.grids.values()))
    mapped = [
        track
        for track in tracks
        if change.headline == track.lesion.structure or track.lesion.status == Status.NEW
    ]
    difference = change_map(mapped if change.headline and mapped else tracks, grid) if tracks else None
    page = _page(change, pairs, tracks, difference and Image(difference[0], grid.cropped(difference[1])))
    with staged(out, Output.COMPARISON, overwrite=overwrite) as folder:
        columns = [field.name for field in fields(Difference)]
        write_table(folder / MEASUREMENTS_FILE, map(asdict, change.measurements), columns)
        if difference:
            write_table(folder / LESIONS_FILE, (lesion.cells for lesion in change.lesions))
            write_block(*difference, grid, folder / CHANGE_MAP_FILE)
            _write_aligned(change, pairs[0], folder)
        (folder / REPORT_FILE).write_text(page, encoding="utf-8")
        (folder / SUMMARY_FILE).write_text(change.to_json(), encoding="utf-8")


def _page(change: Change, pairs: Sequence[Pairing], tracks: Sequence[Track], difference: Image | None) -> str:
    latest = pairs[0].latest.prediction
    visits = [*(pair.earlier for pair in pairs), pairs[0].latest]
    structures = {known.name: known for visit in visits for known in visit.summary.structures}
    colors = dict.fromkeys(change.labels, UNSEEN_COLOR) | {
        name: own.color for name, own in structures.items()
    }
    places = {track.lesion.id: lesion_place(track) for track in tracks}
    ranked = most_telling(tracks, change.headline)
    fullest = fullest_place(latest, next(iter(latest.phases)))
    return page_with_viewer(
        "change.html",
        latest,
        visit_scenes(change, pairs, tracks, difference),
        structures_box(latest, list(places.values())),
        change_palette(),
        change=change,
        words=wording,
        structures=structures.values(),
        places=places,
        places_at={(own.structure, tuple(own.position_lps_mm)): places[own.id] for own in change.lesions},
        ranked=[track.lesion for track in ranked],
        opening=places[ranked[0].lesion.id] if ranked else replace(fullest, scan=change.baseline),
        key_series=key_series(change),
        views=side_by_side(ranked),
        plots=[(series, series_plot(change, series, colors)) for series in plotted_series(change)],
    )


def _write_aligned(change: Change, baseline: Pairing, folder: Path) -> None:
    if baseline.alignment and (name := baseline.image_showing(change.headline)):
        earlier, latest = (
            visit.prediction.backdrops[None][name] for visit in (baseline.earlier, baseline.latest)
        )
        laid = replace(earlier, grid=baseline.alignment.rigid.later_grid(earlier.grid))
        for image, file in zip((laid, latest), ALIGNED_FILES, strict=True):
            write_image(image, folder / file)
