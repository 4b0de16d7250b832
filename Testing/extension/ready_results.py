"""Small result folders, written by the library from made-up samples."""

import numpy as np

from SegmentationUncertaintyLib.core.conditions import Conditions
from SegmentationUncertaintyLib.core.cycle import VolumeCurve
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.report.result import write_result
from SegmentationUncertaintyLib.studies.cardiac import STUDY as CARDIAC
from SegmentationUncertaintyLib.workflows.conclusion import conclude
from Testing.builders import HEART_GRID, heart_labels, sampled_balls, structure_of

BRAIN_FLAG = Flag("test", "Look at <b>this</b> & that.", Severity.FAIL, position_lps_mm=(22.0, 24.0, 18.0))
HEART_FLAG = Flag("test", "Look at the apex.", phase="es", position_lps_mm=(80.0, 60.0, 70.0))
CURVE_ML = [[150, 145, 155], [110, 105, 115], [70, 60, 80]]


def write_brain(out, **changes):
    """A ball on `BALL_GRID`, uncertain from 8 to 16 mm."""
    return written_as(sampled_balls(np.linspace(8, 16, 9), flags=[BRAIN_FLAG], **changes), out)


def write_heart(out):
    """A heart on `HEART_GRID`, as from a cine."""
    phases, backdrops = {}, {}
    for phase, cavity_mm in (("ed", 26), ("es", 18)):
        labels = [heart_labels(cavity_mm + change) for change in (-2, -1, 0, 1, 2)]
        masks = {name: structure_of(np.isin(labels, values)) for name, values in CARDIAC.labels.items()}
        phases[phase] = Samples(HEART_GRID, masks)
        backdrops[phase] = {"cine": Image(np.array([10, 150, 60, 200], np.uint8)[labels[2]], HEART_GRID)}
    prediction = Prediction(
        conditions=Conditions(study="cardiac", method="unet", model="0", inputs=["ed", "es"], settings={}),
        structures=CARDIAC.described(CARDIAC.labels),
        phases=phases,
        slice_axis=0,
        backdrops=backdrops,
        flags=[HEART_FLAG],
        sources={"cine": out.with_name("cine.nrrd")},
        curve=VolumeCurve(
            times_ms=[0, 200, 400], volumes_ml=dict.fromkeys(CARDIAC.labels, CURVE_ML), ed_frame=0, es_frame=2
        ),
    )
    return written_as(prediction, out)


def written_as(prediction, out):
    write_result(conclude(prediction, Options(), []), out)
    return out
