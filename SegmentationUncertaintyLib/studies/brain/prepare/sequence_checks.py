"""Whether each sequence looks like what it is said to be."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from SegmentationUncertaintyLib.core.filters import values_at
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.intensity import IQR_PER_SD
from SegmentationUncertaintyLib.studies.brain.prepare.head_atlas import Placement, probes
from SegmentationUncertaintyLib.studies.brain.prepare.scan import LABELS

SURROUND_MM = (7, 12)
NEIGHBOUR_MM = 2.0
FEWEST_POINTS = 500

LEAST_SMOOTHNESS = 0.25
# Gaussian noise spans 5.15, however smooth it is.
LEAST_SPAN = 5.6
SAME_SCAN_CORRELATION = 0.99
# Between the two limits of a pair, either answer is accepted.
FLUID_DARK, FLUID_BRIGHT = 0.1, 0.24
GRAY_DARK, GRAY_BRIGHT = -0.04, 0.035
# Some FLAIRs have bright white matter too, but less so than the patient's T1.
GRAY_ABOVE_T1 = 0.05
# A T2 is bright where the T1 is dark, even if its fluid hardly stands out.
OPPOSED = -0.2
TISSUE_PERCENTILES, LIKE_T1 = (15, 95), 0.3
UNENHANCED_TAIL, ENHANCED_TAIL = 2.95, 6.0
EXCHANGED_TAIL_RATIO = 1.15

_CHECK_INPUTS = "Check which scan was given as which sequence."


@dataclass(frozen=True, eq=False)
class Appearance:
    """How a sequence looks at the atlas's points, each taken relative to its surround to cancel shading.

    Attributes
    ----------
    detail
        The difference from the surround at each point; NaN where the sequence has no data.
    smoothness
        The correlation between neighbouring points; 0 for noise.
    span
        How many standard deviations hold 99% of the detail; anatomy has long tails.
    fluid
        Positive if fluid is bright: the skew of the detail plus its correlation with the atlas's fluid.
    gray
        Positive if grey matter is brighter than white: the correlation with their difference in the atlas.
    tail
        How many standard deviations the brightest 0.5% stand out; enhancing vessels raise it.
    """

    detail: np.ndarray
    smoothness: float
    span: float
    fluid: float
    gray: float
    tail: float


def appearance(sequence: Image, placement: Placement) -> Appearance | None:
    """Measure a standardised sequence that is NaN where it has no data; None if it shows too little."""
    atlas = probes("fine")
    points_mm = placement.to_lps_mm(atlas.points_mm[atlas.inner])
    directions = np.vstack([np.eye(3), -np.eye(3)])
    shifts_mm = [[0, 0, 0], [NEIGHBOUR_MM, 0, 0], *(d * radius for radius in SURROUND_MM for d in directions)]
    samples = np.array([values_at(sequence, points_mm + shift, order=0) for shift in shifts_mm])
    seen = np.isfinite(samples[:2]).all(axis=0) & np.isfinite(samples[2:]).any(axis=0)
    if np.count_nonzero(seen) < FEWEST_POINTS:
        return None

    detail = np.full(len(seen), np.nan)
    detail[seen] = values = samples[0, seen] - np.nanmedian(samples[2:, seen], axis=0)
    bottom, low, lower, median, upper, high, top = np.percentile(values, [0.5, 3, 25, 50, 75, 97, 99.5])
    spread = (upper - lower) / IQR_PER_SD + 1e-6
    fluid, gray, white = atlas.tissues[atlas.inner][seen].T
    tissue = np.abs(values) < 2 * spread
    skew = (high + low - 2 * median) / (high - low + 1e-6)
    return Appearance(
        detail,
        smoothness=_correlation(samples[0], samples[1]),
        span=(top - bottom) / spread,
        fluid=skew + _correlation(np.clip(values, -3 * spread, 3 * spread), fluid),
        gray=_correlation(values[tissue], (gray - white)[tissue]),
        tail=top / spread,
    )


def sequence_flags(looks: Mapping[str, Appearance]) -> Iterator[Flag]:
    """Flag noise, repeated scans, and sequences with the wrong contrast."""
    plausible = {}
    t1s = [look for name, look in looks.items() if name in ("t1", "t1c")]
    for name, look in looks.items():
        if look.smoothness < LEAST_SMOOTHNESS or look.span < LEAST_SPAN:
            message = f"The {LABELS[name]} image shows noise rather than anatomy. Give another scan."
            yield Flag("noise", message, Severity.FAIL)
        elif doubt := _wrong_contrast(name, look, t1s):
            message = f"The scan given as {LABELS[name]} {doubt}. {_CHECK_INPUTS}"
            yield Flag("wrong_sequence", message, Severity.FAIL)
        else:
            plausible[name] = look

    for first, second in combinations(looks, 2):
        if _correlation(looks[first].detail, looks[second].detail) > SAME_SCAN_CORRELATION:
            message = f"The same scan was given as {LABELS[first]} and as {LABELS[second]}. Leave one out."
            yield Flag("repeated_sequence", message, Severity.FAIL)
    if {"flair", "t1c"} <= plausible.keys() and _tissue_likeness(looks["flair"], looks["t1c"]) > LIKE_T1:
        message = f"The scan given as FLAIR shows the tissues as the contrast T1 does. {_CHECK_INPUTS}"
        yield Flag("wrong_sequence", message)
    yield from _enhancement_flags(plausible.get("t1c"), plausible.get("t1"))


def _wrong_contrast(name: str, look: Appearance, t1s: list[Appearance]) -> str | None:
    """`t1s` are the scans given as T1, which settle some doubts about the others."""
    t1_gray = max((t1.gray for t1 in t1s), default=np.inf)
    if look.gray < min(GRAY_DARK, t1_gray + GRAY_ABOVE_T1 if name == "flair" else np.inf):
        # Enhancing vessels can pass for bright fluid, so this is settled first.
        return None if name in ("t1", "t1c") else "has white matter brighter than grey, like a T1"
    if name == "t2":
        opposes_t1 = any(_correlation(look.detail, t1.detail) < OPPOSED for t1 in t1s)
        return (
            "has dark fluid, like a FLAIR or T1" if look.fluid < (0 if opposes_t1 else FLUID_DARK) else None
        )
    if look.fluid > FLUID_BRIGHT:
        return "has bright fluid, like a T2"
    if name != "flair" and look.gray > GRAY_BRIGHT:
        return "has grey matter brighter than white, like a FLAIR"
    return None


def _enhancement_flags(t1c: Appearance | None, t1: Appearance | None) -> Iterator[Flag]:
    if t1c and t1 and t1.tail > t1c.tail:
        message = f"The T1 shows more enhancement than the contrast T1: they seem exchanged. {_CHECK_INPUTS}"
        surely = t1.tail > EXCHANGED_TAIL_RATIO * t1c.tail
        yield Flag("wrong_sequence", message, Severity.FAIL if surely else Severity.REVIEW)
    elif t1c and t1c.tail < UNENHANCED_TAIL:
        yield Flag(
            "no_contrast",
            "Neither vessels nor tumour enhance in the contrast T1. Check that it was taken after the "
            "injection: without contrast, enhancing tumour is missed.",
        )
    elif t1 and not t1c and t1.tail > ENHANCED_TAIL:
        yield Flag("wrong_sequence", f"The scan given as T1 seems to have contrast. {_CHECK_INPUTS}")


def _tissue_likeness(first: Appearance, second: Appearance) -> float:
    """Correlate grey and white matter, leaving out the fluid and vessels that are alike in any contrast."""
    details = np.array([first.detail, second.detail])
    low, high = np.nanpercentile(details, TISSUE_PERCENTILES, axis=1, keepdims=True)
    return _correlation(*details[:, ((details > low) & (details < high)).all(axis=0)])


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    both = np.isfinite(first + second)
    if not both.any():
        return 0.0
    first, second = first[both] - first[both].mean(), second[both] - second[both].mean()
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-12))
