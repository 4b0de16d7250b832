"""A page with a viewer, whose scenes are packed as layers, and thinned if they do not fit.

A layer is a volume whose axes run along those of the samples' grid, with the slice axis first. Its `start`
and `step` are in indices of that grid. A layer of several frames has them one after the other.
"""

import base64
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from isal import isal_zlib
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from SegmentationUncertaintyLib.core.boxes import cut
from SegmentationUncertaintyLib.core.grid import Box, Grid, box_shape
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.io.results.sheets import jpeg_url, sheet_layout, to_sheet
from SegmentationUncertaintyLib.report import printing
from SegmentationUncertaintyLib.report.overlay import BAND_MM
from SegmentationUncertaintyLib.report.pages import page_script, template
from SegmentationUncertaintyLib.report.planes import plane_across
from SegmentationUncertaintyLib.report.scenes import Scene, Volume

SCRIPTS = ("folding.js", "from_cohort.js", "sheet.js", "layers.js", "drawing.js", "viewer.js", "controls.js")
# With room to spare below 5 MB, which mail takes.
MOST_BYTES = 4_850_000
# No text of a user's can hold this, since all of it is escaped.
_DATA_SLOT = "<!-- layers -->"
# Both are tried before any voxel is left out.
QUALITIES, SAMPLE_COUNTS = (80, 55), (24, 8)
CONTOURS_SHARE = 0.45
# What a browser decodes without a wait.
MOST_VOXELS = 30_000_000
# The bits of a structure's voxel.
IN_ESTIMATE, CERTAIN, VARYING = 1, 2, 4
COARSENING = 1.25

Layer = dict[str, Any]


def page_with_viewer(
    name: str,
    prediction: Prediction,
    scenes: Sequence[Scene],
    around: Box,
    palette: np.ndarray,
    **values: Any,
) -> str:
    """Render a template with `values`, and give the scenes the room that it leaves.

    They are laid on the grid of `prediction`, of which `around` is the block to zoom in on.
    """
    page = template(name).render(
        script=page_script(*SCRIPTS), data_slot=Markup(_DATA_SLOT), printing=printing, **values
    )
    room_bytes = MOST_BYTES - len(page.encode())
    order = [prediction.slice_axis, *sorted({0, 1, 2} - {prediction.slice_axis})]
    first = next(iter(prediction.phases.values()))
    frame = first.grid.reordered(order, [])
    images, contours = (
        [
            replace(laid, facts={**laid.facts, "scene": number})
            for number, scene in enumerate(scenes)
            for volume in getattr(scene, kind)
            if (laid := _along(volume, frame))
        ]
        for kind in ("images", "drawn")
    )
    drawn, drawn_bytes, drawn_mm = _fitted(contours, frame, _contour_layer, CONTOURS_SHARE * room_bytes)
    grey, _, grey_mm = _fitted(images, frame, _image_layer, room_bytes - drawn_bytes)
    is_flat = None not in prediction.phases or frame.shape[0] == 1
    planes = [plane_across(frame, axis) for axis in range(1 if is_flat else 3)]
    data = {
        "order": order,
        "shape": frame.shape,
        "spacing": frame.spacing_mm.tolist(),
        "around": [[around[axis].start - 0.5, around[axis].stop - 0.5] for axis in order],
        "planes": [asdict(plane if prediction.has_sides else replace(plane, sides="")) for plane in planes],
        "scenes": [vars(replace(scene, images=[], drawn=[])) for scene in scenes],
        "images": grey,
        "parts": [layer for layer in drawn if "structure" in layer],
        "overlays": [layer for layer in drawn if "structure" not in layer],
        "palette": palette.tolist(),
        "band_mm": BAND_MM,
        "samples": first.count,
        "thinned_mm": round(max(drawn_mm, grey_mm), 1),
    }
    return page.replace(_DATA_SLOT, htmlsafe_json_dumps(data, dumps=_compact_json))


def _compact_json(value: Any, **options: Any) -> str:
    return json.dumps(value, separators=(",", ":"), **options)


def _fitted(
    volumes: Sequence[Volume], frame: Grid, encode: Callable[[Volume, Grid, float, int], Layer], room: float
) -> tuple[list[Layer], int, float]:
    """Return the layers, their size in bytes, and the spacing that they were thinned to, or 0."""
    finest_mm = min(volume.grid.spacing_mm.min() for volume in volumes)
    largest_mm = max(volume.grid.extent_mm.max() for volume in volumes)
    least_mm, most_voxels, size = 0.0, float(MOST_VOXELS), 0
    while True:
        count = sum(cut(volume.voxels, volume.kept(least_mm)).size for volume in volumes)
        if count <= most_voxels or least_mm > largest_mm:
            for thrift in (0, 1)[bool(size) :]:
                layers = [encode(volume, frame, least_mm, thrift) for volume in volumes]
                if (size := len(_compact_json(layers))) <= room or least_mm > largest_mm:
                    reached_mm = (volume.strides(least_mm) * volume.grid.spacing_mm for volume in volumes)
                    return layers, size, max(mm.min() for mm in reached_mm) if least_mm else 0.0
            most_voxels = count * room / size
        least_mm = max(least_mm, finest_mm) * COARSENING


def _along(volume: Volume, frame: Grid) -> Volume | None:
    """Resample a volume whose axes do not run along those of `frame`. Nothing is left of one beyond it."""
    grid = volume.grid
    cosines = np.abs(_steps(grid, frame)) * frame.spacing_mm[:, None] / grid.spacing_mm
    if volume.part or volume.voxels.ndim > 3 or np.sort(cosines)[:, 1].max() < 1e-3:
        return volume
    if 0 in box_shape(box := frame.box_covering(grid)):
        return None
    covering = frame.cropped(box)
    shape = np.ceil(covering.extent_mm / np.maximum(frame.spacing_mm, grid.spacing_mm.min()) - 1e-3)
    image = Image(volume.voxels, grid).resampled(covering.resized(tuple(shape.astype(int).tolist())))
    return replace(volume, voxels=image.voxels, grid=image.grid)


def _steps(grid: Grid, frame: Grid) -> np.ndarray:
    return np.linalg.solve(frame.index_to_lps[:3, :3], grid.index_to_lps[:3, :3])


def _laid(voxels: np.ndarray, volume: Volume, frame: Grid, least_mm: float) -> tuple[np.ndarray, Layer]:
    """Turn the kept `voxels` of `volume` into a layer's order, and say where they lie."""
    steps = _steps(volume.grid, frame) * volume.strides(least_mm)
    order = np.abs(steps).argmax(axis=1)
    step = steps[range(3), order]
    voxels = voxels.reshape(-1, *voxels.shape[-3:]).transpose(0, *order + 1)
    start = frame.to_index(volume.grid.to_lps_mm([side.start for side in volume.kept(least_mm)]))
    start += np.minimum(step, 0) * np.subtract(voxels.shape[1:], 1)
    place = {"shape": voxels.shape[1:], "start": start.round(4).tolist(), "step": abs(step).round(6).tolist()}
    return np.flip(voxels, tuple(np.flatnonzero(step < 0) + 1)), {**volume.facts, **place}


def _image_layer(volume: Volume, frame: Grid, least_mm: float, thrift: int) -> Layer:
    voxels, layer = _laid(cut(volume.voxels, volume.kept(least_mm)), volume, frame, least_mm)
    slices = voxels.reshape(-1, *voxels.shape[2:])
    return layer | {
        "tiles": sheet_layout(slices.shape),
        "sheet": jpeg_url(to_sheet(slices, QUALITIES[thrift])),
    }


def _contour_layer(volume: Volume, frame: Grid, least_mm: float, thrift: int) -> Layer:
    kept, part = volume.kept(least_mm), volume.part
    voxels = cut(volume.voxels, kept)
    if volume.levels:
        voxels = volume.levels(voxels)
    elif part:
        varying = part.varying_mask()[kept]
        voxels = voxels * np.uint8(IN_ESTIMATE) | part.certain[kept] * np.uint8(CERTAIN)
        voxels |= varying * np.uint8(VARYING)
    voxels, layer = _laid(voxels, volume, frame, least_mm)
    if part:
        # The column of the draws that each varying voxel has, in the layer's order.
        columns = np.zeros(varying.shape, np.int32)
        places = zip(np.nonzero(varying), kept, strict=True)
        flat = np.ravel_multi_index([side.start + side.step * at for at, side in places], part.certain.shape)
        columns[varying] = np.searchsorted(part.varying, flat)
        columns = _laid(columns, volume, frame, least_mm)[0][voxels >= VARYING]
        # Evenly spaced, since an ensemble's samples may come member by member.
        rows = np.linspace(0, len(part.draws) - 1, min(len(part.draws), SAMPLE_COUNTS[thrift])).astype(int)
        draws = np.packbits([part.draws[row].take(columns) for row in rows], axis=1)
        layer |= {"samples": (rows + 1).tolist(), "draws": _deflated(draws)}
    return layer | {"voxels": _deflated(voxels)}


def _deflated(voxels: np.ndarray) -> str:
    return base64.b64encode(isal_zlib.compress(voxels.tobytes(), 2)).decode()
