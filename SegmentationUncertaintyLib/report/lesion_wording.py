"""The words for lesions, the same in the shell, the reports and the panel. Cheap to import."""

from itertools import repeat
from typing import NamedTuple

from SegmentationUncertaintyLib.io.results.lesions import Bounds, Lesion, place_text
from SegmentationUncertaintyLib.io.results.names import LESIONS_FILE
from SegmentationUncertaintyLib.io.results.summary import Summary


class LesionRow(NamedTuple):
    id: str
    structure: str
    place: str
    probability: str
    volume: str
    long_axis: str
    short_axis: str
    measurable: str
    contents: str


def header(summary: Summary) -> LesionRow:
    contents = "Of which (mL)" * any(map(_contents, repeat(summary), summary.lesions))
    sizes = ("Volume (mL)", "Long axis (mm)", "Short axis (mm)", "Measurable")
    return LesionRow("No.", "Structure", "Where", "Chance of a lesion", *sizes, contents)


def rows(summary: Summary, most: int | None = None) -> list[LesionRow]:
    return [
        LesionRow(
            str(lesion.id),
            _name(summary, lesion),
            place_text(lesion.side, lesion.lobe, lesion.position_lps_mm),
            chance_text(lesion.probability),
            *_sizes(lesion),
            _contents(summary, lesion),
        )
        for lesion in summary.lesions[:most]
    ]


def note(summary: Summary, most: int | None = None) -> str:
    unshown = len(summary.lesions) - len(summary.lesions[:most])
    has_candidates = not all(lesion.is_segmented for lesion in summary.lesions)
    sentences = [
        f"{LESIONS_FILE} lists {unshown} more." if unshown else "",
        "The chance that each is a lesion at all is an estimate.",
        "A candidate is not in the segmentation." if has_candidates else "",
        "The axes lie in one axial slice, and cross no cavity.",
        f"In brackets: {100 * summary.measurements[0].level:g}% estimated ranges.",
    ]
    return " ".join(filter(None, sentences))


def heading(summary: Summary, lesion: Lesion) -> str:
    place = place_text(lesion.side, lesion.lobe, lesion.position_lps_mm)
    return f"Lesion {lesion.id}: {_name(summary, lesion)}, {place}"


def title(summary: Summary, lesion: Lesion) -> str:
    """Name it in a DICOM report, which holds its sizes as numbers."""
    size = "measurable" if lesion.measurable else "not measurable"
    if not lesion.is_segmented:
        size = f"a candidate of {lesion.volume_if_real_ml:.2f} mL, not segmented"
    return f"{heading(summary, lesion)}, real: {chance_text(lesion.probability)}, {size}"


def facts(summary: Summary, lesion: Lesion) -> str:
    """Say in sentences what a row of the table says."""
    chance = f" It is {chance_text(lesion.probability)} likely to be a lesion."
    if not lesion.is_segmented:
        return f"A candidate of {lesion.volume_if_real_ml:.2f} mL, which is not segmented.{chance}"
    volume, long_axis, short_axis, _ = _sizes(lesion)
    contents = f", of which {own} mL" if (own := _contents(summary, lesion)) else ""
    return (
        f"{volume} mL{contents}; {long_axis} × {short_axis} mm{', measurable' * lesion.measurable}.{chance}"
    )


def chance_text(probability: float | None) -> str:
    if probability is None:
        return ""
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else f"{probability:.0%}"


def _name(summary: Summary, lesion: Lesion) -> str:
    return summary.label_of(lesion.structure) + f" in {lesion.within}" * bool(lesion.within)


def _contents(summary: Summary, lesion: Lesion) -> str:
    return ", ".join(
        f"{summary.label_of(name).lower()} {volume_ml:{_form(volume_ml)}}"
        for name, volume_ml in lesion.contents_ml.items()
        if volume_ml
    )


def _form(volume_ml: float) -> str:
    return ".3f" if volume_ml < 0.01 else ".2f" if volume_ml < 1 else ".1f"


def _sizes(lesion: Lesion) -> tuple[str, str, str, str]:
    def text(bounds: Bounds, form: str = ".0f") -> str:
        return f"{bounds.value:{form}} ({bounds.lower:{form}} to {bounds.upper:{form}})"

    if not lesion.is_segmented:
        return f"{lesion.volume_if_real_ml:.2f} if real", "", "", "candidate"
    volume = text(lesion.volume_ml, _form(lesion.volume_ml.value))
    return volume, text(lesion.long_axis_mm), text(lesion.short_axis_mm), "yes" if lesion.measurable else "no"
