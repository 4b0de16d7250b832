"""The job of analysing one study."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.core.catalogue import studies
from SegmentationUncertaintyLib.core.declarations import Form
from SegmentationUncertaintyLib.io.input_files import input_of, regrouped
from SegmentationUncertaintySlicer.handover import SEGMENT_NAMES, Handover
from SegmentationUncertaintySlicer.loading import loadResult
from SegmentationUncertaintySlicer.preview import Preview
from SegmentationUncertaintySlicer.result import SceneResult
from SegmentationUncertaintySlicer.run import Job


def job(
    command: str, arguments: Mapping[str, Any], folder: Path, *, previewed: bool = False
) -> Job[SceneResult]:
    """Among the `arguments`, the study's inputs are nodes or paths, or lists of them."""
    study = studies().get(command)
    handover = Handover(study.all_inputs if study else {}, arguments, folder)
    out = folder / "result"
    # A sequence has none, because the frame in the views need not be the one that is segmented first.
    # A second opinion has none either: its contours are the given ones.
    without = [*study.inputs_of(Form.SEQUENCE), *study.judged_inputs] if study else []
    isStill = study and study.previews and handover.paths.keys().isdisjoint(without)
    scan = handover.reference if previewed and isStill else None
    preview = Preview(folder / "preview.seg.nrrd", scan, handover.nodes) if scan else None
    options = {name: value for name, value in arguments.items() if name == input_of(name) != SEGMENT_NAMES}
    return Job(
        words=[command],
        options={**options, **regrouped(handover.paths), "out": out, "preview": preview and preview.path},
        finish=lambda _: loadResult(out, handover.nodes, handover.reference),
        names=handover.names,
        originals=handover.originals,
        whyOutdated=handover.whyOutdated,
        preview=preview,
    )
