"""Going through the slices that the current result proposes, and updating it after the last."""

from collections.abc import Callable

from SegmentationUncertaintyLib.core.catalogue import part_label
from SegmentationUncertaintyLib.core.checked import SliceToCheck
from SegmentationUncertaintySlicer import correction, views
from SegmentationUncertaintySlicer.panel import fields
from SegmentationUncertaintySlicer.panel.state import State
from SegmentationUncertaintySlicer.result import SceneResult


class Checking:
    """`update` gets the slices once all are confirmed."""

    def __init__(self, state: State, update: Callable[[list[str]], None]) -> None:
        self._state, self._update = state, update
        self._result: SceneResult | None = None
        self._position: int | None = None
        self.text = fields.richLabel()
        self.startButton = fields.button("Check slices", self._start, "Correct a few, to narrow the bounds.")
        self.editButton = fields.button(
            "Correct in Segment Editor", self._edit, "Then come back, and confirm."
        )
        self.confirmButton = fields.button("Confirm slice", self._confirm, "All its contours are right now.")
        form = fields.Form()
        form.addWide(self.text, fields.row(self.startButton, self.editButton, self.confirmButton))
        self.widget = form.widget

    @property
    def _slices(self) -> list[SliceToCheck]:
        return self._result.summary.slices_to_check if self._result else []

    def refresh(self, result: SceneResult | None) -> None:
        if result is not self._result:
            self._result, self._position = result, None
        self.widget.setVisible(bool(self._slices))
        self.widget.enabled = not self._state.run
        self.startButton.text = f"Check {len(self._slices)} slices"
        self.startButton.setVisible(self._position is None)
        for widget in (self.text, self.editButton, self.confirmButton):
            widget.setVisible(self._position is not None)
        if self._position is not None:
            shown = self._slices[self._position]
            self.text.text = (
                f"<b>{part_label(f'Slice {shown.slice}', shown.phase)}</b>, {self._position + 1} of "
                f"{len(self._slices)}. Correct every structure in it as you would draw it, and confirm."
            )

    def _start(self) -> None:
        self._goTo(0)

    def _goTo(self, position: int) -> None:
        if self._result:
            self._position, shown = position, self._slices[position]
            views.goTo(self._result, shown.phase, shown.position_lps_mm)
            self._state.refresh()

    def _edit(self) -> None:
        if self._result and self._position is not None:
            correction.openEditor(self._result)
            self._goTo(self._position)

    def _confirm(self) -> None:
        if self._position is not None and self._position + 1 < len(self._slices):
            self._goTo(self._position + 1)
        else:
            self._update([own.address for own in self._slices])
