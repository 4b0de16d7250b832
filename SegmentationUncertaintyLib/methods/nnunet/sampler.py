"""Samples from a trained nnU-Net: its own segmentation is the estimate, and each member draws a few."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk
from scipy.special import logit

from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.catalogue import Structure
from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.progress import Progress, silent
from SegmentationUncertaintyLib.core.sampler import Given, Prepared, Sampler
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.io.outlines import Outline
from SegmentationUncertaintyLib.methods.masks.pooling import structure_samples, with_estimate
from SegmentationUncertaintyLib.methods.nnunet.folder import Member, TrainedFolder, read_trained
from SegmentationUncertaintyLib.methods.nnunet.matching import channel_inputs, structure_labels
from SegmentationUncertaintyLib.methods.unet.loading import require_torch

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.methods.nnunet.running import Loaded

DRAWS_A_MEMBER = 4
# Each draw favours each class by one of these odds, so that a voxel is in as many draws as its chance says.
ODDS = np.exp(logit((np.arange(DRAWS_A_MEMBER) + 0.5) / DRAWS_A_MEMBER)).astype(np.float32)
LEAST_CHANCE = 0.01

_last_loaded: dict[tuple[str, str], "Loaded"] = {}


class NnUNetSampler(Sampler):
    reads_given_scans = True

    @cached_property
    def folder(self) -> TrainedFolder:
        return read_trained(self.method.model_folder(self.options))

    @cached_property
    def labels(self) -> dict[str, tuple[int, ...]]:
        return structure_labels(self.study, self.folder.dataset, self.options.labels)

    @property
    def structures(self) -> list[str]:
        return list(self.study.structures or self.labels)

    @property
    def model_digest(self) -> str:
        return self.folder.digest

    @cached_property
    def model(self) -> "Loaded":
        """Loaded on first use, so that bad input is refused without delay, and kept for the next case."""
        key = self.folder.digest, self.options.device
        if key not in _last_loaded:
            require_torch("An nnU-Net", ("torch", "nnunetv2"))
            from SegmentationUncertaintyLib.methods.nnunet.loading import load

            _last_loaded.clear()
            _last_loaded[key] = load(self.folder, self.options.device)
        return _last_loaded[key]

    def sample(self, scans: Prepared, progress: Progress = silent, *, preview: bool = False) -> Samples:
        return self._drawn(scans, progress, rough=False)

    def sample_roughly(self, scans: Prepared, progress: Progress = silent) -> Samples:
        return self._drawn(scans, progress, rough=True)

    def _channels(self, scans: Given) -> list[Image]:
        channels = [
            scans.images[name] for name in channel_inputs(self.study, self.folder.dataset, scans.images)
        ]
        if apart := [channel for channel in channels if not channel.grid.matches(channels[0].grid)]:
            raise InputError(
                private(apart[0].name),
                " does not have the voxels of ",
                private(channels[0].name),
                ". An nnU-Net needs its scans aligned and prepared as those that it was trained on.",
            )
        return channels

    def _members(self, mirrorings: Sequence[tuple[int, ...]], *, rough: bool) -> list[Member]:
        folds = self.folder.folds_blind_to([self.blind_to] if self.blind_to else [])
        if rough:
            return [(folds[0], ())]
        if len(self.folder.checkpoints) > 1:
            # That of the whole ensemble, which a calibration is for.
            self.count = DRAWS_A_MEMBER * len(self.folder.checkpoints)
            return [(fold, None) for fold in folds]
        self.count, self.flags = DRAWS_A_MEMBER * len(mirrorings), [_single_fold_flag(len(mirrorings))]
        return [(folds[0], flipped) for flipped in mirrorings]

    def _drawn(self, scans: Prepared, progress: Progress, *, rough: bool) -> Samples:
        assert isinstance(scans, Given)
        labels = dict(zip(self.study.described(self.labels), self.labels.values(), strict=True))
        channels = self._channels(scans)
        progress(0, "Loading the nnU-Net")
        run = self.model.run(channels)
        members = self._members(run.mirrorings, rough=rough)
        draws: list[list[Outline]] = []
        for chances in run.chances(members):
            draws += _draws(chances, run.values, labels)
            progress(len(draws) / DRAWS_A_MEMBER / len(members), "Running the nnU-Net")
        parts = dict(zip(self.labels, map(structure_samples, zip(*draws, strict=True)), strict=True))
        owners = np.arange(len(members)).repeat(DRAWS_A_MEMBER)
        samples = Samples(run.grid, parts, members=owners).resampled(scans.grid)
        own = run.segmentation().resampled(scans.grid, interpolator=sitk.sitkNearestNeighbor).voxels
        estimated = {}
        for structure, values in labels.items():
            box = bounding_box(mask := np.isin(own, values))
            estimated[structure.name] = with_estimate(
                samples.structures[structure.name], Outline(structure, box, mask[box])
            )
        return replace(samples, structures=estimated)


def _draws(
    chances: np.ndarray, values: np.ndarray, labels: Mapping[Structure, Sequence[int]]
) -> Iterator[list[Outline]]:
    """Yield the structures of each of one member's draws."""
    likeliest, doubtful = values[chances.argmax(axis=0)], chances.max(axis=0) < 1 - LEAST_CHANCE
    regions, in_doubt = {}, chances[:, doubtful]
    for structure, own in labels.items():
        chance = np.minimum(chances[np.isin(values, own)].sum(axis=0), 1)
        box = bounding_box(chance >= LEAST_CHANCE)
        regions[structure] = box, chance[box] * (chance[box] >= LEAST_CHANCE)
    for draw in range(DRAWS_A_MEMBER):
        odds = np.r_[1, ODDS[(draw + np.arange(1, len(values))) % DRAWS_A_MEMBER]]
        likeliest[doubtful] = values[(in_doubt * odds[:, None]).argmax(axis=0)]
        yield [
            Outline(structure, box, np.isin(likeliest[box], labels[structure]), chance)
            for structure, (box, chance) in regions.items()
        ]


def _single_fold_flag(views: int) -> Flag:
    source = "its own doubt and its mirrored views" if views > 1 else "its own doubt alone"
    message = (
        f"The nnU-Net has one fold, so the bounds come from {source}. That shows fewer of its errors than "
        "several folds do. Train more folds, or calibrate it on other patients."
    )
    return Flag("single_fold", message, Severity.NOTE)
