"""The current result's lesions: going to one, and accepting or rejecting it as a whole."""

from functools import partial

from SegmentationUncertaintyLib.report import lesion_wording
from SegmentationUncertaintySlicer import lesions
from SegmentationUncertaintySlicer.panel import fields, texts
from SegmentationUncertaintySlicer.panel.state import State
from SegmentationUncertaintySlicer.result import SceneResult

DECISIONS = {
    "accept": ("Accept lesion", "It is real. A candidate joins the segmentation."),
    "reject": ("Reject lesion", "It is no lesion, and leaves the segmentation."),
}


class LesionSection:
    def __init__(self, state: State) -> None:
        self._state = state
        self._result: SceneResult | None = None
        self.chosen = 0
        self.table = fields.richLabel()
        self.table.connect("linkActivated(QString)", self._goTo)
        self.decisionButtons = {
            decision: fields.button(text, partial(self._decide, decision), tip)
            for decision, (text, tip) in DECISIONS.items()
        }
        self._decisions = fields.row(*self.decisionButtons.values())
        self._form = fields.Form("Lesions")
        self._form.addWide(self._decisions, self.table)
        self.widget = self._form.widget

    def refresh(self) -> None:
        result = self._state.result
        if result is not self._result:
            self._result, self.chosen = result, 0
            lesions.clear()
        self.widget.setVisible(bool(result and result.summary.lesions))
        if result and result.summary.lesions:
            self._decisions.enabled = bool(self.chosen) and not self._state.run
            self.table.text = self._text(result)

    def _text(self, result: SceneResult) -> str:
        entries, decisions = [], result.lesionDecisions
        for lesion, row in zip(result.summary.lesions, lesion_wording.rows(result.summary), strict=True):
            size = f"A candidate of {lesion.volume_if_real_ml:.2f} mL"
            if lesion.is_segmented:
                size = f"{row.volume} mL; {row.long_axis} × {row.short_axis} mm"
                size += "; measurable" * lesion.measurable + f"; of which {row.contents} mL" * bool(
                    row.contents
                )
            decided = f", {decisions[lesion.id]}ed" if lesion.id in decisions else ""
            entries.append(
                (f"{row.id}. {row.structure}, {row.place}{decided}", f"{size}. Real: {row.probability}")
            )
        return texts.lesionsText(entries, self.chosen - 1) + texts.small(lesion_wording.note(result.summary))

    def _goTo(self, link: str) -> None:
        if self._result:
            self.chosen = int(link) + 1
            lesions.goTo(self._result, self._result.summary.lesions[int(link)])
            self._state.refresh()

    def _decide(self, decision: str) -> None:
        from SegmentationUncertaintySlicer.review import Review

        if self._result:
            with self._state.attempt():
                Review(self._result).decideLesion(self.chosen, decision)
            self._state.refresh()
