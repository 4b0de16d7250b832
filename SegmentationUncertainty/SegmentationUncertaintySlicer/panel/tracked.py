"""The lesions of a comparison. A click shows the visits side by side at one."""

from SegmentationUncertaintyLib.report.change import wording
from SegmentationUncertaintySlicer import sideBySide, views
from SegmentationUncertaintySlicer.comparison import SceneComparison
from SegmentationUncertaintySlicer.panel import fields, texts
from SegmentationUncertaintySlicer.panel.state import State
from SegmentationUncertaintySlicer.result import SceneResult

LEGEND = "Left: the baseline, aligned. Right: the latest, with growth in orange and shrinkage in blue."


class TrackedLesions:
    def __init__(self, state: State) -> None:
        self._state = state
        self._comparison: SceneComparison | None = None
        self._chosen = -1
        self.table, self.legend = fields.richLabel(), fields.richLabel()
        self.table.connect("linkActivated(QString)", self._show)
        self.legend.text = texts.small(LEGEND)
        self.leaveButton = fields.button("Back to the latest result", self._leave, "With the usual views.")
        self._form = fields.Form()
        self._form.addWide(self.table, self.legend, self.leaveButton)
        self.widget = self._form.widget
        state.closing.append(sideBySide.leave)

    def refresh(self, comparison: SceneComparison | None) -> None:
        """`comparison` is None if there is none, or if it is out of date."""
        self._comparison = comparison
        if sideBySide.isShown() and (self._state.result or not comparison):
            sideBySide.leave()
            if self._state.result:
                views.present(self._state.result)
        self.widget.setVisible(bool(comparison and comparison.change.lesions))
        for widget in (self.legend, self.leaveButton):
            self._form.setShown(widget, sideBySide.isShown())
        if comparison:
            entries = [
                (
                    f"{row.id}. {row.status.capitalize()}: {row.structure}, {row.place}",
                    f"Before: {row.earlier}. Latest: {row.latest}. {row.change}",
                )
                for row in wording.lesion_rows(comparison.change)
            ]
            listed = texts.lesionsText(entries, self._chosen if sideBySide.isShown() else -1)
            self.table.text = listed + texts.small(wording.diameter_note(comparison.change))

    def _show(self, link: str) -> None:
        if comparison := self._comparison:
            self._chosen = int(link)
            self._state.withdraw()
            with self._state.attempt():
                sideBySide.show(comparison, comparison.change.lesions[self._chosen])
            self._state.refresh()

    def _leave(self) -> None:
        sideBySide.leave()
        if (comparison := self._comparison) and (
            record := comparison.node(f"scan{len(comparison.change.times) - 1}")
        ):
            self._state.logic.show(SceneResult(record))
        self._state.memory.restore()
