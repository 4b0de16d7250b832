"""The report: one self-contained page to review from, which prints on one sheet."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import jinja2
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from SegmentationUncertaintyLib.catalogue import Phase, study_named
from SegmentationUncertaintyLib.images.image import Image
from SegmentationUncertaintyLib.resources import RESOURCES
from SegmentationUncertaintyLib.results import lesion_wording, wording
from SegmentationUncertaintyLib.results.pictures import answer_pictures, slice_views, structures_box
from SegmentationUncertaintyLib.results.places import Place, fullest_place, named_places, shown_slices
from SegmentationUncertaintyLib.results.plots import curve_plot, interval_bars
from SegmentationUncertaintyLib.results.prediction import Prediction
from SegmentationUncertaintyLib.results.printing import MOST_LISTED, printed_sheet, table_lines
from SegmentationUncertaintyLib.results.summary import Summary
from SegmentationUncertaintyLib.results.viewer import axis_order, compact_json, viewer_data

TEMPLATES = RESOURCES / "Templates"
VIEWER_SCRIPTS = ("layers.js", "drawing.js", "viewer.js")
# With room to spare below 5 MB, which mail takes.
MOST_BYTES = 4_850_000
# No text of a user's can hold this, since all of it is escaped.
_DATA_SLOT = "<!-- layers -->"


def _css_color(color: Sequence[float]) -> str:
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in color)


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(TEMPLATES),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters |= {"css_color": _css_color, "shown_color": wording.shown_color, "study": study_named}
_ENVIRONMENT.globals |= {"wording": wording, "lesion_wording": lesion_wording, "script": None}


def template(name: str) -> jinja2.Template:
    """Load a template of `Resources/Templates`. It escapes every value."""
    return _ENVIRONMENT.get_template(name)


def render(name: str, **values: Any) -> str:
    return template(name).render(values)


@cache
def page_script(*names: str) -> tuple[Markup, str]:
    """Join a page's scripts. Their digest lets the browser run these, and nothing else."""
    text = "\n".join((TEMPLATES / name).read_text(encoding="utf-8") for name in names)
    return Markup(text), base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def report_html(summary: Summary, sampled: Prediction, uncertainty: Mapping[Phase, Image]) -> str:
    flags, questions, lesions = named_places(summary, sampled)
    notes, listed = (list(filter(None, places)) for places in (flags, lesions[:MOST_LISTED]))
    asked = {
        question.id: place for question, place in zip(summary.questions, questions, strict=True) if place
    }
    sheet = printed_sheet(summary)
    slices = shown_slices(sampled, uncertainty, notes, listed[: sheet.lesions])
    around = structures_box(sampled, [place for places in slices for place in places if place.mark])

    def address(place: Place) -> str:
        return compact_json([place.phase, place.image, [place.point[axis] for axis in axis_order(sampled)]])

    page = render(
        "report.html",
        summary=summary,
        places={"questions": questions, "flags": flags, "lesions": lesions},
        address=address,
        first=wording.first_to_look_at(summary.qc.flags),
        fullest=fullest_place(sampled, summary.phases[0]),
        lines=table_lines(summary),
        views=slice_views(sampled, uncertainty, slices, around),
        answers=answer_pictures(sampled, asked, around),
        bars=interval_bars(summary),
        plot=summary.curve and curve_plot(summary, summary.curve),
        sheet=sheet,
        most_listed=MOST_LISTED,
        script=page_script(*VIEWER_SCRIPTS),
        data_slot=Markup(_DATA_SLOT),
    )
    data = viewer_data(sampled, uncertainty, around, MOST_BYTES - len(page.encode()))
    return page.replace(_DATA_SLOT, htmlsafe_json_dumps(data, dumps=compact_json))
