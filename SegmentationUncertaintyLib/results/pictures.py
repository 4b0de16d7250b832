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
from SegmentationUncertaintyLib.images.grid import Box, Grid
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
        masks = {name: (part.estimate, part.box) for name, part in samples.structures.items()}
        backdrops = list(sampled.backdrops[phase].items())
        for column, index in enumerate(_telling_slices(sampled, phase, doubt, COLUMNS // len(uncertainty))):
            name, backdrop = backdrops[column % len(backdrops)]
            plane = _plane(samples.grid, axis, index, doubt)
            grey = _grey(backdrop, plane)
            words = phase_label(phase).capitalize() if phase else sampled.study.input_label(name)
            views.append(
                View(
                    f"{words}, slice {index + 1}",
                    data_url(_outlined(grey, sampled, samples.grid, plane, masks)),
                    data_url(_overlaid(grey, doubt.resampled(plane).voxels[0])),
                    "" if phase else _side_letters(plane),
                )
            )
    return views


def answer_pictures(sampled: Prediction, uncertainty: Mapping[Phase, Image]) -> dict[str, dict[bool, str]]:
    """Show each question's slice with the contours of either answer, as data URLs by question and answer."""
    pictures: dict[str, dict[bool, str]] = {}
    for fork in sampled.study.questions(sampled):
        question, samples = fork.question, sampled.phases[fork.question.phase]
        plane = _plane(samples.grid, sampled.slice_axis, question.slice - 1, uncertainty[question.phase])
        grey = _grey(next(iter(sampled.backdrops[question.phase].values())), plane)
        pictures[question.id] = {
            choice: data_url(
                _outlined(
                    grey,
                    sampled,
                    samples.grid,
                    plane,
                    {name: (mask, answer.box) for name, mask in answer.masks.items()},
                )
            )
            for choice, answer in fork.answers.items()
        }
    return pictures


def _grey(backdrop: Image, plane: Grid) -> np.ndarray:
    return np.repeat(backdrop.resampled(plane).voxels[0, ..., None] / 255, 3, axis=2)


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


def _outlined(
    grey: np.ndarray,
    sampled: Prediction,
    whole: Grid,
    plane: Grid,
    masks: Mapping[str, tuple[np.ndarray, Box]],
) -> np.ndarray:
    """Draw the structures in `masks`, each an array over a box of the `whole` grid."""
    picture = grey.copy()
    for structure in (structure for structure in sampled.structures if structure.name in masks):
        voxels, box = masks[structure.name]
        grid = whole.cropped(box)
        crossed = grid.box_covering(plane)
        if voxels[crossed].any():
            mask = (
                Image(voxels[crossed].astype(np.float32), grid.cropped(crossed)).resampled(plane).voxels[0]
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
