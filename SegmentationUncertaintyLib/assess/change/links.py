"""Which pieces of two visits are one lesion. A lesion may have split, or merged with another."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy import ndimage
from scipy.cluster.hierarchy import DisjointSet

from SegmentationUncertaintyLib.assess.change.appearance import MISFIT_MM, thinned
from SegmentationUncertaintyLib.assess.lesions.pieces import Piece
from SegmentationUncertaintyLib.core.boxes import enclosing_box, grid_indices, placed, relative_box
from SegmentationUncertaintyLib.core.grid import box_shape
from SegmentationUncertaintyLib.core.samples import StructureSamples

Carry = Callable[[np.ndarray], np.ndarray]
"""Takes points of one visit to the same tissue in another."""

# Two pieces are linked if this share of either lies on the other.
LINKED_SHARE = 0.3
# A piece that seems gone and one that seems new are one that has moved, if they are this near and alike.
DISPLACED_MM, DISPLACED_FACTOR = 8.0, 3.0


@dataclass(frozen=True, eq=False)
class Layout:
    """The pieces of one structure at one visit. `outer` joins a piece's parts, and is part of its place."""

    pieces: Sequence[Piece]
    outer: StructureSamples | None

    def points_lps_mm(self, piece: Piece) -> np.ndarray:
        return piece.grid.to_lps_mm(
            grid_indices(thinned(np.flatnonzero(self._extent(piece))), piece.part.box)
        )

    def pieces_under(self, points_lps_mm: np.ndarray) -> list[Piece]:
        """Return those on which enough of the points lie, give or take the registration's error."""
        if not self.pieces:
            return []
        grid = self.pieces[0].grid.cropped(enclosing_box([piece.part.box for piece in self.pieces]))
        nearby_mm = points_lps_mm + MISFIT_MM * np.r_[np.zeros((1, 3)), np.eye(3), -np.eye(3)][:, None]
        met = ndimage.map_coordinates(
            self._numbers, grid.to_index(nearby_mm).T, order=0, mode="grid-constant"
        )
        shares = {number: (met == number).any(axis=1).mean() for number in np.unique(met[met > 0]).tolist()}
        return [self.pieces[number - 1] for number, share in shares.items() if share >= LINKED_SHARE]

    @cached_property
    def _numbers(self) -> np.ndarray:
        box = enclosing_box([piece.part.box for piece in self.pieces])
        numbers = np.zeros(box_shape(box), np.int32)
        for extent in (self._extent, lambda piece: piece.shape):
            for number, piece in enumerate(self.pieces, 1):
                numbers[relative_box(piece.part.box, box)][extent(piece)] = number
        return numbers

    def _extent(self, piece: Piece) -> np.ndarray:
        if not self.outer:
            return piece.shape
        around = piece.shape | placed(self.outer.estimate, self.outer.box, piece.part.box)
        parts = ndimage.label(around)[0]
        return np.isin(parts, np.unique(parts[piece.shape]))


@dataclass(frozen=True, eq=False)
class Link:
    """One lesion's pieces at an earlier and a later visit, largest first. One of the two may be empty."""

    earlier: list[Piece]
    later: list[Piece]

    @property
    def structure(self) -> str:
        return (self.later or self.earlier)[0].structure


def links(earlier: Layout, later: Layout, forward: Carry, back: Carry) -> Iterator[Link]:
    groups = DisjointSet([*earlier.pieces, *later.pieces])
    for source, target, carry in ((earlier, later, forward), (later, earlier, back)):
        for piece in source.pieces:
            for other in target.pieces_under(carry(source.points_lps_mm(piece))):
                groups.merge(piece, other)
    lost, found = (
        [piece for piece in layout.pieces if piece.is_segmented and groups.subset_size(piece) == 1]
        for layout in (earlier, later)
    )
    expected_mm = {old: forward(old.centre_lps_mm[None])[0] for old in lost}
    for old, new in product(lost, found):
        is_alike = 1 / DISPLACED_FACTOR < new.shape_ml / old.shape_ml < DISPLACED_FACTOR
        if is_alike and math.dist(expected_mm[old], new.centre_lps_mm) < DISPLACED_MM:
            groups.merge(old, new)
    for group in groups.subsets():
        yield Link(*([piece for piece in layout.pieces if piece in group] for layout in (earlier, later)))
