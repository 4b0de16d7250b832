"""The panel's choices, kept in the scene: they are saved with it, and reset when it closes."""

import json
from collections.abc import Callable
from typing import Any

import slicer

from SegmentationUncertaintySlicer.panel.fields import Field

FIRST, LAST = 100.0, -100.0


class Memory(slicer.util.VTKObservationMixin):
    """Binds fields to the parameter node, and calls `changed` when the user or the scene changes them."""

    def __init__(self, parameters: Callable[[], Any], changed: Callable[[], None]) -> None:
        super().__init__()
        self.parameters, self.changed = parameters, changed
        self._fields: dict[str, tuple[Field, Any]] = {}
        self._upheavals = 0
        # A node selector whose node goes moves on to the next one, which may be another patient's scan.
        # So while nodes come and go we disregard the fields, and afterwards we set them again.
        scene = slicer.mrmlScene
        for event in (scene.StartBatchProcessEvent, scene.NodeAboutToBeRemovedEvent):
            self.addObserver(scene, event, self._pause, priority=FIRST)
        for event in (scene.EndBatchProcessEvent, scene.NodeRemovedEvent):
            self.addObserver(scene, event, self._resume, priority=LAST)

    @property
    def paused(self) -> bool:
        """True while the fields change for another reason than the user's wish."""
        return self._upheavals > 0

    def keep(self, key: str, field: Field) -> Field:
        self._fields[key] = field, field.read()
        field.onChange(lambda: self._store(key, field))
        return field

    def keysOf(self, node: Any) -> list[str]:
        return [key for key, (field, _) in self._fields.items() if field.read() is node]

    def restore(self) -> None:
        if self.paused:
            return
        self._upheavals += 1
        try:
            parameters = self.parameters()
            for key, (field, default) in self._fields.items():
                if field.holdsNode:
                    value = parameters.GetNodeReference(key)
                else:
                    value = json.loads(parameters.GetParameter(key) or json.dumps(default))
                if value != field.read():
                    field.write(value)
        finally:
            self._upheavals -= 1
        self.changed()

    def _store(self, key: str, field: Field) -> None:
        if self.paused:
            return
        value = field.read()
        if field.holdsNode:
            self.parameters().SetNodeReferenceID(key, value.GetID() if value else None)
        else:
            self.parameters().SetParameter(key, json.dumps(value))
        self.changed()

    def _pause(self, *_: Any) -> None:
        self._upheavals += 1

    def _resume(self, *_: Any) -> None:
        self._upheavals = max(self._upheavals - 1, 0)
        self.restore()
