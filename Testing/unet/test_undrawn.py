"""What an example left undrawn teaches the network nothing."""

import math

import numpy as np
import pytest
import torch

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.network_input import NetworkInput
from SegmentationUncertaintyLib.methods.unet.description import ModelDescription
from SegmentationUncertaintyLib.methods.unet.drawing import sample_unet
from SegmentationUncertaintyLib.methods.unet.loading import open_model
from SegmentationUncertaintyLib.methods.unet.settings import Architecture, Fold, Recipe
from SegmentationUncertaintyLib.methods.unet.stack import LabelledInput
from SegmentationUncertaintyLib.methods.unet.trainer.ensemble import train_ensemble
from SegmentationUncertaintyLib.methods.unet.trainer.loss import segmentation_loss

NESTED = torch.tensor([[0.0, 1, 1, 1], [0, 0, 1, 1], [0, 0, 0, 1]])
CHANCES = torch.tensor([0.1, 0.2, 0.3, 0.4])


@pytest.mark.parametrize(
    ("drawn", "true_class", "chance", "dice"),
    [
        ((1, 1, 1), 2, 0.3, (2.8 / 2.9, 2.4 / 2.7, 1 / 1.4)),
        ((1, 0, 0), 1, 0.9, (2.8 / 2.9, 1, 1)),
        ((1, 0, 0), 0, 0.1, (1 / 1.9, 1, 1)),
        ((0, 0, 1), 0, 0.6, (1, 1, 1 / 1.4)),
        ((0, 1, 0), 3, 0.7, (1, 2.4 / 2.7, 1)),
        ((0, 0, 0), 0, 1.0, (1, 1, 1)),
    ],
)
def test_the_loss_of_a_pixel_is_the_one_worked_out_by_hand(drawn, true_class, chance, dice):
    logits, shares = CHANCES.log().view(1, 4, 1, 1), torch.eye(4)[true_class].view(1, 4, 1, 1)
    loss = segmentation_loss(logits, shares, torch.tensor([drawn]).float(), NESTED, dice_weight=2)
    assert loss.item() == pytest.approx(-math.log(chance) + 2 * (1 - np.mean(dice)), abs=1e-6)


@pytest.mark.parametrize(("undrawn", "learnt"), [({"dark"}, True), (set(), False)])
def test_a_structure_that_few_examples_drew_is_learnt_only_if_the_others_say_so(tmp_path, undrawn, learnt):
    true = np.zeros((2, 40, 40), np.uint8)
    true[:, 8:32, 6:18], true[:, 8:32, 22:34] = 1, 2
    stack = NetworkInput(np.float32([1, 2.5, 0.2])[true][None], Grid.axial(true.shape, (5, 2, 2)))
    partly = [LabelledInput(name, stack, true * (true == 1), frozenset(undrawn)) for name in "bcdefgh"]
    description = ModelDescription(
        study="mask",
        inputs=("image",),
        structures={"bright": (1,), "dark": (2,)},
        architecture=Architecture(widths=(12, 12), encoder_depth=1, pixel_mm=2, dropout_rate=0.05),
        recipe=Recipe(steps=150, batch_size=8, crop_px=32, learning_rate=0.06),
        folds=(Fold(tuple("abcdefg"), ("h",), ()),),
    )
    train_ensemble(description, [LabelledInput("a", stack, true), *partly], tmp_path, device="cpu")
    (tmp_path / "model.json").write_text(description.to_json())
    ensemble = open_model(tmp_path, "mask", device="cpu")
    found = sample_unet(ensemble, stack, np.ones(true.shape, bool), count=4, seed=0).structures
    assert found["bright"].estimate[true == 1].mean() > 0.9
    assert found["dark"].estimate[true == 2].mean() == pytest.approx(float(learnt), abs=0.15)
    assert found["dark"].estimate[true == 0].mean() < 0.1
