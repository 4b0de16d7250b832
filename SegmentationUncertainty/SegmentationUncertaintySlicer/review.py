"""A result's regions and samples: drawing them beside its contours, and deciding a region with one click.

Importing this imports SciPy and SimpleITK, so it waits until a review begins.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from SegmentationUncertaintyLib.core.boxes import placed
from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.io.results.names import samples_file
from SegmentationUncertaintyLib.io.results.summary import SUMMARY_FILE
from SegmentationUncertaintyLib.workflows.correction.decisions import Decision, strokes
from SegmentationUncertaintyLib.workflows.correction.lesions import lesion_decisions
from SegmentationUncertaintyLib.workflows.correction.regions import Region, rank_regions
from SegmentationUncertaintyLib.workflows.correction.views import (
    inner_contours,
    outer_contours,
    read_phases,
    sample_segments,
)
from SegmentationUncertaintySlicer import segments, surfaces, views
from SegmentationUncertaintySlicer.result import SceneResult

REGION_COLOR, REGION_PIXELS = (1.0, 0.0, 1.0), 3


class Review:
    """Regions and samples count from 1, as on the command line."""

    def __init__(self, result: SceneResult) -> None:
        self.result = result
        self._phases = result.read(read_phases, SUMMARY_FILE, *map(samples_file, result.summary.phases))
        self._structures = {structure.name: structure for structure in result.summary.structures}
        self.sampleCount = next(iter(self._phases.values())).count

    @cached_property
    def regions(self) -> list[Region]:
        return rank_regions(self._phases)

    def segmentOf(self, number: int) -> str:
        return self._structures[self.regions[number - 1].structure].segment_id

    def goTo(self, number: int) -> None:
        region = self.regions[number - 1]
        views.goTo(self.result, region.phase, region.position_lps_mm)

    def decide(self, number: int, decision: str) -> None:
        """Paint "accept", "reject" or "confirm" into the segmentation, in place of an earlier decision."""
        region = self.regions[number - 1]
        earlier = Decision(self.result.decisions.get(number, Decision.CONFIRM))
        self._repaint([(region, earlier)], [(region, Decision(decision))])
        self.result.decisions |= {number: decision}

    def decideLesion(self, number: int, decision: str) -> None:
        """Paint "accept" or "reject" likewise. What goes with a lesion depends on those that stay."""

        def regions(decisions: dict[int, str]) -> list[tuple[Region, Decision]]:
            chosen = ([n for n, made in decisions.items() if made == kind] for kind in ("accept", "reject"))
            rules = self.result.study.lesions
            assert rules
            return list(lesion_decisions(self._phases[None], rules, self.result.summary.lesions, *chosen))

        earlier = self.result.lesionDecisions
        self._repaint(regions(earlier), regions(earlier | {number: decision}))
        self.result.lesionDecisions |= {number: decision}

    def _repaint(self, undone: list[tuple[Region, Decision]], done: list[tuple[Region, Decision]]) -> None:
        phase = done[0][0].phase
        samples, node = self._phases[phase], self.result.node("segmentation", phase)
        if not (
            node and node.GetSegmentation().GetSegment(self._structures[done[0][0].structure].segment_id)
        ):
            raise InputError("This region's segment was deleted. Update, or discard the edits.")
        for region, decision in undone:
            for name, (mask, adding) in strokes(samples, region, decision).items():
                computed = placed(samples.structures[name].estimate, samples.structures[name].box, region.box)
                self._paint(node, name, mask & (computed != adding), region, adding=not adding)
        for region, decision in done:
            for name, (mask, adding) in strokes(samples, region, decision).items():
                self._paint(node, name, mask, region, adding=adding)

    def draw(self, *, region: int | None = None, bounds: bool = False, sample: int | None = None) -> None:
        """Draw a region, the inner and outer contours, or a sample, in the phase that is shown."""
        phase = views.shownPhase(self.result)
        drawn = list(self._contours(phase, bounds, sample))
        if region and (shown := self.regions[region - 1]).phase == phase:
            labelmap = segments.labelmap(shown.mask, shown.box, self._phases[phase].grid)
            drawn.append(surfaces.Guide(REGION_COLOR, labelmap, REGION_PIXELS))
        surfaces.drawGuides(drawn, self.result.node("segmentation", phase))

    def _contours(self, phase: Phase, bounds: bool, sample: int | None) -> Iterator[surfaces.Guide]:
        samples = self._phases[phase]
        contours = [*inner_contours(samples), *outer_contours(samples)] if bounds else []
        for contour in [*contours, *(sample_segments(samples, sample - 1) if sample else ())]:
            labelmap = segments.labelmap(contour.mask, contour.box, samples.grid)
            yield surfaces.Guide(self.result.colors[contour.name], labelmap)

    def _paint(self, node: Any, name: str, mask: Any, region: Region, *, adding: bool) -> None:
        identifier = self._structures[name].segment_id
        if node.GetSegmentation().GetSegment(identifier):
            segments.paint(node, identifier, mask, region.box, self._phases[region.phase].grid, adding=adding)
