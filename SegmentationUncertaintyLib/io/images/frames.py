"""A 2D image of an export: where it lies, and how and when it was taken."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from SegmentationUncertaintyLib.io.identity import Identity
from SegmentationUncertaintyLib.io.images.archives import File

SCOUT_WORDS = (
    *("localizer", "localiser", "localizador", "localizzatore", "locator", "scout", "survey", "topogram"),
    *("reperage", "repérage", "3-pl", "3 pl loc", "3pl", "3 plane", "3-plane", "定位", "位置決め"),
)
NOT_MAGNITUDE = {"P", "PHASE", "PHASE MAP", "VELOCITY MAP", "R", "REAL", "I", "IMAGINARY"}

Item = TypeVar("Item")


@dataclass(frozen=True, repr=False)
class Acquisition:
    """How an image was taken, as far as its header says. The texts are for the screen alone.

    Attributes
    ----------
    technique
        The terms of `ScanningSequence`, such as SE, GR, IR and EP.
    """

    description: str = ""
    protocol: str = ""
    sequence_name: str = ""
    modality: str = ""
    body_part: str = ""
    image_type: tuple[str, ...] = ()
    technique: tuple[str, ...] = ()
    repetition_ms: float | None = None
    echo_ms: float | None = None
    inversion_ms: float | None = None
    b_value: float | None = None
    contrast_agent: str = ""

    @cached_property
    def is_scout(self) -> bool:
        description = self.description.lower()
        return "LOCALIZER" in self.image_type or any(word in description for word in SCOUT_WORDS)

    @cached_property
    def is_magnitude(self) -> bool:
        return NOT_MAGNITUDE.isdisjoint(self.image_type[2:])

    @property
    def is_derived(self) -> bool:
        return self.image_type[:1] == ("DERIVED",)


@dataclass(frozen=True, eq=False, repr=False)
class Frame:
    """One 2D image: frame `index` of the file at `path`.

    Attributes
    ----------
    directions
        Unit vectors along a row and down a column, of shape (2, 3).
    shape, spacing_mm
        In array order: rows, then columns.
    reference_uid
        Its frame of reference.
    phase
        The header's temporal position, if it has one.
    clocks
        When the image was taken and when its series began, as numbers that grow with time.
    """

    path: File
    index: int
    series_uid: str
    series_number: int
    position_mm: np.ndarray
    directions: np.ndarray
    shape: tuple[int, int]
    spacing_mm: np.ndarray
    dtype: np.dtype
    identity: Identity
    acquisition: Acquisition
    reference_uid: str = ""
    instance_uid: str = ""
    instance_number: int = 0
    slope: float = 1.0
    intercept: float = 0.0
    trigger_ms: float | None = None
    beats_per_minute: float | None = None
    phase: float | None = None
    clocks: tuple[float | None, float | None] = (None, None)
    is_dicom: bool = True

    @property
    def normal(self) -> np.ndarray:
        normal = np.cross(*self.directions)
        return normal / np.linalg.norm(normal)


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def moments(frames: Sequence[Frame]) -> list[tuple[float, ...]]:
    """Place frames in the order of acquisition, by the clocks that all of them have and then by number."""
    columns = zip(*((*frame.clocks, frame.series_number) for frame in frames), strict=True)
    return list(zip(*(column for column in columns if None not in column), strict=True))
