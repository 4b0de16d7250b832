"""The job of updating a result with its edits.

The edited node is only read, and afterwards moves to the new result. So a failure costs no edit, and nor does
a stroke made in the meantime.
"""

from collections.abc import Mapping, Set
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.grid import SAME_POSITION_MM
from SegmentationUncertaintyLib.core.questions import ANSWERS, MISSING_LESION
from SegmentationUncertaintyLib.io.results.names import segmentation_file
from SegmentationUncertaintySlicer import brush, cases, parts, segments, views
from SegmentationUncertaintySlicer.handover import ijkToRas
from SegmentationUncertaintySlicer.loading import loadResult, loadSegmentation
from SegmentationUncertaintySlicer.result import SceneResult
from SegmentationUncertaintySlicer.run import Job


def job(result: SceneResult, options: Mapping[str, Any], folder: Path) -> Job[SceneResult]:
    """A case of a cohort is updated in the cohort's folder, with the cohort's calibration.

    Among the options, `answers` settles questions of a result that has no edits, and `checked` lists the
    slices that are right as they are now drawn.
    """
    checked = list(map(str, options.get("checked") or ()))
    answers = options.get("answers") or {}
    if answers.keys() - {MISSING_LESION}:
        result.requireFresh()
    elif not (answers or checked or result.isStale()):
        raise InputError(f"{result.name} has no edits, so there is nothing to update.")
    nodes = {phase: result.node("segmentation", phase) for phase in result.editedPhases()}
    measured = {phase: segments.fingerprint(node) for phase, node in nodes.items()}
    files = {phase: folder / segmentation_file(phase) for phase in nodes}
    for phase, node in nodes.items():
        _requireOwnSpace(result, phase)
        segments.writeSegmentation(node, files[phase])
    # A decided region is painted already. What remains is to fix its unchanged voxels too.
    edits: dict[str, Any] = {phase or "edited": path for phase, path in files.items()} | {
        "confirm": list(result.decisions)
    }
    words = {truth: word for word, truth in ANSWERS.items()}
    edits["answer"] = [f"{name}={words.get(answer, answer)}" for name, answer in answers.items()]
    edits["checked"] = checked
    answered = {question.phase for question in result.summary.questions if question.id in answers}
    answered |= {text.casefold().rpartition(":")[0] or None for text in checked}
    for decision in ("accept", "reject"):
        edits[f"{decision}_lesions"] = [n for n, made in result.lesionDecisions.items() if made == decision]
    names = {str(files[phase]): node.GetName() for phase, node in nodes.items()}
    described = partial(Job, names=names, whyOutdated=result.whyGone)

    if link := cases.linkOf(result):
        cases.requireCurrent(result)
        return described(
            words=["review", "edit", link.cohort, link.case],
            options=edits | {"note": options.get("note")},
            finish=lambda _: _succeed(result, cases.load(link), measured, answered),
        )
    earlier, out = folder / "earlier", folder / "result"
    result.extract(earlier)
    return described(
        words=["update", earlier],
        options=edits | {"calibration": options.get("calibration"), "out": out},
        finish=lambda _: _succeed(result, _load(result, out), measured, answered),
    )


def openEditor(result: SceneResult, segment: str | None = None) -> None:
    phase = views.shownPhase(result)
    if not result.node("segmentation", phase):
        return
    scan = views.shownScan(result, phase)
    slicer.util.selectModule("SegmentEditor")
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    brush.aim(editor, result, phase, scan)
    # The editor may have put its source volume into the views, without the overlay.
    views.show(result, phase, scan)
    if segment:
        editor.setCurrentSegmentID(segment)


def discard(result: SceneResult) -> None:
    """Go back to the segmentation that was measured."""
    phase = views.shownPhase(result)
    # Removing the edited contours may change the sequence in the views.
    scan = views.shownScan(result, phase)
    _revert(result)
    views.show(result, phase, scan)


def _revert(result: SceneResult) -> None:
    for phase in result.editedPhases():
        edited = result.node("segmentation", phase)
        _restore(result, phase, edited)
        slicer.mrmlScene.RemoveNode(edited)
    result.decisions = result.lesionDecisions = {}


def _requireOwnSpace(result: SceneResult, phase: Phase) -> None:
    """Refuse a segmentation that a hardened transform has moved off the samples."""
    node, overlay = result.node("segmentation", phase), result.node("uncertainty", phase)
    if overlay and (
        node.GetParentTransformNode() is not overlay.GetParentTransformNode()
        or not np.allclose(ijkToRas(overlay), result.setting("Grid"), atol=SAME_POSITION_MM)
    ):
        raise InputError(
            f"{node.GetName()} was transformed after it was measured. Undo that, or analyse it anew as a "
            "segmentation that you have."
        )


def _load(earlier: SceneResult, folder: Path) -> SceneResult:
    original = earlier.node("original") or earlier.record
    name = slicer.mrmlScene.GenerateUniqueName(f"{original.GetName()}, edited")
    name = name if original is earlier.record else earlier.name
    updated = loadResult(folder, earlier.inputs, earlier.node("reference"), name=name)
    updated.setNode("original", None, original)
    for setting in ("From", "Overlay"):
        if value := earlier.setting(setting):
            updated.remember(setting, value)
    return updated


def _succeed(
    earlier: SceneResult,
    updated: SceneResult,
    measured: Mapping[Phase, segments.Fingerprint],
    answered: Set[Phase],
) -> SceneResult:
    """Hand the segmentations on. Of the earlier results only the first stays, as it was computed.

    An `answered` or checked phase keeps its new segmentation, unless the old one has been painted meanwhile.
    """
    renewed = answered - {
        phase
        for phase in earlier.editedPhases()
        if not segments.areSame(
            segments.fingerprint(earlier.node("segmentation", phase)), measured.get(phase, {})
        )
    }
    views.hideAll()
    stays = updated.node("original") is earlier.record
    for phase in earlier.summary.phases:
        if phase not in renewed and (node := earlier.node("segmentation", phase)):
            loaded = updated.node("segmentation", phase)
            updated.setSegmentation(phase, node, measured.get(phase, earlier.setting(f"Measured.{phase}")))
            node.SetName(loaded.GetName())
            parts.moveInto(updated, node)
            slicer.mrmlScene.RemoveNode(loaded)
            if stays:
                _restore(earlier, phase, node)
    if stays:
        _revert(earlier)
    else:
        earlier.remove()
    return updated


def _restore(result: SceneResult, phase: Phase, edited: Any) -> Any:
    return result.read(
        lambda folder: loadSegmentation(result, phase, folder, edited), segmentation_file(phase)
    )
