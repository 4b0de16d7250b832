"""A comparison of results along time: its job, and its place in the scene."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import slicer

from SegmentationUncertaintyLib.assess.change.summary import Change, read_change
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.flags import Flag, worst_first
from SegmentationUncertaintyLib.io.results.folder import Output
from SegmentationUncertaintyLib.io.results.summary import SUMMARY_FILE
from SegmentationUncertaintyLib.report.change import wording
from SegmentationUncertaintySlicer import parts
from SegmentationUncertaintySlicer.record import SceneFolder
from SegmentationUncertaintySlicer.result import SceneResult
from SegmentationUncertaintySlicer.run import Job

LINE_COLOR = (0.0, 0.55, 0.85)


class SceneComparison(SceneFolder):
    mark = "SegmentationUncertainty.Comparison"
    output = Output.COMPARISON

    @cached_property
    def change(self) -> Change:
        return self.read(read_change, SUMMARY_FILE)

    @property
    def flags(self) -> list[Flag]:
        """The command flags a surgery between scans. The reverse can only be a tick that was lost."""
        isAfter = self.setting("PostOperative", [])
        first = isAfter.index(True) if any(isAfter) else len(isAfter)
        lost = [
            Flag(
                "post_operative_differs",
                f"Scan {first + 1} was analysed as post-operative, and the later scan {index + 1} was not, "
                "so its bounds may be too narrow. Analyse it again with Post-operative ticked, or check "
                "the order of the scans.",
            )
            for index in range(first, len(isAfter))
            if not isAfter[index]
        ]
        return worst_first([*lost, *self.change.qc.flags])

    def isOf(self, results: Sequence[SceneResult]) -> bool:
        """Tell whether exactly these results were compared."""
        compared = takewhile(bool, (self.node(f"scan{index}") for index in count()))
        return [*compared] == [result.record for result in results] and len(results) == len(self.change.times)

    def chart(self, index: int | None = None) -> Any:
        """Return the plot of one of `change.series`: by default the headline's, or else the first."""
        change = self.change
        if index is None:
            index = next(
                (n for n, series in enumerate(change.series) if series.structure == change.headline), 0
            )
        if not self.node(f"chart{index}"):
            series = change.series[index]
            label, points = wording.series_label(change, series), series.band(change.times)
            band = parts.Band(label, LINE_COLOR, [point[1:] for point in points])
            chart = parts.chart(
                self, label, wording.time_label(change), [point[0] for point in points], [band]
            )
            chart.SetTitle(f"Dotted: {wording.band_label(change)}")
            chart.SetYAxisTitle(f"{series.quantity.replace('_', ' ').capitalize()} ({series.unit})")
            self.setNode(f"chart{index}", None, chart)
        return self.node(f"chart{index}")


def job(results: Sequence[SceneResult], options: Mapping[str, Any], folder: Path) -> Job[SceneComparison]:
    if len({result.record for result in results}) < len(results):
        raise InputError("A result is chosen twice. Choose each once, oldest first.")
    folders = [folder / f"scan{index:03}" for index in range(len(results))]
    for result, own in zip(results, folders, strict=True):
        result.requireFresh()
        result.extract(own)
    out = folder / "result"

    def finish(_: str) -> SceneComparison:
        comparison = SceneComparison.packed(out, slicer.mrmlScene.GenerateUniqueName("Follow-up"))
        parts.makeFolder(comparison)
        for index, result in enumerate(results):
            comparison.setNode(f"scan{index}", None, result.record)
        comparison.remember("PostOperative", [result.summary.provenance.post_operative for result in results])
        return comparison

    return Job(
        words=["change", *folders],
        options={**options, "out": out},
        finish=finish,
        names={str(own): result.name for own, result in zip(folders, results, strict=True)},
        whyOutdated=lambda: next(filter(None, (result.whyGone() for result in results)), None),
    )
