"""How far the truth lies from what checked slices predict. References stood in for the reader."""

from dataclasses import dataclass
from functools import cache

from SegmentationUncertaintyLib.assess.calibration.conformal import ErrorModel
from SegmentationUncertaintyLib.core.resources import FITS
from SegmentationUncertaintyLib.io.stored import read_json

CHECK_FITS_FILE = FITS / "checked-slices.json"
COUNTS = (3, 6, 9)
ANY_STUDY = "any"


@dataclass(frozen=True)
class CheckFit:
    """`errors` are by `kind_of` reader, and then by a quantity's key or, for any structure, by its name."""

    population: str
    errors: dict[str, dict[str, ErrorModel]]


def kind_of(count: int, *, is_fine: bool) -> str:
    fitted = max((each for each in COUNTS if each <= count), default=COUNTS[0])
    return f"{fitted} {'fine' if is_fine else 'coarse'}"


@cache
def shipped_check_fits() -> dict[str, CheckFit]:
    """By study."""
    return read_json(CHECK_FITS_FILE, dict[str, CheckFit], "Install the package again.")
