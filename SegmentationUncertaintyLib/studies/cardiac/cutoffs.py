"""Ejection fractions whose bounds leave a treatment decision open. Cheap to import."""

from collections.abc import Iterable, Sequence

from SegmentationUncertaintyLib.flags import Flag, Severity
from SegmentationUncertaintyLib.results.summary import Measurement
from SegmentationUncertaintyLib.results.wording import bounds_label

LVEF_CUTOFFS_PERCENT = (35.0, 40.0, 50.0)


def cutoff_flags(
    measurements: Iterable[Measurement], *, cutoffs_percent: Sequence[float] = LVEF_CUTOFFS_PERCENT
) -> list[Flag]:
    """Note when the bounds of the left ventricle's ejection fraction lie on both sides of a cut-off."""
    flags = []
    for one in measurements:
        if (one.structure, one.quantity) != ("lv", "ejection_fraction"):
            continue
        if straddled := [f"{cutoff:g}%" for cutoff in cutoffs_percent if one.lower < cutoff < one.upper]:
            message = (
                f"The LV ejection fraction is {one.value:.1f}%, but its {bounds_label(one)}, {one.lower:.1f} "
                f"to {one.upper:.1f}%, straddles the treatment cut-off of {' and that of '.join(straddled)}. "
                "Check the contours before deciding on this number."
            )
            flags.append(Flag("ef_straddles_cutoff", message, Severity.NOTE, one.structure))
    return flags
