from dataclasses import replace

import numpy as np
import pytest
import torch

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.network_input import NetworkInput
from SegmentationUncertaintyLib.methods.unet.description import ModelDescription
from SegmentationUncertaintyLib.methods.unet.settings import Architecture, Recipe
from SegmentationUncertaintyLib.methods.unet.stack import LabelledInput, with_neighbours
from SegmentationUncertaintyLib.methods.unet.trainer import batches
from SegmentationUncertaintyLib.methods.unet.trainer.degradation import degraded

GRID = Grid.axial((30, 60, 50), (2, 1, 1.2))
DESCRIPTION = ModelDescription(
    study="mask",
    inputs=("first", "second"),
    structures={"outer": (1, 2), "inner": (2,)},
    architecture=Architecture(neighbours_mm=(2, 6)),
    recipe=Recipe(batch_size=40, crop_px=48),
    folds=(),
)


def test_neighbours_lie_at_their_distances_and_stop_at_the_stacks_ends():
    rows = with_neighbours(np.array([1, 10]), GRID, DESCRIPTION.architecture)
    assert rows.tolist() == [[0, 0, 1, 2, 4], [7, 9, 10, 11, 13]]
    thick = Grid.axial((30, 60, 50), (10, 1, 1))
    assert with_neighbours(np.array([10]), thick, DESCRIPTION.architecture).tolist() == [[9, 9, 10, 11, 11]]


@pytest.mark.parametrize("resliced_share", [0, 1])
def test_labels_stay_on_their_pixels_through_every_warp(monkeypatch, resliced_share):
    monkeypatch.setattr(batches, "degraded", lambda crops, *_: crops)
    classes = np.random.default_rng(0).integers(3, size=GRID.shape, dtype=np.uint8)
    example = LabelledInput("a", NetworkInput(np.float32([classes == 1, classes == 2]), GRID), classes)
    description = replace(DESCRIPTION, recipe=replace(DESCRIPTION.recipe, resliced_share=resliced_share))
    slices, shares, _ = batches.Batches([example], description, torch.device("cpu")).draw(
        np.random.default_rng(0)
    )
    assert shares[:, 1:].mean() > 0.1
    torch.testing.assert_close(slices.unflatten(1, (2, 5))[:, :, 2], shares[:, 1:])


def test_degrading_keeps_air_dark_and_withholds_some_inputs_but_never_all():
    crops = torch.ones(200, 2, 5, 16, 16)
    crops[..., :4] = 0
    crops = degraded(crops, DESCRIPTION, np.random.default_rng(0))
    present = crops.flatten(2).any(dim=2)
    assert not crops[..., :4].any() and present.any(dim=1).all() and not present.all()
    assert crops[present][..., 8:].mean().item() == pytest.approx(1, abs=0.05)


def test_an_example_keeps_its_only_input():
    crops = torch.ones(200, 2, 5, 16, 16)
    crops[:, 0] = 0
    present = degraded(crops, DESCRIPTION, np.random.default_rng(0)).flatten(2).any(dim=2)
    assert present[:, 1].all() and not present[:, 0].any()


def test_examples_are_met_by_weight_and_a_single_slice_is_never_cut_across(monkeypatch):
    monkeypatch.setattr(batches, "degraded", lambda crops, *_: crops)
    grid = Grid.axial((1, 400, 400))
    stack, classes = NetworkInput(np.ones((2, *grid.shape), np.float16), grid), np.zeros(grid.shape, np.uint8)
    examples = [LabelledInput("a", stack, classes, weight=9), LabelledInput("b", stack, classes, {"inner"})]
    description = replace(DESCRIPTION, recipe=Recipe(batch_size=16, crop_px=16, resliced_share=1))
    drawer, rng = batches.Batches(examples, description, torch.device("cpu")), np.random.default_rng(0)
    slices, _, drawn = map(torch.cat, zip(*(drawer.draw(rng) for _ in range(10)), strict=True))
    assert drawn[:, 1].mean().item() == pytest.approx(0.9, abs=0.07)
    torch.testing.assert_close(slices, torch.ones_like(slices))
