"""The current result's lesions: going through them, and accepting or rejecting each as a whole."""

from collections.abc import Callable
from functools import partial

from SegmentationUncertaintyLib.report import lesion_wording
from SegmentationUncertaintySlicer import lesions
from SegmentationUncertaintySlicer.panel import fields, texts
from SegmentationUncertaintySlicer.panel.state import State
from SegmentationUncertaintySlicer.result import SceneResult

DECISIONS = {
    "accept": ("Accept", "It is a lesion. A candidate joins the segmentation."),
    "reject": ("Reject", "It is no lesion, and leaves the segmentation."),
}


class LesionSection:
    """The `controls` repeat the chosen lesion, so that they stay in view however long the list is."""

    def __init__(self, state: State, update: Callable[[], None]) -> None:
        self._state = state
        self._result: SceneResult | None = None
        self.chosen = 0
        self.table, self.current = fields.richLabel(), fields.richLabel()
        self.table.connect("linkActivated(QString)", lambda link: self._goTo(int(link) + 1))
        self.decisionButtons = {
            decision: fields.button(text, partial(self._decide, decision), tip)
            for decision, (text, tip) in DECISIONS.items()
        }
        self.nextButton = fields.button("Next", lambda: self._goTo(self.chosen + 1), "Show the next lesion.")
        self.updateButton = fields.button("Update", update, "Measure again, with your decisions.")
        controls = fields.Form()
        buttons = (*self.decisionButtons.values(), self.nextButton, self.updateButton)
        controls.addWide(fields.row(*buttons), self.current)
        self.controls = controls.widget
        self._form = fields.Form("Lesions")
        self._form.addWide(self.controls, self.table)
        self.widget = self._form.widget

    def refresh(self) -> None:
        result = self._state.result
        if result is not self._result:
            self._result, self.chosen = result, 0
            lesions.clear()
        self.widget.setVisible(bool(result and result.summary.lesions))
        if not (result and result.summary.lesions):
            return
        summary, decisions = result.summary, result.lesionDecisions
        entries = [
            (
                lesion_wording.heading(summary, lesion)
                + (f", {decisions[lesion.id]}ed" if lesion.id in decisions else ""),
                lesion_wording.facts(summary, lesion),
            )
            for lesion in summary.lesions
        ]
        self.table.text = texts.lesionsText(entries, self.chosen - 1) + texts.small(
            lesion_wording.note(summary)
        )
        title, facts = entries[self.chosen - 1]
        self.current.text = f"<b>{fields.escaped(title)}</b><br>{texts.small(facts)}<hr>"
        self.current.setVisible(bool(self.chosen))
        self.controls.enabled = not self._state.run
        for button in self.decisionButtons.values():
            button.enabled = bool(self.chosen)
        self.nextButton.enabled = self.chosen < len(entries)
        self.updateButton.enabled = result.isStale()

    def _goTo(self, number: int) -> None:
        if self._result:
            self.chosen = number
            lesions.goTo(self._result, self._result.summary.lesions[number - 1])
            self._state.refresh()
            fields.reveal(self.controls)

    def _decide(self, decision: str) -> None:
        from SegmentationUncertaintySlicer.review import Review

        if self._result:
            with self._state.attempt():
                Review(self._result).decideLesion(self.chosen, decision)
            self._state.refresh()
            fields.reveal(self.controls)
