"""What stands in where no calibration vouches for a result."""

from dataclasses import dataclass
from functools import cache

from SegmentationUncertaintyLib.assess.calibration.conformal import ErrorModel
from SegmentationUncertaintyLib.core.resources import FITS
from SegmentationUncertaintyLib.io.stored import read_json

FALLBACK_FILE = FITS / "fallback.json"


@dataclass(frozen=True)
class Fallback:
    """Both parts are fitted on real errors, by `Scripts.validation`.

    Attributes
    ----------
    inflation
        Multiplies a calibration's spread for a case that is unlike its patients, in whatever way.
    errors
        Of a volume that no calibration covers, by a method's `errs_like`.
    """

    inflation: float
    errors: dict[str, ErrorModel]


@cache
def shipped_fallback() -> Fallback:
    return read_json(FALLBACK_FILE, Fallback, "Install the package again.")
