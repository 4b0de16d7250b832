"""Lets the user say which structure each segment, label value or label of an nnU-Net is."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from SegmentationUncertaintyLib.core.catalogue import folded
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.label_tables import NNUNET_TABLE, Label, read_table
from SegmentationUncertaintyLib.methods.nnunet.folder import read_trained
from SegmentationUncertaintySlicer.examinations import LABEL_MAP, SEGMENTATION
from SegmentationUncertaintySlicer.handover import SEGMENT_NAMES
from SegmentationUncertaintySlicer.panel import fields

MOST_ROWS = 12
UNSAID = "Not said"
TIP = "Once you have said what one is, the others that are left at “Not said” are not measured."


class Matching:
    """One row for each part whose name the study does not know. A named segment has no values."""

    def __init__(self, study: Study, parameters: Callable[[], Any], changed: Callable[[], None]) -> None:
        self._study, self._parameters, self._changed = study, parameters, changed
        self._key = f"{study.name}.matched"
        self._known = {
            folded(name)
            for own, terms in study.structures.items()
            for name in (own, terms.label, *terms.other_names)
        }
        self._parts: list[Label] = []
        self._source = ""
        self._isWriting = False
        self._valuesOf: dict[tuple[str, int], list[int]] = {}
        self._form = fields.Form()
        self.widget = self._form.widget
        self._form.addWide(title := fields.richLabel())
        title.text = "<b>Say what each segment is</b>"
        offered = {None: UNSAID} | {name: terms.label for name, terms in study.structures.items()}
        self.rows = [(fields.richLabel(), fields.choice(offered)) for _ in range(MOST_ROWS)]
        self._lines = [fields.row(caption, field.widget, widest=0) for caption, field in self.rows]
        self._form.addWide(*self._lines)
        for _, field in self.rows:
            field.widget.toolTip = TIP
            field.onChange(self._store)

    @property
    def isNeeded(self) -> bool:
        return bool(self._parts)

    def refresh(self, masks: Sequence[Any], model: str | None) -> dict[str, Any]:
        """Return the arguments that say what the user chose."""
        parts = self._labelsOf(model) if model else [part for mask in masks for part in self._partsOf(mask)]
        self._parts = list(dict.fromkeys(parts))[:MOST_ROWS]
        # Another tool may mean something else by the same number, so a choice holds for its source alone.
        self._source = model or (masks[0].GetID() if masks else "")
        said = self._stored().get(self._source, {})
        self._isWriting = True
        for number, (line, (caption, field)) in enumerate(zip(self._lines, self.rows, strict=True)):
            line.setVisible(number < len(self._parts))
            if number < len(self._parts):
                caption.text = fields.escaped(self._parts[number].name)
                field.write(said.get(self._parts[number].name))
        self._isWriting = False
        chosen = {part: name for part in self._parts if (name := said.get(part.name))}
        terms = self._study.structures
        # An inner structure is part of those around it.
        labels = {
            name: [
                value
                for part, own in chosen.items()
                if {*terms[own].values} <= {*terms[name].values}
                for value in part.values
            ]
            for name in terms
            if name in {own for part, own in chosen.items() if part.values}
        }
        names = {part.name: terms[own].other_names[0] for part, own in chosen.items() if not part.values}
        return {
            "labels": [f"{name}={','.join(map(str, sorted({*values})))}" for name, values in labels.items()]
            or None,
            SEGMENT_NAMES: names or None,
        }

    def _partsOf(self, mask: Any) -> Iterator[Label]:
        if mask.IsA(SEGMENTATION):
            segmentation = mask.GetSegmentation()
            for identifier in segmentation.GetSegmentIDs():
                name = segmentation.GetSegment(identifier).GetName()
                if self._known.isdisjoint(map(folded, (name, identifier))):
                    yield Label(name, ())
        elif mask.IsA(LABEL_MAP) and (image := mask.GetImageData()):
            if (key := (mask.GetID(), image.GetMTime())) not in self._valuesOf:
                voxels = slicer.util.arrayFromVolume(mask)
                self._valuesOf[key] = np.unique(voxels[voxels > 0]).astype(int).tolist()
            yield from (Label(f"Label {value}", (value,)) for value in self._valuesOf[key])

    def _labelsOf(self, model: str) -> list[Label]:
        try:
            labels = read_table(read_trained(Path(model)).path / NNUNET_TABLE)
        except (InputError, OSError):
            # Apply says what is wrong with the folder.
            return []
        return [] if all(folded(label.name) in self._known for label in labels) else labels

    def _stored(self) -> dict[str, dict[str, str | None]]:
        return json.loads(self._parameters().GetParameter(self._key) or "{}")

    def _store(self) -> None:
        if not self._isWriting:
            said = {part.name: field.read() for part, (_, field) in zip(self._parts, self.rows, strict=False)}
            self._parameters().SetParameter(self._key, json.dumps(self._stored() | {self._source: said}))
            self._changed()
