"""The job of analysing one study."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.catalogue import STUDIES
from SegmentationUncertaintySlicer.handover import Handover
from SegmentationUncertaintySlicer.loading import loadResult
from SegmentationUncertaintySlicer.preview import Preview
from SegmentationUncertaintySlicer.result import SceneResult
from SegmentationUncertaintySlicer.run import Job


def job(
    command: str, arguments: Mapping[str, Any], folder: Path, *, previewed: bool = False
) -> Job[SceneResult]:
    """Among the `arguments`, the study's inputs are nodes or paths."""
    roles = STUDIES[command].inputs if command in STUDIES else ()
    handover = Handover({role: arguments[role] for role in roles if arguments.get(role) is not None}, folder)
    out = folder / "result"
    # A cine has none, because the frame in the views need not be end diastole.
    scan = handover.reference if previewed and command != "mask" and "cine" not in handover.paths else None
    preview = Preview(folder / "preview.seg.nrrd", scan) if scan else None
    return Job(
        words=[command],
        options={**arguments, **handover.paths, "out": out, "preview": preview and preview.path},
        finish=lambda _: loadResult(out, handover.nodes, handover.reference),
        names=handover.names,
        originals=handover.originals,
        whyOutdated=handover.whyOutdated,
        preview=preview,
    )
