"""The names of the files in a result folder. Cheap to import."""

import hashlib
import re
from collections.abc import Sequence

from SegmentationUncertaintyLib.core.catalogue import Phase

REPORT_FILE = "report.html"
THUMBNAIL_FILE = "thumbnail.jpg"
MOVIE_FILE = "frames.npz"
MEASUREMENTS_FILE = "measurements.csv"
LESIONS_FILE = "lesions.csv"
SLICES_FILE = "slices.csv"
AGREEMENT_FILE = "agreement.npz"
CALIBRATION_COPIES = "used{}.calibration.json"
SOURCES_FILE = "sources.json"
CHECKS_FILE = "checks.json"
MAX_STEM_BYTES = 100
_UNSAFE = re.compile(r"[^\w \-()+,]|^[ -]| $")
_WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)


def phased(stem: str, phase: Phase, suffix: str) -> str:
    return ".".join(filter(None, (stem, phase, suffix)))


def segmentation_file(phase: Phase) -> str:
    return phased("segmentation", phase, "seg.nrrd")


def original_file(phase: Phase) -> str:
    """Name the segmentation that an edited result had before its first edit."""
    return phased("original", phase, "seg.nrrd")


def map_file(name: str, phase: Phase) -> str:
    """Name the file of "uncertainty", or of a sampler's further map."""
    return phased(name, phase, "nrrd")


def backdrop_file(name: str, phase: Phase) -> str:
    return phased(f"image.{name}", phase, "nrrd")


def phantom_file(sequence: str) -> str:
    return f"phantom.{sequence}.nrrd"


def samples_file(phase: Phase) -> str:
    return phased("samples", phase, "npz")


def unchecked_file(phase: Phase) -> str:
    """Name the samples that a phase had before its first check."""
    return phased("unchecked", phase, "npz")


def probability_files(structures: Sequence[str], phase: Phase) -> dict[str, str]:
    return {name: phased(stem, phase, "probability.nrrd") for name, stem in safe_stems(structures).items()}


def safe_stems(names: Sequence[str]) -> dict[str, str]:
    """Give each of the users' names a file name that is safe and distinct on every system."""
    folded = [name.casefold() for name in names]
    stems = {}
    for name in names:
        stem = _UNSAFE.sub("_", name).encode()[:MAX_STEM_BYTES].decode(errors="ignore")
        if stem != name or not stem or folded.count(name.casefold()) > 1 or _WINDOWS_DEVICES.fullmatch(stem):
            stem += "~" + hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
        stems[name] = stem
    return stems
