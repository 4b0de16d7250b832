"""The report: one self-contained page to review from, which prints on one sheet."""

from collections.abc import Mapping, Sequence

from SegmentationUncertaintyLib.assess.lesions.order import pieces_for
from SegmentationUncertaintyLib.assess.lesions.pieces import Piece, pieces_of
from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.flags import LOOK_FIRST, Severity, first_to_look_at
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.questions import MISSING_LESION_TEXT
from SegmentationUncertaintyLib.io.results.summary import Summary
from SegmentationUncertaintyLib.report import pictures, printing
from SegmentationUncertaintyLib.report.places import (
    named_places,
    opening_place,
    shown_slices,
    structure_places,
)
from SegmentationUncertaintyLib.report.plots import curve_plot, interval_bars
from SegmentationUncertaintyLib.report.scenes import result_scenes
from SegmentationUncertaintyLib.report.viewer import page_with_viewer

# Less probable candidates would only make the other pictures smaller.
PICTURED_FROM = 0.5


def report_html(
    summary: Summary,
    prediction: Prediction,
    uncertainty: Mapping[Phase, Image],
    candidates: Sequence[Piece] = (),
) -> str:
    """`candidates` spares finding the summary's candidate lesions again."""
    places = named_places(summary, prediction)
    asked = {own.id: place for own, place in zip(summary.questions, places.questions, strict=True) if place}
    likely = [
        place
        for place, lesion in zip(
            places.lesions[: printing.MOST_PRINTED_LESIONS], summary.lesions, strict=False
        )
        if place and (lesion.is_segmented or lesion.probability >= PICTURED_FROM)
    ]
    noted = list(filter(None, places.flags[: printing.MOST_PRINTED_FLAGS]))
    slices = shown_slices(prediction, uncertainty, noted, likely)
    around = pictures.structures_box(prediction, [place for own in slices for place in own if place.mark])
    first = first_to_look_at(summary.qc.flags)
    return page_with_viewer(
        "report.html",
        prediction,
        result_scenes(prediction, uncertainty, candidates or _candidates(summary, prediction)),
        around,
        pictures.overlay_palette(),
        summary=summary,
        places=places,
        parts=structure_places(prediction),
        opening=opening_place(summary, prediction, places),
        look_first=LOOK_FIRST,
        first=first,
        notes=[
            flag
            for flag in summary.qc.flags
            if flag.severity == Severity.NOTE
            and flag is not first
            and MISSING_LESION_TEXT not in flag.message
        ],
        lines=printing.table_lines(summary),
        printed_lines=printing.printed_lines(summary),
        views=pictures.slice_views(prediction, uncertainty, slices, around),
        answers=pictures.answer_pictures(prediction, asked, around),
        bars=interval_bars(summary),
        plot=summary.curve and curve_plot(summary, summary.curve),
    )


def _candidates(summary: Summary, prediction: Prediction) -> list[Piece]:
    listed, rules = [own for own in summary.lesions if not own.is_segmented], prediction.study.lesions
    if not listed or not rules:
        return []
    names = {own.structure for own in listed}
    return pieces_for(listed, {name: list(pieces_of(prediction.phases[None], name, rules)) for name in names})
