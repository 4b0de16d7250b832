"""From an image, and its mask if it has one, to samples."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from SegmentationUncertaintyLib.assess.calibration.calibration import read_calibrations
from SegmentationUncertaintyLib.assess.quality.image_quality import image_quality
from SegmentationUncertaintyLib.core.boxes import enclosing_box, widened
from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.core.flags import Flag
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.intensity import repaired
from SegmentationUncertaintyLib.core.network_input import NetworkInput
from SegmentationUncertaintyLib.core.options import Labels
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.progress import Progress, portion, silent
from SegmentationUncertaintyLib.core.resources import FITS
from SegmentationUncertaintyLib.core.sampler import Given, Prepared, Sampler
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.core.study import ReferenceOn
from SegmentationUncertaintyLib.io.faces import left_out_flag, on_a_face
from SegmentationUncertaintyLib.io.images.in_memory import image_from
from SegmentationUncertaintyLib.io.images.skin import Skin
from SegmentationUncertaintyLib.io.input_files import several
from SegmentationUncertaintyLib.io.labels import LabelMap
from SegmentationUncertaintyLib.io.outlines import MaskSource, Outline, listed, read_outlines, source_name
from SegmentationUncertaintyLib.io.stored import read_json
from SegmentationUncertaintyLib.methods.crf.samplers import CrfSampler
from SegmentationUncertaintyLib.methods.masks.matching import Votes, matched, require_distinct
from SegmentationUncertaintyLib.methods.masks.pooling import pooled
from SegmentationUncertaintyLib.studies.mask import STUDY
from SegmentationUncertaintyLib.studies.mask.backdrop import faceless, skin_of, surroundings
from SegmentationUncertaintyLib.studies.mask.evidence import OutlineWeights
from SegmentationUncertaintyLib.studies.mask.sampling import sample_outline
from SegmentationUncertaintyLib.studies.mask.stack import image_stack, require_contrast, stacked
from SegmentationUncertaintyLib.studies.mask.uniform import blanked_patch_flags

UNSEEN_CONTRAST = 0.4
OUTLINE_WEIGHTS = FITS / "mask-outline.json"
# More segments share the work that these few would take, on coarser lattices and with fewer samples.
FEW_SEGMENTS, LEAST_SHARE, SAMPLES_OF_MANY_SEGMENTS = 16, 0.15, 16


@dataclass(frozen=True)
class MaskedImage(Prepared):
    """`flags` gathers what reading and sampling notice."""

    image: Image
    votes: list[Votes]
    flags: list[Flag]

    @property
    def outlines(self) -> list[Outline]:
        """Those of the first opinion."""
        return [outline for vote in self.votes if (outline := vote.outlines[0])]

    def stack(self, channels: Sequence[str]) -> NetworkInput:
        return image_stack(self.image)


class OutlineSampler(CrfSampler):
    @cached_property
    def weights(self) -> OutlineWeights:
        """The fitted ones, or those of the user's calibration, which thus outlives a new fit."""
        own = read_calibrations(Path(self.options.calibration)) if self.options.calibration else []
        if earlier := [
            known.conditions.settings["outline"] for known in own if "outline" in known.conditions.settings
        ]:
            try:
                return msgspec.convert(earlier[0], OutlineWeights)
            except msgspec.ValidationError as error:
                raise InputError(
                    private(self.options.calibration),
                    " is damaged (",
                    private(error, "<cause>"),
                    "). Calibrate again.",
                ) from error
        return read_json(OUTLINE_WEIGHTS, OutlineWeights, "Install the package again.")

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"outline": asdict(self.weights)}

    def sample(self, scans: Prepared, progress: Progress = silent, *, preview: bool = False) -> Samples:
        assert isinstance(scans, MaskedImage)
        sizes = np.array([np.count_nonzero(outline.mask) for outline in scans.outlines])
        ends = np.r_[0, np.cumsum(np.sqrt(sizes))] / np.sqrt(sizes).sum()
        share = max(min(FEW_SEGMENTS / len(sizes), 1), LEAST_SHARE)
        if share < 1 and not self.options.samples:
            self.count = SAMPLES_OF_MANY_SEGMENTS
        structures, unseen = {}, []
        for index, outline in enumerate(scans.outlines):
            name, step = outline.structure.name, portion(progress, *ends[index : index + 2])
            structures[name], contrast = sample_outline(
                outline, scans.image, self, self.weights, step, share=share
            )
            if sizes[index] and contrast is not None and contrast < UNSEEN_CONTRAST:
                unseen.append(name)
        if unseen:
            message = (
                f"The image shows no edge along most of the outline of {listed(unseen)}, so it cannot "
                "confirm it. Check that the segmentation belongs to this image."
            )
            scans.flags.append(Flag("outline_not_seen", message))
        return Samples(scans.image.grid, structures)


class VoteSampler(Sampler):
    def sample(self, scans: Prepared, progress: Progress = silent, *, preview: bool = False) -> Samples:
        assert isinstance(scans, MaskedImage)
        progress(0, "Pooling the opinions")
        self.count = len(scans.votes[0].outlines)
        return pooled(scans.votes, scans.image.grid)


def training_stacks(
    images: Mapping[str, Image], channels: Sequence[str], reference_on: ReferenceOn
) -> Iterator[tuple[NetworkInput, np.ndarray]]:
    stack = image_stack(images["image"])
    yield stack, reference_on(None, images["image"], stack.grid)


def predict(inputs: Mapping[str, Any], sampler: Sampler, progress: Progress) -> Prediction:
    if ("mask" in inputs) == sampler.method.uses_model:
        raise InputError(
            "Give an image, and either its mask or a model: an nnU-Net, or a model made by `train mask`."
        )
    image = image_from(inputs["image"])
    require_contrast(image)
    image, flags = repaired(image, "given")
    sources = several(inputs.get("mask"))
    if any(isinstance(source, Path | str) and source == inputs["image"] for source in sources):
        _require_drawing(Path(inputs["image"]))
    skin, labels = skin_of(image), sampler.options.labels
    votes, mask_flags = _read_masks(sources, image.grid, labels, skin) if sources else ([], [])
    scans = MaskedImage(image, votes, flags + mask_flags)
    read = Given({"image": image}, image.grid) if sampler.reads_given_scans else scans
    samples = sampler.sample(read, portion(progress, 0.15, 1)).resampled(image.grid)

    boxes = [part.box for part in samples.structures.values() if part.probability.any()]
    around = enclosing_box(boxes or [tuple(slice(0, size) for size in image.grid.shape)])
    shown = surroundings(image, around)
    kept = faceless(shown, skin, samples) if skin else shown
    if skin and sampler.method.dice_map:
        scans.flags.extend(blanked_patch_flags(samples, shown, kept))
    planes = stacked(shown)
    close = image.grid.cropped(widened(around, shown.grid.spacing_mm, image.grid))
    quality = image_quality(
        replace(planes, voxels=planes.voxels / np.float32(255)), planes.grid.box_covering(close)
    )
    across = np.linalg.solve(image.grid.index_to_lps[:3, :3], stacked(image).grid.index_to_lps[:3, 0])
    return Prediction(
        conditions=sampler.conditions(inputs),
        structures=[vote.structure for vote in votes] or STUDY.described(samples.structures),
        phases={None: samples},
        slice_axis=int(np.abs(across).argmax()),
        backdrops={None: {"image": kept}},
        is_oriented=image.is_oriented,
        image_quality={f"given/{name}": value for name, value in quality.items()},
        flags=scans.flags,
    )


def _require_drawing(path: Path) -> None:
    from SegmentationUncertaintyLib.io.images.formats import refusing
    from SegmentationUncertaintyLib.io.images.series import find_drawing

    with refusing(path):
        if path.is_dir() and not find_drawing(path):
            raise InputError(
                "it is the image, and holds no SEG or RTSTRUCT. Give its segmentation as the mask."
            )


def _read_masks(
    sources: Sequence[MaskSource], grid: Grid, labels: Labels | None, skin: Skin | None
) -> tuple[list[Votes], list[Flag]]:
    require_distinct(sources)
    opinions, flags = [], []
    for number, source in enumerate(sources, 1):
        outlines, own_flags = read_outlines(source, grid, labels)
        label_map = LabelMap(source_name(source), outlines, grid, STUDY)
        if labels:
            label_map = replace(label_map, outlines=list(label_map.stated(labels).values()))
        elif not label_map.is_named:
            label_map.plausible([{}])
        if skin and not labels and (faces := on_a_face(outlines, grid, skin)):
            own_flags += [left_out_flag(face, grid) for face in faces]
            label_map = replace(label_map, outlines=[each for each in outlines if each not in faces])
            if not any(outline.mask.any() for outline in label_map.outlines):
                raise InputError(
                    private(label_map.name),
                    " only follows the skin, so its result may show a face. If this is no head, name what to "
                    "measure with --labels.",
                )
        opinions.append(label_map)
        whose = f"Opinion {number}: " * (len(sources) > 1)
        flags += [replace(flag, message=whose + flag.message) for flag in own_flags]
    if not any(outline.mask.any() for opinion in opinions for outline in opinion.outlines):
        raise InputError(
            private(opinions[0].name), " is empty within the image. Give a mask that outlines something."
        )
    votes, doubts = matched(opinions, grid, keep_empty=bool(labels))
    return votes, flags + doubts
