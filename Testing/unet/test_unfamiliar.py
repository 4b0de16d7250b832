"""Crops that are made unlike the training cases."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.network_input import NetworkInput
from SegmentationUncertaintyLib.methods.unet.description import ModelDescription
from SegmentationUncertaintyLib.methods.unet.settings import Architecture, Recipe
from SegmentationUncertaintyLib.methods.unet.stack import LabelledInput
from SegmentationUncertaintyLib.methods.unet.trainer import unfamiliar
from SegmentationUncertaintyLib.methods.unet.trainer.batches import Batches


def crops_of_a_disc(share):
    disc = np.broadcast_to(np.hypot(*(np.indices((96, 96)) - 48)) < 12, (3, 96, 96))
    example = LabelledInput(
        "a",
        NetworkInput(disc[None].astype(np.float32), Grid.axial(disc.shape, (9, 2, 2))),
        disc.astype(np.uint8),
    )
    description = ModelDescription(
        study="mask",
        inputs=("image",),
        structures={"disc": (1,)},
        architecture=Architecture(pixel_mm=2),
        recipe=replace(Recipe(), batch_size=128, crop_px=64, unfamiliar_share=share),
        folds=(),
    )
    slices, shares, _ = Batches([example], description, torch.device("cpu")).draw(np.random.default_rng(0))
    return slices[:, 0].numpy(), shares[:, 1].numpy() > 0.5


def test_anatomy_shrinks_and_its_labels_stay_on_it():
    (_, usual), (images, labels) = crops_of_a_disc(0), crops_of_a_disc(1)
    assert 0.4 < labels.sum() / usual.sum() < 0.7
    assert images[labels].mean() > 0.8 and images[~labels].mean() < 0.03


def test_a_stack_ends_on_one_side_only():
    rows = unfamiliar.at_stack_end(np.tile([4, 5, 6], (200, 1)), np.random.default_rng(0))
    assert set(map(tuple, rows.tolist())) == {(4, 5, 6), (5, 5, 6), (4, 5, 5)}


@pytest.mark.parametrize("seed", range(8))
def test_another_contrast_keeps_air_black_and_the_tones_in_order(seed):
    tones = torch.linspace(0, 1, 9)[:, None, None, None].expand(-1, 1, 8, 8)
    changed = unfamiliar.from_another_scanner(tones, np.random.default_rng(seed))[:, 0, 0, 0]
    assert changed[[0, -1]].tolist() == pytest.approx([0, 1], abs=1e-5) and (changed.diff() > 0).all()
