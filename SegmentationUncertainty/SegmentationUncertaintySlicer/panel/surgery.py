"""The box Post-operative, which holds for one patient from one visit on."""

from collections.abc import Iterable
from typing import Any

from SegmentationUncertaintyLib.io.identity import Identity
from SegmentationUncertaintySlicer.examinations import identityOf
from SegmentationUncertaintySlicer.panel import fields
from SegmentationUncertaintySlicer.panel.memory import Memory

KEPT = "Post-operative is ticked, as it was for an earlier visit of this patient."
CLEARED = "Post-operative was cleared. Tick it again if the next scans are from after surgery too."


class Surgery:
    """`note` says what the panel has done to the box. Patients are remembered only until Slicer ends."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self.box, self.note = memory.keep("post_operative", fields.check("After surgery")), fields.richLabel()
        self._operated: set[Identity] = set()
        self._isDeclined = False
        self.box.onChange(self._noteChange)
        self._say("")

    def applied(self, scans: Iterable[Any]) -> None:
        visits = set(map(identityOf, scans))
        if self.box.read():
            self._operated |= visits
        else:
            self._operated -= self._operatedBefore(visits)
        self._isDeclined = False
        self._say("")

    def leave(self, scans: Iterable[Any]) -> None:
        """Call this before the next examination takes the place of `scans`."""
        if self.box.read():
            self._operated.update(map(identityOf, scans))
            self._write(False)
        self._isDeclined = False

    def follow(self, scans: Iterable[Any]) -> None:
        """Call this whenever more is known of the chosen scans."""
        isOperated = bool(self._operatedBefore(set(map(identityOf, scans))))
        if self._said == KEPT or (isOperated and not (self.box.read() or self._isDeclined)):
            self._write(isOperated)

    def close(self) -> None:
        self._isDeclined = False

    def _operatedBefore(self, visits: set[Identity]) -> set[Identity]:
        return {
            earlier
            for earlier in self._operated
            for visit in visits
            if earlier.is_named and earlier.patient == visit.patient and "" < earlier.date <= visit.date
        }

    def _write(self, isTicked: bool) -> None:
        self.box.write(isTicked)
        self._isDeclined = False
        self._say(KEPT if isTicked else CLEARED)

    def _noteChange(self) -> None:
        """While the memory is paused, it is the scene that changes the box, as on closing."""
        isCleared, isScenesDoing = not self.box.read(), self._memory.paused
        self._isDeclined = isCleared and not isScenesDoing
        self._say(CLEARED if isCleared and isScenesDoing else "")

    def _say(self, text: str) -> None:
        self._said, self.note.text = text, f"<b>{text}</b>"
        self.note.setVisible(bool(text))
