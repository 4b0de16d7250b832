"""A user's correction, as a result records it. Cheap to import."""

from dataclasses import dataclass

from SegmentationUncertaintyLib.core.catalogue import Phase


@dataclass(frozen=True, kw_only=True)
class Edit:
    """What a user did to one structure in update number `revision`, counted from 1.

    One that `is_answer` only chose between contours of our own, by answering the question about its
    `asked_slice`. `slices` are those along the grid's third axis, from 1, in which it fixed a voxel.
    """

    revision: int
    structure: str
    phase: Phase
    added_ml: float
    removed_ml: float
    confirmed_ml: float
    is_answer: bool = False
    asked_slice: int | None = None
    slices: tuple[int, ...] = ()
