"""Going through the slices that the current result proposes, and updating it after the last."""

from collections.abc import Callable
from functools import partial

import slicer

from SegmentationUncertaintyLib.core.catalogue import part_label
from SegmentationUncertaintyLib.core.checked import SliceToCheck
from SegmentationUncertaintyLib.core.questions import MISSING_LESION, MISSING_LESION_TEXT
from SegmentationUncertaintyLib.report import wording
from SegmentationUncertaintySlicer import nesting, segments, views
from SegmentationUncertaintySlicer.brush import Brush
from SegmentationUncertaintySlicer.closeUp import CloseUp
from SegmentationUncertaintySlicer.panel import fields, texts
from SegmentationUncertaintySlicer.panel.state import State
from SegmentationUncertaintySlicer.result import SceneResult

EFFECTS = {
    "Paint": "Add to the structure. Shift and the wheel change the brush's size.",
    "Erase": "Take from the structure.",
    "Draw": "Click along an outline, and close it with a right click.",
}
CONFIRM_KEY = "Space"


class Checking:
    """The `offer` starts it, and `widget` shows meanwhile. At the end `update` gets answers and slices."""

    def __init__(self, state: State, update: Callable[[dict[str, bool], list[str]], None]) -> None:
        self._state, self._update = state, update
        self._result: SceneResult | None = None
        self._tools: tuple[Brush, CloseUp] | None = None
        self._nested: segments.Fingerprint = {}
        self.step: int | None = None
        self._structure, self._effect = 0, "Paint"

        self.startButton = fields.button("", partial(self._goTo, 0), "Correct a few, to narrow the bounds.")
        self.advice, self.text = fields.richLabel(), fields.richLabel()
        self.structures = fields.Listing(lambda position: self._choose(position, self._effect))
        self.effectButtons = {
            effect: fields.button(effect, partial(self._chooseEffect, effect), tip)
            for effect, tip in EFFECTS.items()
        }
        for button in self.effectButtons.values():
            button.checkable = True
        self.undoButton = fields.button("Undo", self._undo, "Take the last stroke back.")
        self.backButton = fields.button("Back", lambda: self._goTo((self.step or 0) - 1), "The slice before.")
        self.confirmButton = fields.button("", self._confirm, "All its contours are right now.")
        self.stopButton = fields.button("Stop", partial(self._goTo, None), "Your strokes stay.")
        for button in (self.startButton, self.confirmButton):
            button.setStyleSheet(fields.MAIN_BUTTON)

        self._idle, self._active = fields.Form(), fields.Form()
        self._idle.addWide(self.startButton, self.advice)
        self._active.addWide(self.text)
        self._active.add("Structure", self.structures.widget, "The views show the sequence that suits it.")
        self._active.addWide(
            fields.row(*self.effectButtons.values(), self.undoButton),
            fields.row(self.backButton, self.confirmButton, self.stopButton, widest=1),
        )
        self.offer, self.widget = self._idle.widget, self._active.widget
        self.key = fields.key(CONFIRM_KEY, self._active.widget, self._confirm)
        state.left.append(self._putAway)
        state.closing.append(partial(self._reset, None))

    @property
    def _slices(self) -> list[SliceToCheck]:
        return self._result.summary.slices_to_check if self._result else []

    @property
    def _asksForLesions(self) -> bool:
        if not (summary := self._result and self._result.summary):
            return False
        isOpen = not summary.checked_slices or "look_for_lesions" in {flag.code for flag in summary.qc.flags}
        return summary.lists_lesions and isOpen

    def refresh(self, result: SceneResult | None) -> None:
        if result is not self._result or self._state.run or not self._isWhole():
            self._reset(result)
        self.offer.setVisible(self._isWhole() and bool(self._slices))
        self.offer.enabled = not self._state.run
        self.widget.setVisible(self.step is not None)
        if not result:
            return
        self.startButton.text = (
            f"Check {len(self._slices)}{' more' * bool(result.summary.checked_slices)} slices"
        )
        self.advice.text = texts.small(wording.check_advice(result.summary))
        if self.step is not None:
            self._describe(result, self.step)
            if self._tools:
                self._keepNested(result)
            elif self._state.isEntered:
                self._goTo(self.step)

    def _isWhole(self) -> bool:
        """The user may have deleted a segmentation."""
        result = self._result
        return bool(result and all(result.node("segmentation", phase) for phase in result.summary.phases))

    def _describe(self, result: SceneResult, step: int) -> None:
        if step < len(self._slices):
            shown = self._slices[step]
            self.text.text = (
                f"<b>{part_label(f'Slice {shown.slice}', shown.phase)}</b>, "
                f"{step + 1} of {len(self._slices)}. "
                "Correct every structure in it as you would draw it, small errors too."
            )
            self.confirmButton.text = f"Confirm slice ({CONFIRM_KEY})"
        else:
            self.text.text = f"<b>Last step.</b> {MISSING_LESION_TEXT} Paint any that you find."
            self.confirmButton.text = f"None is missing now ({CONFIRM_KEY})"
        self.structures.show([own.label for own in result.summary.structures], self._structure)
        for effect, button in self.effectButtons.items():
            button.checked = effect == self._effect
        self.backButton.enabled = step > 0

    def _goTo(self, step: int | None) -> None:
        self.step, result = step, self._result
        if result and step is not None:
            self._tools = self._tools or (Brush(), CloseUp(result))
            # The view must have its new size before it is zoomed.
            slicer.app.processEvents()
        if result and step is not None and self._tools:
            if step < len(self._slices):
                self._tools[1].goTo(self._slices[step])
            else:
                self._tools[1].showAll(self._slices[0])
            self._choose(self._structure, self._effect)
            fields.reveal(self.widget)
        elif result:
            self._putAway()
            views.present(result)
        self._state.refresh()

    def _chooseEffect(self, effect: str) -> None:
        self._choose(self._structure, effect)

    def _choose(self, position: int, effect: str) -> None:
        if (result := self._result) and self._tools and self.step is not None:
            self._structure, self._effect = position, effect
            structure, phase = result.summary.structures[position], views.shownPhase(result)
            self._nested = segments.fingerprint(result.node("segmentation", phase))
            self._tools[0].use(effect, result, phase, structure.segment_id)
            with self._state.attempt():
                self._tools[1].showImageOf(structure.name)
            self._describe(result, self.step)

    def _keepNested(self, result: SceneResult) -> None:
        phase = views.shownPhase(result)
        if segments.fingerprint(node := result.node("segmentation", phase)) != self._nested:
            nesting.follow(result, phase, result.summary.structures[self._structure].name)
            self._nested = segments.fingerprint(node)

    def _undo(self) -> None:
        if self._tools:
            self._tools[0].undo()

    def _confirm(self) -> None:
        if self.step is None:
            return
        if self.step + 1 < len(self._slices) + self._asksForLesions:
            self._goTo(self.step + 1)
        else:
            answers = {MISSING_LESION: False} if self._asksForLesions else {}
            self._update(answers, [own.address for own in self._slices])

    def _reset(self, result: SceneResult | None) -> None:
        self._putAway()
        self._result, self.step, self._structure = result, None, 0

    def _putAway(self) -> None:
        tools, self._tools = self._tools, None
        for tool in tools or ():
            tool.close()
