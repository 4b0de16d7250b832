"""The current result's questions, one at a time, with a button for each answer."""

from collections.abc import Callable
from functools import partial

from SegmentationUncertaintyLib.core.questions import ANSWERS, Question
from SegmentationUncertaintyLib.io.results.names import MOVIE_FILE
from SegmentationUncertaintySlicer import views
from SegmentationUncertaintySlicer.cine import Cine
from SegmentationUncertaintySlicer.panel import fields
from SegmentationUncertaintySlicer.panel.state import State


class Asking:
    """`answer` gets the answers by their questions' ids, once a slice has them for all phases."""

    def __init__(self, state: State, answer: Callable[[dict[str, bool]], None]) -> None:
        self._state, self._answer, self._position = state, answer, 0
        self._questions: list[Question] = []
        self._given: dict[str, bool] = {}
        self.cine: Cine | None = None
        self.text = fields.richLabel()
        self.showButton = fields.button("Show", self._showOrStop, "Go to the slice, and play the cine there.")
        self.answerButtons = {
            truth: fields.button(word, partial(self._give, truth), "Settle it, and measure again.")
            for word, truth in ANSWERS.items()
        }
        self.nextButton = fields.button("Next", self._next, "Leave it open, and go to the next question.")
        form = fields.Form()
        form.addWide(self.text, fields.row(self.showButton, *self.answerButtons.values(), self.nextButton))
        self.widget = form.widget
        for signal in (state.left, state.closing):
            signal.append(self._stop)

    def refresh(self, questions: list[Question]) -> None:
        if questions != self._questions or self._state.run or not (self.cine and self.cine.isShown()):
            self._stop()
        if questions != self._questions:
            self._questions, self._position, self._given = questions, 0, {}
        self.widget.setVisible(bool(questions))
        if not questions:
            return
        question, count = questions[self._position], len(questions)
        place = f", {self._position + 1} of {count}" if count > 1 else ""
        self.text.text = f"<b>Question{place}.</b> {fields.escaped(question.wording)}"
        for word, truth in ANSWERS.items():
            self.answerButtons[truth].text = f"{word.capitalize()}: {question.outcome(truth)}"
            self.answerButtons[truth].enabled = not self._state.run
        self.showButton.text = "Stop" if self.cine else "Show"
        self.nextButton.setVisible(count > 1)

    def _showOrStop(self) -> None:
        if self.cine:
            self._stop()
            self._state.refresh()
        else:
            self._show()

    def _stop(self) -> None:
        cine, self.cine = self.cine, None
        if cine:
            cine.close()

    def _show(self) -> None:
        self._stop()
        if result := self._state.result:
            question = self._questions[self._position]
            views.goTo(result, question.phase, question.position_lps_mm)
            with self._state.attempt():
                if result.holds(MOVIE_FILE):
                    self.cine = Cine(result)
            self._state.refresh()

    def _next(self) -> None:
        self._position = (self._position + 1) % len(self._questions)
        self._show()

    def _give(self, truth: bool) -> None:
        asked = self._questions[self._position]
        self._given[asked.id] = truth
        for position, other in enumerate(self._questions):
            if (other.structure, other.slice) == (
                asked.structure,
                asked.slice,
            ) and other.id not in self._given:
                self._position = position
                self._show()
                return
        given, self._given = self._given, {}
        self._answer(given)
