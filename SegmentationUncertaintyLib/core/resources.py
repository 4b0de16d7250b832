"""Where the shipped atlas, models, templates and citations lie."""

import json
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]

# A wheel carries Resources inside the package; a checkout and a built extension, beside it.
RESOURCES = _PACKAGE / "Resources" if (_PACKAGE / "Resources").is_dir() else _PACKAGE.parent / "Resources"
SHIPPED_CALIBRATIONS = RESOURCES / "Calibrations"
CALIBRATION_FILES = "calibration*.json"
FITS = RESOURCES / "Fits"
_CITATIONS = json.loads((RESOURCES / "citations.json").read_bytes())


def cited(*works: str) -> tuple[str, ...]:
    """Return full citations, by first author and year."""
    return tuple(_CITATIONS[work] for work in works)
