"""The slices that a reader has checked, and what they showed. Cheap to import."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Profile:
    """One structure before any check, with an entry for each slice along the grid's third axis.

    Attributes
    ----------
    doubt_ml
        How much the samples differ from each other or from the estimate, whichever is more.
    shell_ml
        What the slice gains when its outline moves out by one voxel.
    """

    volume_ml: list[float]
    doubt_ml: list[float]
    shell_ml: list[float]


@dataclass(frozen=True)
class Lesson:
    """Each slice's volume if the reader draws all as the checked ones, and the doubt that this leaves."""

    volume_ml: list[float]
    doubt_ml: float


@dataclass(frozen=True, kw_only=True)
class Checks:
    """The checks of one phase. `slices` count from 1, and the estimate is the reader's own in them.

    `fine` lists, by structure, those in which the reader corrected something within one voxel of the outline.
    `lessons` has the structures that the reader changed. With `has_all_lesions`, they found none missing.
    """

    phase: str | None
    profiles: dict[str, Profile]
    slices: list[int] = field(default_factory=list)
    fine: dict[str, list[int]] = field(default_factory=dict)
    lessons: dict[str, Lesson] = field(default_factory=dict)
    has_all_lesions: bool = False


@dataclass(frozen=True, kw_only=True)
class SliceToCheck:
    slice: int
    phase: str | None
    position_lps_mm: tuple[float, ...]

    @property
    def address(self) -> str:
        """As `update --checked` takes it."""
        return f"{self.phase}:{self.slice}" if self.phase else str(self.slice)
