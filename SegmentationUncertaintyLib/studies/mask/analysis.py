"""Any image, with a segmentation from any tool or from the user's own U-Net."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from SegmentationUncertaintyLib.catalogue import MASK, Structure, structure
from SegmentationUncertaintyLib.conditions import Conditions
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.flags import Flag
from SegmentationUncertaintyLib.images.boxes import enclosing_box, widened
from SegmentationUncertaintyLib.images.grid import Box
from SegmentationUncertaintyLib.images.image import Image
from SegmentationUncertaintyLib.images.intensity import repaired
from SegmentationUncertaintyLib.options import Options
from SegmentationUncertaintyLib.outlines import MaskSource, listed, read_outlines, source_name
from SegmentationUncertaintyLib.progress import Progress, portion, silent
from SegmentationUncertaintyLib.quality.image_quality import image_traits
from SegmentationUncertaintyLib.results.prediction import Prediction
from SegmentationUncertaintyLib.results.result import Result
from SegmentationUncertaintyLib.samples import Samples
from SegmentationUncertaintyLib.studies.common import (
    Source,
    backdrop,
    crf_conditions,
    image_from,
    model_folder,
    run,
)
from SegmentationUncertaintyLib.studies.mask.checks import segment_flags
from SegmentationUncertaintyLib.studies.mask.sampling import (
    MASK_CRF_SETTINGS,
    sample_outline,
    strides_for,
    thinned,
)
from SegmentationUncertaintyLib.studies.mask.stack import image_stack, require_contrast, stacked
from SegmentationUncertaintyLib.unet.loading import open_model

UNSEEN_CONTRAST = 0.4
SHOWN_MARGIN_MM = 45.0
SHOWN_PERCENTILES = (1.0, 99.5)
MOST_SHOWN_VOXELS = 2**22
MOST_WINDOWED_VOXELS = 2**18


def analyse_mask(
    *,
    image: Source,
    mask: MaskSource | None = None,
    out: Path | str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Result:
    """Say how far to trust a segmentation. It stays the point estimate, voxel for voxel.

    Parameters
    ----------
    image
        A volume of any modality.
    mask
        A label map, a .seg.nrrd or a probability map. Without it, the option `model` segments the image.
    out
        The result folder to write, if any.
    options
        The fields of `Options`.
    """
    inputs = {"image": image} if mask is None else {"image": image, "mask": mask}
    chosen = Options(**options)
    return run(
        partial(sample_mask, inputs, chosen), inputs, chosen, out=out, overwrite=overwrite, progress=progress
    )


def sample_mask(
    inputs: Mapping[str, Any],
    options: Options,
    progress: Progress = silent,
    *,
    blind_to: str | None = None,
) -> Prediction:
    """`blind_to` names a patient whom no network that is used may have seen."""
    if "image" not in inputs or ("mask" in inputs) == bool(options.model):
        raise InputError("Give an image, and either its mask or a model made by `train mask`.")
    if options.method_for(MASK) == "unet" and not options.model:
        raise InputError("The method unet needs a model made by `train mask`, in place of the mask.")
    progress(0, "Reading the image")
    image = image_from(inputs["image"])
    require_contrast(image)
    image, flags = repaired(image, "given")
    if options.model:
        return _sample_unet(image, flags, options, portion(progress, 0.1, 1), blind_to)
    return _sample_crf(image, inputs["mask"], flags, options, portion(progress, 0.1, 1))


def _sample_crf(
    image: Image, mask: MaskSource, flags: list[Flag], options: Options, progress: Progress
) -> Prediction:
    progress(0, "Reading the mask")
    outlines, mask_flags = read_outlines(mask, image.grid)
    sizes = np.array([np.count_nonzero(one.mask) for one in outlines])
    if not sizes.any():
        raise InputError(
            f"{source_name(mask)} is empty within the image. Give a mask that outlines something."
        )
    ends = 0.1 + 0.9 * np.r_[0, np.cumsum(np.sqrt(sizes))] / np.sqrt(sizes).sum()
    structures, unseen = {}, []
    for index, outline in enumerate(outlines):
        name = outline.structure.name
        structures[name], contrast = sample_outline(
            outline, image, options, portion(progress, *ends[index : index + 2])
        )
        if sizes[index] and contrast is not None and contrast < UNSEEN_CONTRAST:
            unseen.append(name)
    if unseen:
        message = (
            f"The image shows no edge along most of the outline of {listed(unseen)}, so it cannot confirm "
            "it. Check that the segmentation belongs to this image."
        )
        mask_flags.append(Flag("outline_not_seen", message))
    conditions = Conditions(
        study=MASK.name,
        method="crf",
        model=None,
        inputs=["image", "mask"],
        settings={"samples": options.sample_count("crf")} | crf_conditions(MASK_CRF_SETTINGS, options),
    )
    described = [one.structure for one in outlines]
    return _sampled(
        conditions, described, Samples(image.grid, structures), image, flags + mask_flags, options
    )


def _sample_unet(
    image: Image, flags: list[Flag], options: Options, progress: Progress, blind_to: str | None
) -> Prediction:
    progress(0, "Loading the model")
    ensemble = open_model(model_folder(MASK, options), MASK.name, device=options.device, blind_to=blind_to)
    from SegmentationUncertaintyLib.unet.sampler import sample_unet, suspect_region

    progress(0.1, "Finding the structures")
    stack, count = image_stack(image), options.sample_count("unet")
    region = suspect_region(ensemble, stack)
    samples = sample_unet(
        ensemble, stack, region, count=count, seed=options.seed, progress=portion(progress, 0.25, 1)
    )
    conditions = Conditions(
        study=MASK.name, method="unet", model=ensemble.digest, inputs=["image"], settings={"samples": count}
    )
    described = [structure(name, position) for position, name in enumerate(samples.structures)]
    return _sampled(conditions, described, samples.resampled(image.grid), image, flags, options)


def _sampled(
    conditions: Conditions,
    structures: list[Structure],
    samples: Samples,
    image: Image,
    flags: list[Flag],
    options: Options,
) -> Prediction:
    boxes = [one.box for one in samples.structures.values() if one.probability.any()]
    around = enclosing_box(boxes or [tuple(slice(0, size) for size in image.grid.shape)])
    shown = _backdrop(image, around)
    planes = stacked(shown)
    close = image.grid.cropped(widened(around, shown.grid.spacing_mm, image.grid))
    traits = image_traits(
        replace(planes, voxels=planes.voxels / np.float32(255)), planes.grid.box_covering(close)
    )
    across = np.linalg.solve(image.grid.index_to_lps[:3, :3], stacked(image).grid.index_to_lps[:3, 0])
    return Prediction(
        conditions=conditions,
        structures=structures,
        phases={None: samples},
        slice_axis=int(np.abs(across).argmax()),
        backdrops={None: {"image": shown}},
        traits={f"given/{name}": value for name, value in traits.items()},
        flags=[*flags, *segment_flags(samples)],
        details={"seed": options.seed},
    )


def _backdrop(image: Image, around: Box) -> Image:
    """Return the surroundings of the structures, in a window that suits the structures themselves."""
    near = _at_most(MOST_WINDOWED_VOXELS, image.cropped(around)).voxels
    black, white = np.percentile(near.astype(float), SHOWN_PERCENTILES).tolist()
    shown = image.cropped(widened(around, SHOWN_MARGIN_MM, image.grid))
    return backdrop(
        _at_most(MOST_SHOWN_VOXELS, shown), black, white if white > black else black + (abs(black) or 1)
    )


def _at_most(count: int, image: Image) -> Image:
    return thinned(image, strides_for(image.voxels.size / count, image.grid))
