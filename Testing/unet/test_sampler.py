import json

import numpy as np
import pytest
import torch
from scipy.stats import entropy

from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.images.grid import Grid
from SegmentationUncertaintyLib.unet.description import ModelDescription, weights_path
from SegmentationUncertaintyLib.unet.loading import open_model
from SegmentationUncertaintyLib.unet.model import load_ensemble
from SegmentationUncertaintyLib.unet.planes import Planes
from SegmentationUncertaintyLib.unet.sampler import opinions, sample_unet
from SegmentationUncertaintyLib.unet.settings import Architecture, Fold, Posterior, Recipe
from SegmentationUncertaintyLib.unet.stack import Stack
from SegmentationUncertaintyLib.unet.weights import new_network, save_weights
from Testing.benchmarks.unet_baseline import plain_networks, plain_softmaxes

STACK = Stack(
    np.random.default_rng(0).random((1, 14, 30, 22), np.float32), Grid.axial((14, 30, 22), (2, 0.7, 1.3))
)


def write_random_model(folder, posterior=Posterior.CENTRAL_DROPOUT):
    description = ModelDescription(
        study="cardiac",
        inputs=("image",),
        structures={"outer": (1, 2), "inner": (2,)},
        architecture=Architecture(widths=(6, 8, 8), neighbours_mm=(2,), posterior=posterior),
        recipe=Recipe(),
        folds=(Fold(("a",), ("b",), ("c",)), Fold(("c",), ("b",), ("a",))),
    )
    torch.manual_seed(0)
    for member in range(2):
        network = new_network(description)
        for _ in range(30):  # Gives the normalisations something to fold.
            network(torch.rand(4, 3, 16, 16))
        weights = network.state_dict()
        weights["head.weight"] *= 5
        save_weights(weights, weights_path(folder, member))
    (folder / "model.json").write_text(description.to_json())
    return folder


@pytest.mark.parametrize("posterior", Posterior)
def test_the_tuned_path_equals_the_plain_loop(tmp_path, posterior):
    ensemble = load_ensemble(write_random_model(tmp_path, posterior), device="cpu", dtype=torch.float32)
    region = np.zeros(STACK.grid.shape, bool)
    region[0:2, 4:20, 3:12] = region[3:14, 9:28, 8:20] = True
    region[5, 9:12] = False
    samples = sample_unet(ensemble, STACK, region, count=5, seed=3)

    classes = np.array(list(plain_softmaxes(plain_networks(tmp_path), STACK, opinions(ensemble, 5, 3))))
    structures = {"outer": classes[:, :, 1:].sum(axis=2), "inner": classes[:, :, 2]}
    for name, plain in structures.items():
        one = samples.structures[name]
        masks = np.array([one.on_grid(one.mask(sample), STACK.grid) for sample in range(5)])
        assert len(one.varying) > 100
        assert np.array_equal(
            masks[abs(plain - 0.5) > 1e-4], ((plain > 0.5) & region)[abs(plain - 0.5) > 1e-4]
        )
        np.testing.assert_allclose(
            one.on_grid(one.probability, STACK.grid), plain.mean(axis=0) * region, atol=1e-4
        )
    total = entropy(classes.mean(axis=0), base=2, axis=1)
    expected = {
        "variance": np.max([plain.var(axis=0) for plain in structures.values()], axis=0),
        "entropy": total,
        "mutual_information": total - entropy(classes, base=2, axis=2).mean(axis=0),
    }
    for name, plain in expected.items():
        np.testing.assert_allclose(samples.maps[name].resampled(STACK.grid).voxels, plain * region, atol=1e-4)


def test_an_empty_region_gives_empty_samples(tmp_path):
    ensemble = load_ensemble(write_random_model(tmp_path), device="cpu")
    samples = sample_unet(ensemble, STACK, np.zeros(STACK.grid.shape, bool), count=3, seed=0)
    assert samples.structures["outer"].voxel_counts().tolist() == [0, 0, 0]


@pytest.mark.parametrize("pixel_mm", [0.4, 0.9, 1.0, 1.7])
def test_resampling_to_the_networks_pixels_and_back_moves_nothing(pixel_mm):
    ramp = np.add.outer(np.arange(40), 2 * np.arange(50)).astype(np.float32)
    planes = Planes(Stack(ramp[None, None], Grid.axial((1, 40, 50), (5, pixel_mm, pixel_mm))), Architecture())
    back = planes.to_stack(planes.slices(np.array([0])), planes.whole)[0, 0].numpy()
    np.testing.assert_allclose(back[6:-6, 6:-6], ramp[6:-6, 6:-6], atol=0.35)


def test_only_members_that_never_met_a_patient_are_blind_to_it(tmp_path):
    folder = write_random_model(tmp_path)
    blind = {
        name: list(open_model(folder, "cardiac", device="cpu", blind_to=name).networks) for name in "abcd"
    }
    assert blind == {"a": [1], "b": [], "c": [0], "d": [0, 1]}


def change_description(folder, **changes):
    path = folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "model.json").unlink(), "has no model.json"),
        (lambda folder: (folder / "model.json").write_text("{"), "model.json cannot be used"),
        (lambda folder: (folder / "model.json").write_text("[]"), "model.json cannot be used"),
        (lambda folder: change_description(folder, format_version=9), "version 9"),
        (lambda folder: change_description(folder, study="brain"), "is a brain model"),
        (lambda folder: change_description(folder, inputs=["a", "b"]), "holds another network"),
        (
            lambda folder: change_description(
                folder, architecture={"widths": [9, 10**9], "posterior": "bbb"}
            ),
            "a width",
        ),
        (lambda folder: weights_path(folder, 1).unlink(), "member1.safetensors is missing"),
        (
            lambda folder: weights_path(folder, 1).write_bytes(b"\x80\x04pickle"),
            "member1.safetensors is damaged",
        ),
    ],
)
def test_a_damaged_or_mismatched_model_is_refused_with_the_cause(tmp_path, damage, cause):
    damage(write_random_model(tmp_path))
    with pytest.raises(InputError, match=cause):
        open_model(tmp_path, "cardiac", device="cpu")


def test_an_unknown_device_is_refused(tmp_path):
    with pytest.raises(InputError, match="no device 'tpu'"):
        open_model(write_random_model(tmp_path), "cardiac", device="tpu")
