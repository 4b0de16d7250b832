"""The report: one self-contained page that prints on one sheet."""

from collections.abc import Mapping, Sequence
from typing import Any

import jinja2

from SegmentationUncertaintyLib.catalogue import Phase, study_named
from SegmentationUncertaintyLib.images.image import Image
from SegmentationUncertaintyLib.resources import RESOURCES
from SegmentationUncertaintyLib.results import lesion_wording, wording
from SegmentationUncertaintyLib.results.pictures import answer_pictures, telling_views
from SegmentationUncertaintyLib.results.plots import curve_plot
from SegmentationUncertaintyLib.results.prediction import Prediction
from SegmentationUncertaintyLib.results.summary import Summary


def _css_color(color: Sequence[float]) -> str:
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in color)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(RESOURCES / "Templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"css_color": _css_color, "study": study_named}


def render(template: str, **values: Any) -> str:
    """Fill a template of `Resources/Templates`. Every value is escaped."""
    return _TEMPLATES.get_template(template).render(wording=wording, lesion_wording=lesion_wording, **values)


def report_html(summary: Summary, sampled: Prediction, uncertainty: Mapping[Phase, Image]) -> str:
    plot = summary.curve and curve_plot(summary, summary.curve)
    answers = answer_pictures(sampled, uncertainty) if summary.questions else {}
    return render(
        "report.html", summary=summary, views=telling_views(sampled, uncertainty), plot=plot, answers=answers
    )
