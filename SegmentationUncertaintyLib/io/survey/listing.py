"""The table of an export's series, by which a person tells them apart. It is for the screen alone."""

from collections.abc import Mapping, Sequence

import numpy as np

from SegmentationUncertaintyLib.io.images.frames import grouped
from SegmentationUncertaintyLib.io.images.series import Series, spelt
from SegmentationUncertaintyLib.io.images.stacks import layouts_of, slices_of
from SegmentationUncertaintyLib.io.text_tables import aligned

HEADINGS = ("series", "description", "images", "plane", "TR/TE/TI", "")
PLANES = ("sagittal", "coronal", "axial")
UPRIGHT = np.cos(np.radians(30))
MOST_CHARACTERS = 36
MOST_ROWS = 80


def listing(series: Sequence[Series], remarks: Mapping[Series, str]) -> str:
    """Series that differ in nothing but their number, as where each slice has its own, share a row."""
    cells = {each: (*_cells(each), remarks.get(each, "")) for each in series}
    alike = grouped(sorted(series, key=lambda each: each.number), cells.__getitem__)
    rows = [HEADINGS, *((spelt(group), *cells[group[0]]) for group in alike[:MOST_ROWS])]
    return "\n".join([aligned(rows)] + [f"and {len(alike) - MOST_ROWS} more"] * (len(alike) > MOST_ROWS))


def plane_of(normal: np.ndarray) -> str:
    return PLANES[np.abs(normal).argmax()] if np.abs(normal).max() > UPRIGHT else "oblique"


def _cells(series: Series) -> tuple[str, ...]:
    own, layouts = series.acquisition, layouts_of(series.frames)
    largest = max(layouts, key=len)
    slices, (rows, columns) = len(slices_of(largest)), largest[0].shape
    repeats = f" × {len(largest) // slices}" if len(largest) >= 2 * slices else ""
    planes = {plane_of(layout[0].normal) for layout in layouts if 3 * len(layout) > len(largest)}
    times_ms = own.repetition_ms, own.echo_ms, own.inversion_ms
    times = (f"{ms:.4g}" if ms < 100 else f"{ms:.0f}" for ms in filter(None, times_ms))
    # A header's text must not steer the terminal.
    description = "".join(filter(str.isprintable, own.description or own.protocol))
    return (
        description[:MOST_CHARACTERS],
        f"{columns}×{rows}×{slices}{repeats}",
        planes.pop() if len(planes) == 1 else "several",
        "/".join(times),
    )
