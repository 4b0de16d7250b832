"""One result of a comparison, and an earlier one set against the latest."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from SegmentationUncertaintyLib.assess.change.links import Layout, Link, links
from SegmentationUncertaintyLib.assess.change.matching import Match
from SegmentationUncertaintyLib.assess.change.shift import Alignment
from SegmentationUncertaintyLib.assess.lesions.listing import MOST_LESIONS
from SegmentationUncertaintyLib.assess.lesions.order import (
    Pieces,
    listed_among,
    pieces_by_structure,
    pieces_for,
)
from SegmentationUncertaintyLib.assess.lesions.pieces import Piece
from SegmentationUncertaintyLib.assess.truths.draws import Truths
from SegmentationUncertaintyLib.core.flags import Flag
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.io.results.summary import Summary


@dataclass(frozen=True, eq=False)
class Visit:
    """One result. Scans are numbered from 1."""

    number: int
    summary: Summary
    prediction: Prediction
    truths: Truths

    @cached_property
    def _pieces(self) -> Pieces:
        rules = self.prediction.study.lesions
        return pieces_by_structure(self.prediction.phases[None], rules) if rules else {}

    @cached_property
    def listed(self) -> list[Piece]:
        """The lesions that are followed."""
        rules = self.prediction.study.lesions
        return listed_among(self._pieces, rules) if rules else []

    @cached_property
    def numbers(self) -> dict[Piece, int]:
        """As in the result's own list, if it has one."""
        pieces = pieces_for(self.summary.lesions, self._pieces) or self.listed
        return {piece: number for number, piece in enumerate(pieces, 1)}

    def has_accepted(self, piece: Piece) -> bool:
        """Only what a user has settled has a probability of 1."""
        is_edited = any(edit.structure == piece.structure for edit in self.prediction.edits)
        return is_edited and bool(piece.part.probability.max() == 1)

    @cached_property
    def layouts(self) -> dict[str, Layout]:
        rules, structures = self.prediction.study.lesions, self.prediction.phases[None].structures
        return {
            name: Layout(
                pieces[:MOST_LESIONS], structures.get(rules.joined_by.get(name, "")) if rules else None
            )
            for name, pieces in self._pieces.items()
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class Pairing:
    """Lesions are followed if there is an `alignment`. `correlation` is that of the two results' errors."""

    earlier: Visit
    latest: Visit
    match: Match | None
    alignment: Alignment | None
    correlation: float
    spans_surgery: bool
    may_be_two_patients: bool = False
    flags: list[Flag] = field(default_factory=list)

    @cached_property
    def links(self) -> list[Link]:
        if not self.alignment:
            return []
        before, now = self.earlier.layouts, self.latest.layouts
        return [
            link
            for name in now
            if name in before or self.latest.prediction.study.follow_up.absent_is_zero
            for link in links(before.get(name, Layout([], None)), now[name], self.forward, self.back)
        ]

    def image_showing(self, structure: str | None) -> str | None:
        """Name the stored image of both visits in which a structure's lesions are seen."""
        earlier, latest = self.earlier.prediction.backdrops[None], self.latest.prediction.backdrops[None]
        wanted = self.latest.prediction.study.follow_up.shown_by.get(structure or "", latest)
        return next((name for name in wanted if name in earlier and name in latest), None)

    def forward(self, points_lps_mm: np.ndarray) -> np.ndarray:
        assert self.alignment
        return self.alignment.to_later_mm(points_lps_mm)

    def back(self, points_lps_mm: np.ndarray) -> np.ndarray:
        assert self.alignment
        return self.alignment.to_earlier_mm(points_lps_mm)
