"""The report: one self-contained page to review from, which prints on one sheet."""

from collections.abc import Mapping

from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.flags import LOOK_FIRST, first_to_look_at
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.io.results.summary import Summary
from SegmentationUncertaintyLib.report.pages import page_script, render
from SegmentationUncertaintyLib.report.pictures import answer_pictures, slice_views, structures_box
from SegmentationUncertaintyLib.report.places import (
    Place,
    fullest_place,
    named_places,
    shown_slices,
    structure_places,
)
from SegmentationUncertaintyLib.report.plots import curve_plot, interval_bars
from SegmentationUncertaintyLib.report.printing import MOST_LISTED, printed_sheet, table_lines
from SegmentationUncertaintyLib.report.viewer import axis_order, compact_json, viewer_data

VIEWER_SCRIPTS = ("layers.js", "drawing.js", "viewer.js")
# With room to spare below 5 MB, which mail takes.
MOST_BYTES = 4_850_000
# Less probable candidates would only make the other pictures smaller.
PICTURED_FROM = 0.5
# No text of a user's can hold this, since all of it is escaped.
_DATA_SLOT = "<!-- layers -->"


def report_html(summary: Summary, prediction: Prediction, uncertainty: Mapping[Phase, Image]) -> str:
    flags, questions, lesions = named_places(summary, prediction)
    asked = {
        question.id: place for question, place in zip(summary.questions, questions, strict=True) if place
    }
    sheet = printed_sheet(summary)
    likely = [
        place
        for place, lesion in zip(lesions[: sheet.lesions], summary.lesions, strict=False)
        if place and (lesion.is_segmented or lesion.probability >= PICTURED_FROM)
    ]
    slices = shown_slices(prediction, uncertainty, list(filter(None, flags[: sheet.flags])), likely)
    around = structures_box(prediction, [place for places in slices for place in places if place.mark])

    def address(place: Place) -> str:
        return compact_json(
            [place.phase, place.image, [place.point[axis] for axis in axis_order(prediction)]]
        )

    page = render(
        "report.html",
        summary=summary,
        places={
            "questions": questions,
            "flags": flags,
            "lesions": lesions,
            "parts": structure_places(prediction),
        },
        address=address,
        look_first=LOOK_FIRST,
        first=first_to_look_at(summary.qc.flags),
        fullest=fullest_place(prediction, summary.phases[0]),
        lines=table_lines(summary),
        views=slice_views(prediction, uncertainty, slices, around),
        answers=answer_pictures(prediction, asked, around),
        bars=interval_bars(summary),
        plot=summary.curve and curve_plot(summary, summary.curve),
        sheet=sheet,
        most_listed=MOST_LISTED,
        script=page_script(*VIEWER_SCRIPTS),
        data_slot=Markup(_DATA_SLOT),
    )
    data = viewer_data(prediction, uncertainty, around, MOST_BYTES - len(page.encode()))
    return page.replace(_DATA_SLOT, htmlsafe_json_dumps(data, dumps=compact_json))
