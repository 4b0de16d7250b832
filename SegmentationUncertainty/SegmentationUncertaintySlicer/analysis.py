"""The job of analysing one study."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.catalogue import STUDIES
from SegmentationUncertaintySlicer.handover import Handover
from SegmentationUncertaintySlicer.loading import loadResult
from SegmentationUncertaintySlicer.result import SceneResult
from SegmentationUncertaintySlicer.run import Job


def job(command: str, arguments: Mapping[str, Any], folder: Path) -> Job[SceneResult]:
    """Among the `arguments`, the study's inputs are nodes or paths."""
    roles = STUDIES[command].inputs if command in STUDIES else ()
    handover = Handover({role: arguments[role] for role in roles if arguments.get(role) is not None}, folder)
    out = folder / "result"
    return Job(
        words=[command],
        options={**arguments, **handover.paths, "out": out},
        finish=lambda _: loadResult(out, handover.nodes, handover.reference),
        names=handover.names,
        originals=handover.originals,
        whyOutdated=handover.whyOutdated,
    )
