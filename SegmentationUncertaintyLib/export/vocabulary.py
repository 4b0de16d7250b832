"""Our structures, quantities and texts in DICOM's terms."""

import unicodedata
from typing import NamedTuple

from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from SegmentationUncertaintyLib.results.summary import Measurement, Summary

PRODUCT = "SegmentationUncertainty"
LONG_STRING_BYTES = 64
SHORT_TEXT_BYTES = 1024


class Terms(NamedTuple):
    category: Code
    type: Code
    site: Code | None = None


_ABNORMAL = Code("49755003", "SCT", "Morphologically Abnormal Structure")
_ANATOMY = Code("91723000", "SCT", "Anatomical Structure")
_BRAIN = Code("12738006", "SCT", "Brain")
_HEART = Code("80891009", "SCT", "Heart")
_TISSUE = Code("85756007", "SCT", "Tissue")
_NEOPLASM = Terms(_ABNORMAL, Code("108369006", "SCT", "Neoplasm"), _BRAIN)
_TERMS = {
    ("brain", "whole_tumor"): _NEOPLASM,
    ("brain", "tumor_core"): _NEOPLASM,
    ("brain", "enhancing_tumor"): Terms(_ABNORMAL, Code("C113842", "NCIt", "Enhancing Lesion"), _BRAIN),
    ("cardiac", "lv"): Terms(_ANATOMY, Code("87878005", "SCT", "Left ventricle"), _HEART),
    ("cardiac", "rv"): Terms(_ANATOMY, Code("53085002", "SCT", "Right ventricle"), _HEART),
    ("cardiac", "myocardium"): Terms(_ANATOMY, Code("49848007", "SCT", "Left ventricle myocardium"), _HEART),
}
VOLUME = Code("118565006", "SCT", "Volume")
_QUANTITIES = {
    "volume": VOLUME,
    "stroke_volume": Code("90096001", "SCT", "Stroke Volume"),
    "mass": Code("18087-7", "LN", "Left Ventricle Mass"),
}
_EJECTION_FRACTIONS = {
    "lv": Code("8811-2", "LN", "Left ventricular ejection fraction by MR"),
    "rv": Code("8818-7", "LN", "Right ventricular ejection fraction by MR"),
}
PHASES = {"ed": Code("416190007", "SCT", "End diastole"), "es": Code("416430001", "SCT", "End systole")}


def structure_terms(study: str, structure: str) -> Terms:
    """A user's segment is plain tissue, since its name says nothing that a code could vouch for."""
    return _TERMS.get((study, structure), Terms(_TISSUE, _TISSUE))


def quantity_code(measurement: Measurement) -> Code:
    if measurement.quantity == "ejection_fraction":
        return _EJECTION_FRACTIONS[measurement.structure]
    return _QUANTITIES[measurement.quantity.removesuffix("_index")]


def unit_code(measurement: Measurement) -> Code:
    unit = measurement.unit.replace("mL", "ml").replace("²", "2")
    return Code(unit, "UCUM", unit)


def tracking_uid(summary: Summary, structure: str) -> str:
    """Return the UID that ties one structure of one result together across the files."""
    return generate_uid(entropy_srcs=[ascii((summary.provenance, summary.measurements, structure))])


def text(words: str, most_bytes: int = SHORT_TEXT_BYTES) -> str:
    """Fit a user's words to DICOM, where a backslash parts values and control characters are forbidden."""
    words = "".join(" " if unicodedata.category(one) in ("Cc", "Cs") else one for one in words)
    return words.replace("\\", "/").strip().encode()[:most_bytes].decode(errors="ignore").strip() or "Unnamed"
