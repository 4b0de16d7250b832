"""A result's lesions as they are stored and tabled. Cheap to import."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

MEASURABLE_MM, MEASURABLE_SLICES = 10.0, 2
MEASURES = ("volume_ml", "long_axis_mm", "short_axis_mm")
LESION_COLUMNS = (
    *("id", "structure", "probability", "side", "lobe", "left_mm", "posterior_mm", "superior_mm"),
    *(name + end for name in MEASURES for end in ("", "_lower", "_upper")),
    *("calibrated", "measurable", "volume_if_real_ml", "within"),
)


@dataclass(frozen=True)
class Bounds:
    value: float
    lower: float
    upper: float
    calibrated: bool = False


@dataclass(frozen=True, kw_only=True)
class Lesion:
    """A separate piece of a structure. A candidate is not in the segmentation, so its values are 0.

    Attributes
    ----------
    probability
        That it is real: what the samples say, unless their method has a fit for it.
    within, contents_ml
        The `id` of the mass that it lies in. A mass has the volumes of the other structures within it.
    volume_if_real_ml, axes_lps_mm
        The volume, and the two ends of the long and then of the short axis. For a candidate they are those of
        a typical sample that has it.
    """

    id: int
    structure: str
    probability: float
    position_lps_mm: list[float]
    side: str | None = None
    lobe: str | None = None
    volume_ml: Bounds
    long_axis_mm: Bounds
    short_axis_mm: Bounds
    measurable: bool
    volume_if_real_ml: float
    axes_lps_mm: list[list[list[float]]]
    within: int | None = None
    contents_ml: dict[str, float] = field(default_factory=dict)

    @property
    def is_segmented(self) -> bool:
        return self.volume_ml.value > 0

    @property
    def measures(self) -> tuple[Bounds, ...]:
        return self.volume_ml, self.long_axis_mm, self.short_axis_mm

    @property
    def cells(self) -> dict[str, Any]:
        """By the names of `lesion_columns`."""
        cells: dict[str, Any] = asdict(self) | dict(
            zip(LESION_COLUMNS[5:8], self.position_lps_mm, strict=True)
        )
        for name in MEASURES:
            bounds = cells.pop(name)
            cells |= {name + end: bounds[end[1:] or "value"] for end in ("", "_lower", "_upper")}
        cells |= {f"{name}_ml": volume_ml for name, volume_ml in cells.pop("contents_ml").items()}
        return cells | {"calibrated": self.volume_ml.calibrated}


def lesion_columns(lesions: Sequence[Lesion]) -> list[str]:
    return [*LESION_COLUMNS, *{f"{name}_ml": None for lesion in lesions for name in lesion.contents_ml}]


def place_text(side: str | None, lobe: str | None, position_lps_mm: Sequence[float]) -> str:
    """Name the place, or else give it as Slicer shows positions."""
    left, back, up = position_lps_mm
    return " ".join(filter(None, (side, lobe))) or f"R {-left:z.0f}, A {-back:z.0f}, S {up:z.0f} mm"
