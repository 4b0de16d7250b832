"""Still pictures of single slices, which print, and show where scripts do not run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.core.boxes import bounding_box, enclosing_box, nested_box, widened
from SegmentationUncertaintyLib.core.catalogue import Phase, phase_label
from SegmentationUncertaintyLib.core.grid import Box, Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.io.results.sheets import jpeg, jpeg_url
from SegmentationUncertaintyLib.report import wording
from SegmentationUncertaintyLib.report.overlay import chance_wrong
from SegmentationUncertaintyLib.report.places import MOST_PAIRED_SLICES, Place, fullest_place
from SegmentationUncertaintyLib.report.planes import nesting, plane_across

SIDE_PX, ANSWER_PX, THUMBNAIL_PX = 256, 192, 128
LINE_PX = 2
MARGIN_MM = 18.0
QUALITY = 88
OVERLAY_OPACITY = 0.75
OVERLAY_LEVELS = 16

Masks = Mapping[str, tuple[Image, Sequence[str]]]
"""By structure, its mask and the structures within it."""


@dataclass(frozen=True)
class View:
    """One slice as data URLs. `marks` are names with their place, in percent from the left and the top."""

    place: Place
    caption: str
    contours: str
    uncertainty: str | None
    sides: str
    marks: list[tuple[str, np.ndarray]]


def slice_views(
    prediction: Prediction, uncertainty: Mapping[Phase, Image], slices: Sequence[Sequence[Place]], around: Box
) -> list[View]:
    views, estimates = [], {phase: _estimates(samples) for phase, samples in prediction.phases.items()}
    for places in slices:
        place, axis = places[0], prediction.slice_axis
        plane = _plane(prediction, place, around, SIDE_PX)
        grey, paint = _grey(prediction, place, plane), _contours(prediction, estimates[place.phase], plane)
        pictures = [grey]
        if len(slices) <= MOST_PAIRED_SLICES:
            pictures.append(_overlaid(grey, _cut(uncertainty[place.phase], plane)))
        urls = [jpeg_url(jpeg(_painted(picture, paint), QUALITY)) for picture in pictures]
        grid = prediction.phases[place.phase].grid
        views.append(
            View(
                place,
                f"{image_label(prediction, place.phase, place.image)}, slice {round(place.point[axis]) + 1}",
                urls[0],
                urls[1] if urls[1:] else None,
                plane_across(grid, axis).sides if prediction.has_sides else "",
                [
                    (own.mark, (plane.to_index(grid.to_lps_mm(own.point))[:0:-1] * 100 / SIDE_PX).round())
                    for own in places
                    if own.mark
                ],
            )
        )
    return views


def answer_pictures(
    prediction: Prediction, places: Mapping[str, Place], around: Box
) -> dict[str, dict[bool, str]]:
    """Show the slice of each question among `places` with the contours of either answer, as data URLs."""
    pictures: dict[str, dict[bool, str]] = {}
    for fork in prediction.study.questions(prediction) if places else ():
        if place := places.get(fork.question.id):
            plane, grid = _plane(prediction, place, around, ANSWER_PX), prediction.phases[place.phase].grid
            grey, pictures[fork.question.id] = _grey(prediction, place, plane), {}
            for choice, answer in fork.answers.items():
                masks = {
                    name: (Image(mask, grid.cropped(answer.box)), ()) for name, mask in answer.masks.items()
                }
                picture = _painted(grey, _contours(prediction, masks, plane))
                pictures[fork.question.id][choice] = jpeg_url(jpeg(picture, QUALITY))
    return pictures


def thumbnail(prediction: Prediction) -> bytes:
    """Show the fullest slice, small, as a JPEG."""
    place = fullest_place(prediction, next(iter(prediction.phases)))
    plane = _plane(prediction, place, structures_box(prediction, []), THUMBNAIL_PX)
    paint = _contours(prediction, _estimates(prediction.phases[place.phase]), plane)
    return jpeg(_painted(_grey(prediction, place, plane), paint), QUALITY)


def structures_box(prediction: Prediction, places: Sequence[Place]) -> Box:
    """Return the block that holds every structure and place, or else the first image."""
    boxes = [
        nested_box(part.box, bounding_box(part.estimate))
        for samples in prediction.phases.values()
        for part in samples.structures.values()
        if part.estimate.any()
    ]
    phase, samples = next(iter(prediction.phases.items()))
    boxes = boxes or [samples.grid.box_covering(next(iter(prediction.backdrops[phase].values())).grid)]
    points = [tuple(slice(round(index), round(index) + 1) for index in place.point) for place in places]
    return enclosing_box(boxes + points)


def image_label(prediction: Prediction, phase: Phase, name: str) -> str:
    return phase_label(phase).capitalize() if phase else prediction.study.input_label(name)


def overlay_palette() -> np.ndarray:
    """Return red, green, blue and opacity as bytes, for each level from no doubt to a toss-up."""
    levels = np.linspace(0, 1, OVERLAY_LEVELS)
    stops = np.linspace(0, 1, len(wording.UNCERTAINTY_COLORS))
    channels = [np.interp(levels, stops, channel) for channel in np.transpose(wording.UNCERTAINTY_COLORS)]
    return np.rint(255 * np.transpose([*channels, OVERLAY_OPACITY * (levels > 0)])).astype(np.uint8)


def overlay_levels(bits: np.ndarray) -> np.ndarray:
    """Give the chance of being wrong as a row of the palette. A table spares converting each voxel."""
    least, most = wording.OVERLAY_PERCENTS
    percents = 100 * chance_wrong(np.linspace(0, 1, 256))
    table = (np.rint(percents / most * (OVERLAY_LEVELS - 1)) * (percents >= least)).astype(np.uint8)
    return np.asarray(table[(bits * np.float32(255) + np.float32(0.5)).astype(np.uint8)])


def data_url(picture: np.ndarray) -> str:
    """Encode red, green and blue from 0 to 1."""
    return jpeg_url(jpeg(np.rint(picture * 255).astype(np.uint8), QUALITY))


def _plane(prediction: Prediction, place: Place, around: Box, side_px: int) -> Grid:
    """Return a square picture's grid, in the slice of `place`."""
    grid, axis = prediction.phases[place.phase].grid, prediction.slice_axis
    centre = np.array([(side.start + side.stop - 1) / 2 for side in around])
    centre[axis] = round(place.point[axis])
    pixel_mm = (np.delete(grid.cropped(around).extent_mm, axis).max() + 2 * MARGIN_MM) / side_px
    directions, turned = (grid.index_to_lps[:3, :3] / grid.spacing_mm).T, plane_across(grid, axis)
    down, right = (directions[along] * sign for along, sign in (turned.down, turned.right))
    affine = np.eye(4)
    affine[:3, :3] = np.transpose([directions[axis], down, right]) * pixel_mm
    affine[:3, 3] = grid.to_lps_mm(centre) - (down + right) * pixel_mm * (side_px - 1) / 2
    return Grid((1, side_px, side_px), affine)


def _cut(image: Image, plane: Grid) -> np.ndarray:
    near = image.cropped(widened(image.grid.box_covering(plane), image.grid.spacing_mm, image.grid))
    return Image(near.voxels.astype(np.float32), near.grid).resampled(plane).voxels[0]


def _grey(prediction: Prediction, place: Place, plane: Grid) -> np.ndarray:
    grey = np.rint(_cut(prediction.backdrops[place.phase][place.image], plane)).astype(np.uint8)
    return np.stack([grey] * 3, axis=-1)


def _estimates(samples: Samples) -> Masks:
    return {
        name: (Image(part.estimate, samples.grid.cropped(part.box)), within)
        for (name, part), within in zip(samples.structures.items(), nesting(samples).values(), strict=True)
    }


def _contours(prediction: Prediction, masks: Masks, plane: Grid) -> np.ndarray:
    """Return red, green, blue and opacity. Each line lies just inside its structure, on a dark edge."""
    paint = np.zeros((*plane.shape[1:], 4), np.uint8)
    crossed = {
        name: _cut(image, plane) > 0.5
        for name, (image, _) in masks.items()
        if image.voxels[image.grid.box_covering(plane)].any()
    }
    for structure in (known for known in prediction.structures if known.name in crossed):
        within = [crossed[name] for name in masks[structure.name][1] if name in crossed]
        box = bounding_box(crossed[structure.name], len(within) * LINE_PX + 1)
        mask = crossed[structure.name][box]
        depth = sum(inner[box].astype(np.uint8) for inner in within) * mask
        for lines in range(1, len(within) + 1):
            mask = mask | ndimage.binary_dilation(depth >= lines, iterations=lines * LINE_PX)
        line = mask & ~ndimage.binary_erosion(mask, iterations=LINE_PX)
        paint[box][ndimage.binary_dilation(line), 3] = 255
        paint[box][line, :3] = np.multiply(wording.shown_color(structure.color), 255)
    return paint


def _painted(picture: np.ndarray, paint: np.ndarray) -> np.ndarray:
    picture, covered = picture.copy(), np.nonzero(paint[..., 3])
    picture[covered] = paint[covered][:, :3]
    return picture


def _overlaid(grey: np.ndarray, bits: np.ndarray) -> np.ndarray:
    picture, levels = grey.copy(), overlay_levels(bits)
    shown = np.nonzero(levels)
    colors = overlay_palette()[levels[shown], :3]
    picture[shown] = grey[shown] * (1 - OVERLAY_OPACITY) + colors * OVERLAY_OPACITY
    return picture
