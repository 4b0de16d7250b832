"""The templates and scripts of every page. It loads no numerical package."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache

import jinja2
from markupsafe import Markup

from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.core.flags import LOOK_FIRST
from SegmentationUncertaintyLib.core.resources import RESOURCES
from SegmentationUncertaintyLib.report import lesion_wording, wording

TEMPLATES = RESOURCES / "Templates"


def _css_color(color: Sequence[float]) -> str:
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in color)


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(TEMPLATES),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    # Most templates are rendered once, so optimising them costs more than it saves.
    optimized=False,
)
_ENVIRONMENT.filters |= {
    "css_color": _css_color,
    "shown_color": wording.shown_color,
    "study": study_named,
    "plain_flag": lambda message: message.removesuffix(LOOK_FIRST),
}
_ENVIRONMENT.globals |= {"wording": wording, "lesion_wording": lesion_wording}


def template(name: str) -> jinja2.Template:
    """Load a template of `Resources/Templates`. It escapes every value."""
    return _ENVIRONMENT.get_template(name)


@cache
def page_script(*names: str) -> tuple[Markup, str]:
    """Join a page's scripts. Their digest lets the browser run these, and nothing else."""
    text = "\n".join((TEMPLATES / name).read_text(encoding="utf-8") for name in names)
    return Markup(text), base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
