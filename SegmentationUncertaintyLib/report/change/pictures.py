"""The visits side by side at each lesion, and the map of where it has probably grown and shrunk.

The earlier scan is turned and moved, but never stretched, so that sizes can be compared by eye.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.assess.change.matching import UNMOVED, Match
from SegmentationUncertaintyLib.assess.change.summary import Status, TrackedLesion
from SegmentationUncertaintyLib.assess.change.tracking import Track
from SegmentationUncertaintyLib.assess.lesions.pieces import Piece
from SegmentationUncertaintyLib.core.boxes import enclosing_box, relative_box
from SegmentationUncertaintyLib.core.grid import Box, Grid, box_shape
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.report.change.wording import GROWTH_COLOR, MAP_SHOWN_FROM, SHRINKAGE_COLOR
from SegmentationUncertaintyLib.report.pictures import data_url
from SegmentationUncertaintyLib.report.wording import shown_color

MOST_PICTURED = 4
SIDE_PX = 240
MARGIN_MM = 22.0
OPACITY, STEPS = 0.85, 8


@dataclass(frozen=True)
class SideBySide:
    """One axial plane as data URLs."""

    lesion: TrackedLesion
    image: str
    earlier: str
    latest: str
    change: str


def most_telling(tracks: Sequence[Track], headline: str | None) -> list[Track]:
    """Put the new lesions first, then those of the headline's structure, and then the largest."""
    return sorted(
        tracks,
        key=lambda track: (
            track.lesion.status != Status.NEW,
            track.lesion.structure != headline,
            -max(track.lesion.earlier_ml, track.lesion.volume_if_real_ml),
        ),
    )


def side_by_side(tracks: Sequence[Track]) -> list[SideBySide]:
    return [view for track in tracks[:MOST_PICTURED] if (view := _view(track))]


def change_palette() -> np.ndarray:
    """Return red, green, blue and opacity as bytes, for each level from sure shrinkage to sure growth."""
    change = np.linspace(-1, 1, 2 * STEPS + 1)[:, None]
    opacity = OPACITY * np.abs(change) * (np.abs(change) >= MAP_SHOWN_FROM)
    return np.rint(255 * np.c_[np.where(change > 0, GROWTH_COLOR, SHRINKAGE_COLOR), opacity]).astype(np.uint8)


def change_levels(difference: np.ndarray) -> np.ndarray:
    return np.rint(STEPS * (difference.clip(-1, 1) + 1)).astype(np.uint8)


def change_map(tracks: Sequence[Track], grid: Grid) -> tuple[np.ndarray, Box]:
    """Return the probability of growth less that of shrinkage, over a block of the latest scan's `grid`."""
    boxes = [_box_of(track, grid) for track in tracks]
    whole = enclosing_box(boxes)
    voxels = np.zeros(box_shape(whole), np.float32)
    for track, box in zip(tracks, boxes, strict=True):
        if 0 not in box_shape(box):
            voxels[relative_box(box, whole)] += _difference(track, grid.cropped(box))
    return voxels.clip(-1, 1).round(3), whole


def _view(track: Track) -> SideBySide | None:
    lesion, link, prediction = track.lesion, track.link, track.pair.latest.prediction
    earlier, latest = track.pair.earlier.prediction.backdrops[None], prediction.backdrops[None]
    if not (name := track.pair.image_showing(lesion.structure)):
        return None
    reach_mm = max(
        np.ptp(side[0].points_lps_mm[:, :2], axis=0).max() for side in (link.earlier, link.later) if side
    )
    plane = Grid.axial((1, SIDE_PX, SIDE_PX), [(reach_mm + 2 * MARGIN_MM) / SIDE_PX] * 3)
    plane.index_to_lps[:3, 3] = lesion.position_lps_mm - plane.to_lps_mm([0, SIDE_PX / 2, SIDE_PX / 2])

    color = shown_color(
        next(
            part.color
            for part in [*prediction.structures, *track.pair.earlier.prediction.structures]
            if part.name == lesion.structure
        )
    )
    greys, outlined = [], []
    for image, pieces, match in (
        (earlier[name], link.earlier, _match_at(track)),
        (latest[name], link.later, UNMOVED),
    ):
        greys.append(np.repeat(match.laid_over(image, plane).voxels[0, ..., None] / 255, 3, axis=2))
        shown = [piece for piece in pieces if piece.is_segmented or piece in link.later[:1]]
        mask = (
            sum((_laid(piece, piece.shape, match, plane) for piece in shown), np.zeros(plane.shape))[0] > 0.5
        )
        outlined.append(
            np.where((ndimage.binary_dilation(mask, iterations=2) & ~mask)[..., None], color, greys[-1])
        )
    paint = change_palette()[change_levels(_difference(track, plane)[0])] / 255
    mapped = greys[1] * (1 - paint[..., 3:]) + paint[..., :3] * paint[..., 3:]
    return SideBySide(lesion, prediction.study.input_label(name), *map(data_url, (*outlined, mapped)))


def _match_at(track: Track) -> Match:
    """Return the rigid match, moved as the tissue at this lesion has."""
    assert track.pair.alignment
    turn = track.pair.alignment.rigid.affine[:, :3]
    return Match(np.c_[turn, track.lesion.earlier_position_lps_mm - turn @ track.lesion.position_lps_mm], 1.0)


def _difference(track: Track, grid: Grid) -> np.ndarray:
    difference = np.zeros(grid.shape, np.float32)
    for sign, pieces, match in ((-1, track.link.earlier, _match_at(track)), (1, track.link.later, UNMOVED)):
        for piece in pieces:
            difference += sign * _laid(piece, piece.part.probability, match, grid)
    return difference


def _laid(piece: Piece, voxels: np.ndarray, match: Match, grid: Grid) -> np.ndarray:
    padded = piece.grid.cropped(tuple(slice(side.start - 1, side.stop + 1) for side in piece.part.box))
    return match.laid_over(Image(np.pad(voxels.astype(np.float32), 1), padded), grid).voxels


def _box_of(track: Track, grid: Grid) -> Box:
    moved = (_match_at(track).later_grid(piece.grid.cropped(piece.part.box)) for piece in track.link.earlier)
    return enclosing_box([*map(grid.box_covering, moved), *(piece.part.box for piece in track.link.later)])
