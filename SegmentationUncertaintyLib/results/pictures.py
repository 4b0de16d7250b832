"""Pictures of the most telling slices."""

import base64
import io
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import PIL.Image
from scipy import ndimage

from SegmentationUncertaintyLib.catalogue import Phase
from SegmentationUncertaintyLib.images.boxes import bounding_box, nested_box
from SegmentationUncertaintyLib.images.grid import Grid
from SegmentationUncertaintyLib.images.image import Image
from SegmentationUncertaintyLib.results.prediction import Prediction
from SegmentationUncertaintyLib.results.wording import UNCERTAINTY_COLORS, UNCERTAINTY_SHOWN_FROM, phase_label

COLUMNS = 4
SIDE_PX = 360
MARGIN_MM = 22.0
OVERLAY_OPACITY = 0.8


@dataclass(frozen=True)
class View:
    """One slice twice, as data URLs. `sides` are the letters for its left, right, top and bottom."""

    caption: str
    contours: str
    uncertainty: str
    sides: str


def telling_views(sampled: Prediction, uncertainty: Mapping[Phase, Image]) -> list[View]:
    """Show, per phase, the slice with the most structure and then the most doubtful ones."""
    views = []
    for phase, doubt in uncertainty.items():
        samples, axis = sampled.phases[phase], sampled.slice_axis
        backdrops = list(sampled.backdrops[phase].items())
        for column, index in enumerate(_telling_slices(sampled, phase, doubt, COLUMNS // len(uncertainty))):
            name, backdrop = backdrops[column % len(backdrops)]
            plane = _plane(samples.grid, axis, index, doubt)
            grey = np.repeat(backdrop.resampled(plane).voxels[0, ..., None] / 255, 3, axis=2)
            words = phase_label(phase).capitalize() if phase else sampled.study.input_label(name)
            views.append(
                View(
                    f"{words}, slice {index + 1}",
                    data_url(_outlined(grey, sampled, phase, plane)),
                    data_url(_overlaid(grey, doubt.resampled(plane).voxels[0])),
                    "" if phase else _side_letters(plane),
                )
            )
    return views


def _telling_slices(sampled: Prediction, phase: Phase, doubt: Image, count: int) -> list[int]:
    samples, axis = sampled.phases[phase], sampled.slice_axis
    in_plane = tuple({0, 1, 2} - {axis})
    sizes, doubts = np.zeros((2, samples.grid.shape[axis]))
    for one in samples.structures.values():
        sizes[one.box[axis]] += one.estimate.sum(axis=in_plane)
    doubts[samples.grid.box_covering(doubt.grid)[axis]] = (doubt.voxels**2).sum(axis=in_plane)
    chosen = [int(sizes.argmax()) if sizes.any() else len(sizes) // 2]
    apart = max(np.count_nonzero(doubts > 0.05 * doubts.max()) // (count + 2), 1)
    for index in np.argsort(-doubts)[: np.count_nonzero(doubts)].tolist():
        if len(chosen) < count and min(abs(index - other) for other in chosen) >= apart:
            chosen.append(index)
    return chosen


def _plane(grid: Grid, axis: int, index: int, doubt: Image) -> Grid:
    """Return a square picture's grid in one slice, around the structures, as radiologists turn it."""
    shown = doubt.voxels > UNCERTAINTY_SHOWN_FROM / 2
    around = (
        grid.cropped(nested_box(grid.box_covering(doubt.grid), bounding_box(shown))) if shown.any() else grid
    )
    centre = grid.to_index(around.corners_lps_mm().mean(axis=0))
    centre[axis] = index
    pixel_mm = (np.delete(around.extent_mm, axis).max() + 2 * MARGIN_MM) / SIDE_PX

    directions = (grid.index_to_lps[:3, :3] / grid.spacing_mm).T
    # Rightwards is the patient's left or back; downwards is the back or the feet.
    right, down = sorted(np.delete(directions, axis, axis=0), key=lambda one: -np.abs(one) @ [2, 1, 0])
    right, down = (one * np.sign((one * [1, 1, -1])[np.abs(one).argmax()]) for one in (right, down))
    affine = np.eye(4)
    affine[:3, :3] = np.transpose([directions[axis], down, right]) * pixel_mm
    affine[:3, 3] = grid.to_lps_mm(centre) - (down + right) * pixel_mm * (SIDE_PX - 1) / 2
    return Grid((1, SIDE_PX, SIDE_PX), affine)


def _side_letters(plane: Grid) -> str:
    letters = ""
    for direction in plane.index_to_lps[:3, [2, 1]].T:
        axis = np.abs(direction).argmax()
        letters += ("RL", "AP", "IS")[axis][:: int(np.sign(direction[axis]))]
    return letters


def _outlined(grey: np.ndarray, sampled: Prediction, phase: Phase, plane: Grid) -> np.ndarray:
    samples, picture = sampled.phases[phase], grey.copy()
    for structure in sampled.structures:
        one = samples.structures[structure.name]
        grid = samples.grid.cropped(one.box)
        crossed = grid.box_covering(plane)
        if one.estimate[crossed].any():
            mask = (
                Image(one.estimate[crossed].astype(np.float32), grid.cropped(crossed))
                .resampled(plane)
                .voxels[0]
                > 0.5
            )
            picture[mask & ~ndimage.binary_erosion(mask, iterations=2)] = structure.color
    return picture


def _overlaid(grey: np.ndarray, bits: np.ndarray) -> np.ndarray:
    stops = np.linspace(0, 1, len(UNCERTAINTY_COLORS))
    colors = np.stack(
        [np.interp(bits, stops, channel) for channel in np.transpose(UNCERTAINTY_COLORS)], axis=-1
    )
    opacity = OVERLAY_OPACITY * (bits >= UNCERTAINTY_SHOWN_FROM)[..., None]
    return grey * (1 - opacity) + colors * opacity


def data_url(picture: np.ndarray) -> str:
    stream = io.BytesIO()
    PIL.Image.fromarray(np.rint(picture * 255).astype(np.uint8)).save(
        stream, "JPEG", quality=90, subsampling=0
    )
    return "data:image/jpeg;base64," + base64.b64encode(stream.getvalue()).decode()
