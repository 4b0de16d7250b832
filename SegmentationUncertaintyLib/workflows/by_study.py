"""`analyse` for each of our own studies, with its inputs by name."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.core.cine import Cine
from SegmentationUncertaintyLib.io.images.in_memory import Source
from SegmentationUncertaintyLib.io.outlines import MaskSource
from SegmentationUncertaintyLib.report.result import Result
from SegmentationUncertaintyLib.workflows.analysis import analyse


def analyse_brain(
    *,
    t1: Source | None = None,
    t1c: Source | None = None,
    t2: Source | None = None,
    flair: Source | None = None,
    **arguments: Any,
) -> Result:
    """Segment a glioma from any sequences but a plain T1 alone, raw or prepared. See `analyse`."""
    return analyse("brain", t1=t1, t1c=t1c, t2=t2, flair=flair, **arguments)


def analyse_cardiac(
    *,
    ed: Source | None = None,
    es: Source | None = None,
    cine: Path | str | Cine | None = None,
    **arguments: Any,
) -> Result:
    """Segment both ventricles, from the short-axis stack at two phases or over the cycle. See `analyse`.

    `ed_frame` and `es_frame` choose a cine's frames, and `height_cm` with `weight_kg` adds indexed values.
    `heart_rate_bpm` adds cardiac output, and overrules the rate in a DICOM cine.
    """
    return analyse("cardiac", ed=ed, es=es, cine=cine, **arguments)


def analyse_mask(
    *, image: Source, mask: MaskSource | Sequence[MaskSource] | None = None, **arguments: Any
) -> Result:
    """Say how far to trust a segmentation. It stays the point estimate, voxel for voxel. See `analyse`.

    `mask` is a label map, a .seg.nrrd, a probability map, a folder of masks, a DICOM SEG or an RTSTRUCT. A
    list holds opinions of the same structures, which are the samples. Without it, `model` segments the image.
    """
    return analyse("mask", image=image, mask=mask, **arguments)
