"""The study and its scans, which follow the patient who was loaded last."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from typing import Any

import slicer

from SegmentationUncertaintyLib.core.catalogue import studies
from SegmentationUncertaintyLib.studies.mask import STUDY as ANY_MASK
from SegmentationUncertaintySlicer import examinations
from SegmentationUncertaintySlicer.examinations import (
    LABEL_MAP,
    OFFERED_MARK,
    SEGMENTATION,
    SEQUENCE,
    SETTLED,
    VOLUME,
    belongsWith,
    isMultiVolume,
    isUsersMask,
    roleOf,
)
from SegmentationUncertaintySlicer.panel import fields, fromDatabase
from SegmentationUncertaintySlicer.panel.state import State
from SegmentationUncertaintySlicer.panel.studyForm import StudyForm
from SegmentationUncertaintySlicer.panel.surgery import Surgery
from SegmentationUncertaintySlicer.record import PART_MARK
from SegmentationUncertaintySlicer.result import SceneResult

STANDING = "scans.standing"


class Standing(StrEnum):
    """How the scans came into the selectors. Only those that await Apply by the user's choice are kept."""

    GUESSED = ""
    PAIRED = "paired"
    CHOSEN = "chosen"
    ANALYSED = "analysed"


class ScansSection:
    """It folds away once there is a result, and with it the widgets of its `ending`."""

    def __init__(self, state: State, ending: Sequence[Any]) -> None:
        self._state, memory = state, state.memory
        self._isGuessing = False
        self.forms = {name: StudyForm(study, memory) for name, study in studies().items()}
        labels = {name: study.label for name, study in studies().items()}
        self.study = memory.keep("study", fields.choice(labels))
        self.surgery = Surgery(memory)
        self.postOperative = self.surgery.box
        self._form = fields.Form("Scans")
        self._form.add("Study", self.study.widget)
        self.fromDatabase = fields.button(fromDatabase.LABEL, self._takeFromDatabase, fromDatabase.TIP)
        self._form.add("", self.fromDatabase, fromDatabase.TIP)
        self._form.addWide(*(form.widget for form in self.forms.values()))
        self._form.add("Post-operative", self.postOperative.widget, "No calibration covers such scans.")
        self._form.addWide(self.surgery.note)
        self._form.addWide(*ending)
        self.widget = self._form.widget
        for form in self.forms.values():
            for field in form.sources:
                field.onChange(self._noteChoice)
        state.applied.append(lambda: self._stand(Standing.ANALYSED))
        state.applied.append(lambda: self.surgery.applied(self._chosen().values()))
        state.closing.append(self.surgery.close)
        state.adopted.append(self._adopted)
        state.closing.append(lambda: setattr(self.widget, "collapsed", False))

    @property
    def current(self) -> StudyForm:
        return self.forms[self.study.read()]

    def refresh(self) -> None:
        self._state.choice = self.current.refresh()
        self._state.choice.arguments["post_operative"] = self.postOperative.read()
        self._form.setShown(self.fromDatabase, self.current.study.takes_exports)
        for form in self.forms.values():
            self._form.setShown(form.widget, form is self.current)

    def guess(self) -> None:
        """Offer each scan once, and again when more is known of it: it gets its name and file by and by."""
        scans, masks = _usersScans(), _usersMasks()
        if self._standing() == Standing.PAIRED and len(scans) > 1:
            # The scene was still being loaded.
            with self._guessing():
                self._startAnew(scans[0], withSettings=False)
        for node in scans:
            known = f"{roleOf(node)} {examinations.originOf(node)}"
            if node.GetAttribute(OFFERED_MARK) not in (SETTLED, known):
                node.SetAttribute(OFFERED_MARK, known)
                with self._guessing():
                    self._offer(node)
                    self._gather()
        if len(scans) == len(masks) == len(_volumes()) == 1 and not masks[0].GetAttribute(OFFERED_MARK):
            masks[0].SetAttribute(OFFERED_MARK, SETTLED)
            if self._standing() == Standing.GUESSED or not self._holdsScans():
                with self._guessing():
                    self.assess(masks[0])
                    self._stand(Standing.PAIRED)

    def assess(self, mask: Any) -> None:
        """Choose a segmentation or a label map, and the volume that it was drawn on if that is clear."""
        source = examinations.sourceOf(mask, _volumes())
        if source not in self._chosen().values():
            self._leave()
        for form in self.forms.values():
            form.clear(withSettings=False)
        self.study.write(ANY_MASK.name)
        self.current.method.write(None)
        self.current.choose("image", source)
        self.current.choose("mask", mask)
        self.widget.collapsed = False
        fields.reveal(self.widget)

    @contextmanager
    def _guessing(self) -> Iterator[None]:
        self._isGuessing = True
        try:
            yield
            self.surgery.follow(self._chosen().values())
        finally:
            self._isGuessing = False

    def _takeFromDatabase(self) -> None:
        if scans := fromDatabase.askAndLoad(self._state, self.current.study):
            self._clear(withSettings=self._standing() == Standing.ANALYSED)
            for role, node in scans.items():
                self.current.choose(role, node)

    def _offer(self, node: Any) -> None:
        standing, chosen = self._standing(), self._chosen()
        if not self._holdsScans() or belongsWith(node, chosen):
            self._fill(node)
            return
        isNamed, isLoaded = bool(roleOf(node)), bool(examinations.originOf(node))
        hasServed = standing == Standing.ANALYSED and (isNamed or isLoaded)
        if hasServed or (standing in (Standing.GUESSED, Standing.PAIRED) and isNamed and isLoaded):
            self._startAnew(node, withSettings=hasServed)
        self.widget.collapsed = self.widget.collapsed and not (isNamed or isLoaded)

    def _clear(self, *, withSettings: bool) -> None:
        self._leave()
        for form in self.forms.values():
            form.clear(withSettings=withSettings)

    def _leave(self) -> None:
        """A tick that was made with no scan chosen or analysed is meant for the scans that come."""
        if self._holdsScans() or self._standing() == Standing.ANALYSED:
            self.surgery.leave(self._chosen().values())

    def _startAnew(self, node: Any, *, withSettings: bool) -> None:
        self._clear(withSettings=withSettings)
        self._stand(Standing.GUESSED)
        self._fill(node)

    def _gather(self) -> None:
        """Complete a guess with the scans that came before the one that began it."""
        analysed = {scan for result in SceneResult.all() for scan in result.referenced()}
        for other in _usersScans() if self._standing() == Standing.GUESSED else ():
            if other not in analysed and belongsWith(other, self._chosen()):
                self._fill(other)

    def _fill(self, node: Any) -> None:
        role, chosen = roleOf(node), self._chosen()
        if not role or role in chosen or node in chosen.values():
            return
        form = next(form for form in self.forms.values() if role in form.selectors)
        if not self._holdsScans():
            self._leave()
            form.clear(withSettings=False)
            self.study.write(form.study.name)
            self._stand(Standing.GUESSED)
        form.choose(role, node)
        self.widget.collapsed = False

    def _adopted(self, result: SceneResult) -> None:
        """Let the user try Apply on the demo's scans, unless others are chosen."""
        phantom = {role: scan for role, scan in result.inputs.items() if scan.GetAttribute(PART_MARK)}
        if phantom and not self._holdsScans():
            self.study.write(result.study.name)
            for role, scan in phantom.items():
                self.current.choose(role, scan)
        # The next patient's scans may have come in the meantime.
        self.widget.collapsed = self._standing() == Standing.ANALYSED or not result.inputs or bool(phantom)

    def _chosen(self) -> dict[str, Any]:
        return {role: node for form in self.forms.values() for role, node in form.usersChoices().items()}

    def _holdsScans(self) -> bool:
        return bool(self._chosen()) or any(isinstance(field.read(), str) for field in self.current.sources)

    def _noteChoice(self) -> None:
        if not (self._isGuessing or self._state.memory.paused):
            self._stand(Standing.CHOSEN)
            self.surgery.follow(self._chosen().values())

    def _standing(self) -> str:
        return self._state.logic.getParameterNode().GetParameter(STANDING)

    def _stand(self, standing: Standing) -> None:
        self._state.logic.getParameterNode().SetParameter(STANDING, standing)


def _volumes() -> list[Any]:
    return [scan for scan in _usersScans() if scan.GetClassName() == VOLUME and not isMultiVolume(scan)]


def _usersMasks() -> list[Any]:
    return [
        node
        for kind in (SEGMENTATION, LABEL_MAP)
        for node in slicer.util.getNodesByClass(kind)
        if isUsersMask(node)
    ]


def _usersScans() -> list[Any]:
    """A sequence that is still being loaded has neither a file nor a proxy, and so no known patient."""
    sequences = slicer.util.getNodesByClass(SEQUENCE)
    whole = [node for node in sequences if examinations.fileOf(node) or examinations.proxyOf(node)]
    volumes = [node for node in slicer.util.getNodesByClass(VOLUME) if node.GetImageData()]
    return [node for node in volumes + whole if not (node.GetAttribute(PART_MARK) or node.IsA(LABEL_MAP))]
