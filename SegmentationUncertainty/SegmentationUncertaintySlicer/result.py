"""A result in the scene."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.core.catalogue import COLORS, Phase, study_named
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.results.names import SOURCES_FILE
from SegmentationUncertaintyLib.io.results.summary import SUMMARY_FILE, Summary, read_summary
from SegmentationUncertaintySlicer import segments
from SegmentationUncertaintySlicer.record import SceneFolder
from SegmentationUncertaintySlicer.workspace import PREFIX


class SceneResult(SceneFolder):
    """The roles of its nodes are "segmentation", "uncertainty", "overlay", "surface" and "background" for
    each phase; "table", "chart" and "reference"; the inputs by their names; and after an update, "original".
    """

    mark = "SegmentationUncertainty.Result"

    @cached_property
    def summary(self) -> Summary:
        return self.read(read_summary, SUMMARY_FILE)

    @cached_property
    def sources(self) -> dict[str, Path]:
        """The files that were analysed, by role. Users may delete this list before they share a result."""
        try:
            given = self.read(lambda folder: json.loads((folder / SOURCES_FILE).read_bytes()), SOURCES_FILE)
        except InputError:
            return {}
        return {role: Path(path) for role, path in given.items()}

    @cached_property
    def colors(self) -> dict[str, tuple[float, ...]]:
        """How the structures are drawn. Warm colours would be lost in the overlay, so they give way."""
        own = {part.name: part.color for part in self.summary.structures}
        if all(color in COLORS or color[0] < max(color[1:]) for color in own.values()):
            return own
        return {name: COLORS[position % len(COLORS)] for position, name in enumerate(own)}

    @property
    def study(self) -> Study:
        return study_named(self.summary.study)

    @property
    def inputs(self) -> dict[str, Any]:
        """The analysed nodes that are still in the scene."""
        return {role: node for role in self.study.inputs if (node := self.node(role))}

    def scans(self) -> list[Any]:
        """Return what was analysed: the nodes that are still in the scene, and the user's own files."""
        files = {role: path for role, path in self.sources.items() if PREFIX not in str(path)}
        return [*filter(None, map((files | self.inputs).get, self.study.inputs))]

    @property
    def decisions(self) -> dict[int, str]:
        """What the user has decided about regions since the result was computed, by their numbers."""
        return dict(self.setting("Decisions", []))

    @decisions.setter
    def decisions(self, decisions: dict[int, str]) -> None:
        self.remember("Decisions", list(decisions.items()))

    @property
    def lesionDecisions(self) -> dict[int, str]:
        """The same for lesions."""
        return dict(self.setting("LesionDecisions", []))

    @lesionDecisions.setter
    def lesionDecisions(self, decisions: dict[int, str]) -> None:
        self.remember("LesionDecisions", list(decisions.items()))

    def setSegmentation(self, phase: Phase, node: Any, measured: segments.Fingerprint) -> None:
        """`measured` stands for the voxels to which the numbers belong."""
        self.setNode("segmentation", phase, node)
        self.remember(f"Measured.{phase}", measured)

    def editedPhases(self) -> list[Phase]:
        return [
            phase
            for phase in self.summary.phases
            if (node := self.node("segmentation", phase))
            and not segments.areSame(segments.fingerprint(node), self.setting(f"Measured.{phase}", {}))
        ]

    def isStale(self) -> bool:
        """Tell whether there are corrections that the numbers do not yet follow."""
        return bool(self.decisions or self.lesionDecisions or self.editedPhases())

    def requireFresh(self) -> None:
        if self.isStale():
            raise InputError(f"{self.name} was edited after it was measured. Update it first.")
