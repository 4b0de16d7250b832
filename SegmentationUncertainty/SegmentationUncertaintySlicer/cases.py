"""The cases of a cohort, as results in the scene."""

from typing import TYPE_CHECKING, NamedTuple

import SegmentationUncertaintyLib as library
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.results.summary import read_summary
from SegmentationUncertaintySlicer import views
from SegmentationUncertaintySlicer.loading import loadResult
from SegmentationUncertaintySlicer.result import SceneResult

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.cohort.entries import Entry


class Link(NamedTuple):
    """A cohort's folder, and the name of one of its cases."""

    cohort: str
    case: str

    def entry(self) -> "Entry":
        return library.read_cohort(self.cohort).entry(self.case)


def linkOf(result: SceneResult | None) -> Link | None:
    stored = result and result.setting("Case")
    return Link(*stored) if stored else None


def load(link: Link) -> SceneResult:
    result = loadResult(link.entry().result, {}, None, name=f"Case {link.case}")
    result.remember("Case", link)
    return result


def switchTo(link: Link) -> SceneResult:
    """Load a case in place of the others. One whose edits are not yet saved stays, and is found again."""
    others = [result for result in SceneResult.all() if linkOf(result)]
    result = next((other for other in others if linkOf(other) == link and other.isStale()), None) or load(
        link
    )
    views.hideAll()
    for other in others:
        if not other.isStale():
            other.remove()
    return result


def requireCurrent(result: SceneResult) -> None:
    """Refuse to save a judgement of anything but what the cohort now holds."""
    link = linkOf(result)
    if link and read_summary(link.entry().result) != result.summary:
        raise InputError(
            f"The case {link.case} has changed in the cohort since it was opened, so nothing was saved. "
            "Open it again. If it has edits, clone its segmentation in the Data module, and discard them."
        )
