"""Our codes, units and texts in DICOM's terms."""

import unicodedata

from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from SegmentationUncertaintyLib.core.catalogue import Phase, part_label
from SegmentationUncertaintyLib.io.results.summary import Summary
from SegmentationUncertaintyLib.report import wording

PRODUCT = "SegmentationUncertainty"
LONG_STRING_BYTES = 64
SHORT_TEXT_BYTES = 1024


def unit_code(unit: str) -> Code:
    unit = unit.replace("mL", "ml").replace("²", "2").replace("³", "3")
    return Code(unit, "UCUM", unit)


def algorithm_name(summary: Summary) -> str:
    return text(f"{PRODUCT}: {wording.method_label(summary.provenance.conditions)}", LONG_STRING_BYTES)


def tracking(summary: Summary, structure: str, phase: Phase) -> tuple[str, str]:
    """Return the UID and the name that tie a structure in one phase of one result together across files."""
    uid = generate_uid(entropy_srcs=[ascii((summary.provenance, summary.measurements, structure, phase))])
    return uid, text(part_label(summary.label_of(structure), phase))


def text(words: str, most_bytes: int = SHORT_TEXT_BYTES) -> str:
    """Fit a user's words to DICOM, where a backslash parts values and control characters are forbidden."""
    words = "".join(" " if unicodedata.category(letter) in ("Cc", "Cs") else letter for letter in words)
    return words.replace("\\", "/").strip().encode()[:most_bytes].decode(errors="ignore").strip() or "Unnamed"
