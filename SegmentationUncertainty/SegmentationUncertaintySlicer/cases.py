"""The cases of a cohort, as results in the scene."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import slicer

import SegmentationUncertaintyLib as library
from SegmentationUncertaintyLib.core.catalogue import part_label
from SegmentationUncertaintyLib.core.declarations import Form
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.io.results.summary import read_summary
from SegmentationUncertaintySlicer import views
from SegmentationUncertaintySlicer.examinations import OFFERED_MARK, SETTLED, VOLUME
from SegmentationUncertaintySlicer.loading import loadResult
from SegmentationUncertaintySlicer.record import SceneFolder
from SegmentationUncertaintySlicer.result import SceneResult

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.workflows.cohort.entries import Cohort, Entry

DRAWN_MARK = "SegmentationUncertainty.Drawn"


class Link(NamedTuple):
    """A cohort's folder, and the name of one of its cases."""

    cohort: str
    case: str

    def entry(self) -> "Entry":
        return library.read_cohort(self.cohort, only=self.case).entry(self.case)


def linkOf(result: SceneFolder | None) -> Link | None:
    stored = result and result.setting("Case")
    return Link(*stored) if stored else None


def load(link: Link) -> SceneResult:
    result = loadResult(link.entry().result, {}, None, name=f"Case {link.case}")
    result.remember("Case", link)
    return result


def switchTo(link: Link) -> SceneResult:
    """Return a case that was loaded ahead or has unsaved edits, or else load it."""
    for other in SceneResult.all():
        if linkOf(other) == link and (other.isStale() or _isCurrent(other, link)):
            return other
    return load(link)


def tidy(kept: SceneResult | None) -> None:
    """Remove all other cases from the scene, except those whose edits are not yet saved."""
    with slicer.util.RenderBlocker():
        for other in SceneResult.all():
            if linkOf(other) and other.record is not (kept and kept.record) and not other.isStale():
                other.remove()


def showScansAlone(cohort: "Cohort", entry: "Entry") -> str:
    """Load a drawn case's scan files in place of the last one's, and say what the reader is to do."""
    from SegmentationUncertaintyLib.workflows.cohort.draw import chosen_frames, contour_files

    for earlier in slicer.util.getNodesByClass(VOLUME):
        if earlier.GetAttribute(DRAWN_MARK):
            slicer.mrmlScene.RemoveNode(earlier)
    study, loaded, steps = cohort.study, [], []
    for role, declared in study.inputs.items():
        if not (path := entry.case.inputs.get(role)) or declared.form == Form.SEGMENTATION:
            continue
        if declared.form == Form.SCAN and path.is_file():
            loaded.append(_loadScan(path, f"Case {entry.name} {declared.label}"))
        else:
            steps.append(f"Load {path}")
    views.hideMasks()
    slicer.util.setSliceViewerLayers(background=next(iter(loaded), None), foreground=None)
    slicer.app.applicationLogic().FitSliceToAll()
    steps += [f"{study.settings[name].label}: {n}" for name, n in chosen_frames(cohort, entry).items()]
    for phase, file in contour_files(cohort, entry).items():
        file.parent.mkdir(parents=True, exist_ok=True)
        steps.append(f"Save {part_label('your contours', phase)} as {file}")
    return "\n".join(steps)


def _loadScan(path: Path, name: str) -> Any:
    if not (scan := slicer.modules.volumes.logic().AddArchetypeVolume(str(path), name, 0)):
        raise InputError(f"Slicer cannot read {path}. Restore it, or run the cohort again without it.")
    for mark in (DRAWN_MARK, OFFERED_MARK):
        scan.SetAttribute(mark, SETTLED)
    return scan


def _isCurrent(result: SceneResult, link: Link) -> bool:
    return read_summary(link.entry().result) == result.summary


def requireCurrent(result: SceneResult) -> None:
    """Refuse to save a judgement of anything but what the cohort now holds."""
    if (link := linkOf(result)) and not _isCurrent(result, link):
        raise InputError(
            f"The case {link.case} has changed in the cohort since it was opened, so nothing was saved. "
            "Open it again. If it has edits, clone its segmentation in the Data module, and discard them."
        )
