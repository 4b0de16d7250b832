"""Bounds that leave a treatment decision open. Cheap to import."""

from collections.abc import Iterable, Iterator, Sequence

from SegmentationUncertaintyLib.catalogue import studies
from SegmentationUncertaintyLib.flags import Flag, Severity
from SegmentationUncertaintyLib.quantities import Cutoffs
from SegmentationUncertaintyLib.results.summary import Measurement
from SegmentationUncertaintyLib.results.wording import bounds_label
from SegmentationUncertaintyLib.study import Study


def declared_cutoffs() -> dict[str, Cutoffs]:
    """Return those of every study, by their setting."""
    declared = (quantity.cutoffs for study in studies().values() for quantity in study.quantities)
    return {cutoffs.setting: cutoffs for cutoffs in declared if cutoffs}


def cutoff_flags(
    study: Study, measurements: Iterable[Measurement], **changed: Sequence[float]
) -> Iterator[Flag]:
    """Note when bounds lie on both sides of a cut-off. `changed` replaces cut-offs, by their setting."""
    for found in measurements:
        if not (cutoffs := study.quantity(found.key).cutoffs):
            continue
        values, unit = changed.get(cutoffs.setting, cutoffs.values), study.quantity(found.key).unit
        if straddled := [f"{value:g}{unit}" for value in values if found.lower < value < found.upper]:
            message = (
                f"The {cutoffs.label} is {found.best:.1f}{unit}, but its {bounds_label(found)}, "
                f"{found.lower:.1f} to {found.upper:.1f}{unit}, straddles the treatment cut-off of "
                f"{' and that of '.join(straddled)}. Check the contours before deciding on this number."
            )
            yield Flag(cutoffs.flag_code, message, Severity.NOTE, found.structure)
