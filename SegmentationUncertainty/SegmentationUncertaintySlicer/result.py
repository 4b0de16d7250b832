"""A result in the scene."""

from functools import cached_property
from typing import Any

from SegmentationUncertaintyLib.catalogue import Phase, study_named
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.results.summary import SUMMARY_FILE, Summary, read_summary
from SegmentationUncertaintyLib.study import Study
from SegmentationUncertaintySlicer import segments
from SegmentationUncertaintySlicer.record import SceneFolder


class SceneResult(SceneFolder):
    """The roles of its nodes are "segmentation", "uncertainty" and "background" for each phase;
    "table", "chart" and "reference"; the inputs by their names; and after an update, "original".
    """

    mark = "SegmentationUncertainty.Result"

    @cached_property
    def summary(self) -> Summary:
        return self.read(read_summary, SUMMARY_FILE)

    @property
    def study(self) -> Study:
        return study_named(self.summary.study)

    @property
    def inputs(self) -> dict[str, Any]:
        """The analysed nodes that are still in the scene."""
        return {role: node for role in self.study.inputs if (node := self.node(role))}

    @property
    def decisions(self) -> dict[int, str]:
        """What the user has decided about regions since the result was computed, by their numbers."""
        return dict(self.setting("Decisions", []))

    @decisions.setter
    def decisions(self, decisions: dict[int, str]) -> None:
        self.remember("Decisions", list(decisions.items()))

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
        return bool(self.decisions or self.editedPhases())

    def requireFresh(self) -> None:
        if self.isStale():
            raise InputError(f"{self.name} was edited after it was measured. Update it first.")
