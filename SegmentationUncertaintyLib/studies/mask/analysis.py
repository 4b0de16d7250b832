"""From an image, and its mask if it has one, to samples."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from SegmentationUncertaintyLib.analysis import Source, analyse, image_from
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.flags import Flag
from SegmentationUncertaintyLib.images.boxes import enclosing_box, widened
from SegmentationUncertaintyLib.images.grid import Grid
from SegmentationUncertaintyLib.images.image import Image
from SegmentationUncertaintyLib.images.intensity import repaired
from SegmentationUncertaintyLib.labels import LabelMap
from SegmentationUncertaintyLib.methods.crf import CrfSampler
from SegmentationUncertaintyLib.methods.sampler import Prepared, Sampler
from SegmentationUncertaintyLib.options import Labels
from SegmentationUncertaintyLib.outlines import MaskSource, Outline, listed, read_outlines, source_name
from SegmentationUncertaintyLib.progress import Progress, portion, silent
from SegmentationUncertaintyLib.quality.image_quality import image_quality
from SegmentationUncertaintyLib.results.prediction import Prediction
from SegmentationUncertaintyLib.results.result import Result
from SegmentationUncertaintyLib.samples import Samples
from SegmentationUncertaintyLib.studies.mask import STUDY
from SegmentationUncertaintyLib.studies.mask.backdrop import faceless, surroundings
from SegmentationUncertaintyLib.studies.mask.sampling import sample_outline
from SegmentationUncertaintyLib.studies.mask.stack import image_stack, require_contrast, stacked
from SegmentationUncertaintyLib.study import ReferenceOn
from SegmentationUncertaintyLib.unet.stack import Stack

UNSEEN_CONTRAST = 0.4


def analyse_mask(*, image: Source, mask: MaskSource | None = None, **arguments: Any) -> Result:
    """Say how far to trust a segmentation. It stays the point estimate, voxel for voxel. See `analyse`.

    `mask` is a label map, a .seg.nrrd or a probability map. Without it, `model` segments the image.
    """
    return analyse(STUDY.name, image=image, mask=mask, **arguments)


@dataclass(frozen=True)
class MaskedImage(Prepared):
    """`flags` gathers what reading and sampling notice."""

    image: Image
    outlines: list[Outline]
    flags: list[Flag]

    def stack(self, channels: Sequence[str]) -> Stack:
        return image_stack(self.image)


class OutlineSampler(CrfSampler):
    def sample(self, scans: Prepared, progress: Progress = silent, *, preview: bool = False) -> Samples:
        assert isinstance(scans, MaskedImage)
        sizes = np.array([np.count_nonzero(outline.mask) for outline in scans.outlines])
        ends = np.r_[0, np.cumsum(np.sqrt(sizes))] / np.sqrt(sizes).sum()
        structures, unseen = {}, []
        for index, outline in enumerate(scans.outlines):
            name, step = outline.structure.name, portion(progress, *ends[index : index + 2])
            structures[name], contrast = sample_outline(outline, scans.image, self, step)
            if sizes[index] and contrast is not None and contrast < UNSEEN_CONTRAST:
                unseen.append(name)
        if unseen:
            message = (
                f"The image shows no edge along most of the outline of {listed(unseen)}, so it cannot "
                "confirm it. Check that the segmentation belongs to this image."
            )
            scans.flags.append(Flag("outline_not_seen", message))
        return Samples(scans.image.grid, structures)


def training_stacks(
    images: Mapping[str, Image], channels: Sequence[str], reference_on: ReferenceOn
) -> Iterator[tuple[Stack, np.ndarray]]:
    stack = image_stack(images["image"])
    yield stack, reference_on(None, images["image"], stack.grid)


def predict(inputs: Mapping[str, Any], sampler: Sampler, progress: Progress) -> Prediction:
    if ("mask" in inputs) == sampler.method.uses_model:
        raise InputError("Give an image, and either its mask or a model made by `train mask`.")
    image = image_from(inputs["image"])
    require_contrast(image)
    image, flags = repaired(image, "given")
    outlines, mask_flags = (
        _read_mask(inputs["mask"], image.grid, sampler.options.labels) if "mask" in inputs else ([], [])
    )
    if "mask" in inputs and not any(outline.mask.any() for outline in outlines):
        raise InputError(
            f"{source_name(inputs['mask'])} is empty within the image. Give a mask that outlines something."
        )
    scans = MaskedImage(image, outlines, flags + mask_flags)
    samples = sampler.sample(scans, portion(progress, 0.15, 1)).resampled(image.grid)

    boxes = [part.box for part in samples.structures.values() if part.probability.any()]
    around = enclosing_box(boxes or [tuple(slice(0, size) for size in image.grid.shape)])
    shown = surroundings(image, around)
    planes = stacked(shown)
    close = image.grid.cropped(widened(around, shown.grid.spacing_mm, image.grid))
    quality = image_quality(
        replace(planes, voxels=planes.voxels / np.float32(255)), planes.grid.box_covering(close)
    )
    across = np.linalg.solve(image.grid.index_to_lps[:3, :3], stacked(image).grid.index_to_lps[:3, 0])
    return Prediction(
        conditions=sampler.conditions(inputs),
        structures=[outline.structure for outline in outlines] or STUDY.described(samples.structures),
        phases={None: samples},
        slice_axis=int(np.abs(across).argmax()),
        backdrops={None: {"image": faceless(shown, image, samples)}},
        image_quality={f"given/{name}": value for name, value in quality.items()},
        flags=scans.flags,
    )


def _read_mask(source: MaskSource, grid: Grid, labels: Labels | None) -> tuple[list[Outline], list[Flag]]:
    outlines, flags = read_outlines(source, grid)
    label_map = LabelMap(source_name(source), outlines, grid, STUDY)
    if labels:
        return list(label_map.stated(labels).values()), flags
    if not label_map.is_named:
        label_map.plausible([{}])
    return outlines, flags
