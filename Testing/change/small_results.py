"""Small result folders of known content, made without sampling."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.core.conditions import Conditions
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.samples import Samples, StructureSamples
from SegmentationUncertaintyLib.report.result import write_result
from SegmentationUncertaintyLib.workflows.conclusion import conclude


def structure_samples(mask):
    """Return a list of masks as samples, or samples that all equal `mask` and fade across its edge."""
    if isinstance(mask, list):
        return StructureSamples.from_masks(np.array(mask), np.mean(mask, axis=0) > 0.5, np.mean(mask, axis=0))
    probability = ndimage.uniform_filter(mask.astype(np.float32), 3).clip(0, 1).round(4)
    # All samples have each piece, so its middle is sure however small it is.
    probability[mask & (probability == ndimage.maximum_filter(probability, 3))] = 1
    box = bounding_box(probability > 0)
    return StructureSamples.from_masks(np.array([mask[box]] * 2), mask[box], probability[box], box)


def small_result(
    out, study, masks, images, *, method=None, calibrated_share=None, shown=("t1c",), members=None, **others
):
    """`masks` is by phase and name, `images` by phase. Bounds may be set to plus or minus a share."""
    prediction = Prediction(
        conditions=Conditions(
            study=study,
            method=method or study_named(study).methods[-1].name,
            model=None,
            inputs=["t1c"],
            settings={},
        ),
        structures=study_named(study).described(next(iter(masks.values()))),
        phases={
            phase: Samples(
                images[phase].grid,
                {name: structure_samples(mask) for name, mask in named.items()},
                members=members,
            )
            for phase, named in masks.items()
        },
        slice_axis=0,
        backdrops={
            phase: dict.fromkeys(shown, replace(image, voxels=image.voxels.astype(np.uint8)))
            for phase, image in images.items()
        },
        **others,
    )
    result = conclude(prediction, Options(), [])
    if calibrated_share:
        result.summary.measurements[:] = [
            replace(
                cell,
                lower=cell.value * (1 - calibrated_share),
                upper=cell.value * (1 + calibrated_share),
                calibrated=True,
            )
            for cell in result.summary.measurements
        ]
    write_result(result, out)
    return out
