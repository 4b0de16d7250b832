from itertools import combinations

import numpy as np
import pytest
from scipy.stats import entropy

from SegmentationUncertaintyLib.core.boxes import cut
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.network_input import NetworkInput
from SegmentationUncertaintyLib.methods.unet.description import ModelDescription
from SegmentationUncertaintyLib.methods.unet.drawing import member_seeds, sample_unet, suspect_region
from SegmentationUncertaintyLib.methods.unet.integers import in_7_bits
from SegmentationUncertaintyLib.methods.unet.loading import open_model
from SegmentationUncertaintyLib.methods.unet.model import Ensemble
from SegmentationUncertaintyLib.methods.unet.onnx_runtime import OnnxNetwork
from SegmentationUncertaintyLib.methods.unet.planes import Planes
from SegmentationUncertaintyLib.methods.unet.pytorch.runtime import TorchNetwork
from SegmentationUncertaintyLib.methods.unet.settings import Architecture, Posterior, Recipe
from Testing.benchmarks.unet_baseline import plain_networks, plain_softmaxes
from Testing.unet.models import STACK, in_float32, write_random_model


@pytest.mark.parametrize("runtime", [OnnxNetwork, TorchNetwork])
@pytest.mark.parametrize("posterior", Posterior)
def test_the_tuned_path_equals_the_plain_loop(tmp_path, posterior, runtime):
    write_random_model(tmp_path, posterior, graphs=runtime is OnnxNetwork)
    ensemble = in_float32(open_model(tmp_path, "cardiac", device="cpu"))
    assert isinstance(ensemble.networks[0], runtime)
    region = np.zeros(STACK.grid.shape, bool)
    region[0:2, 4:20, 3:12] = region[3:14, 9:28, 8:20] = True
    region[5, 9:12] = False
    samples = sample_unet(ensemble, STACK, region, count=5, seed=3)

    classes = np.array(list(plain_softmaxes(plain_networks(tmp_path), STACK, member_seeds(ensemble, 5, 3))))
    structures = {"outer": classes[:, :, 1:].sum(axis=2), "inner": classes[:, :, 2]}
    for name, plain in structures.items():
        drawn = samples.structures[name]
        masks = np.array([drawn.on_grid(drawn.mask(sample), STACK.grid) for sample in range(5)])
        assert len(drawn.varying) > 100
        assert np.array_equal(
            masks[abs(plain - 0.5) > 1e-4], ((plain > 0.5) & region)[abs(plain - 0.5) > 1e-4]
        )
        np.testing.assert_allclose(
            drawn.on_grid(drawn.probability, STACK.grid), plain.mean(axis=0) * region, atol=1e-4
        )
    total = entropy(classes.mean(axis=0), base=2, axis=1)
    expected = {
        "variance": np.max([plain.var(axis=0) for plain in structures.values()], axis=0),
        "entropy": total,
        "mutual_information": total - entropy(classes, base=2, axis=2).mean(axis=0),
    }
    for name, plain in expected.items():
        np.testing.assert_allclose(samples.maps[name].resampled(STACK.grid).voxels, plain * region, atol=1e-4)


def test_rounded_kernels_cannot_overflow_and_keep_their_sums():
    kernels = np.random.default_rng(0).normal(size=(40, 30, 3, 3)).astype(np.float32)
    kernels[0], kernels[1] = 1, 0
    whole, steps = in_7_bits(kernels)
    errors = whole - kernels / steps[:, None, None, None]
    assert 2 * 255 * int(np.abs(whole).max()) < 2**15
    assert np.abs(errors).max() < 1.001 and np.abs(errors.sum(axis=(2, 3))).max() < 0.501


def test_an_empty_region_gives_empty_samples(tmp_path):
    ensemble = open_model(write_random_model(tmp_path), "cardiac", device="cpu")
    samples = sample_unet(ensemble, STACK, np.zeros(STACK.grid.shape, bool), count=3, seed=0)
    assert samples.structures["outer"].voxel_counts().tolist() == [0, 0, 0]


@pytest.mark.parametrize("pixel_mm", [0.4, 0.9, 1.0, 1.7])
def test_resampling_to_the_networks_pixels_and_back_moves_nothing(pixel_mm):
    ramp = np.add.outer(np.arange(40), 2 * np.arange(50)).astype(np.float32)
    planes = Planes(
        NetworkInput(ramp[None, None], Grid.axial((1, 40, 50), (5, pixel_mm, pixel_mm))), Architecture()
    )
    back = planes.to_stack(planes.slices(np.array([0])), planes.whole)[0, 0]
    np.testing.assert_allclose(back[6:-6, 6:-6], ramp[6:-6, 6:-6], atol=0.35)


class Spotter:
    """A network that finds what is brighter than 1.5, or else nothing."""

    def __init__(self, chance):
        self.chance = chance

    def encode(self, slices, seed, boxes):
        return cut(slices, boxes[0])

    def decode(self, levels, seed, crops):
        chance = np.where(levels > 1.5, self.chance, 1e-4)
        return np.log(np.concatenate([1 - chance, chance], axis=1), dtype=np.float32)


@pytest.mark.parametrize(
    ("members", "slice_mm", "slices"), [(6, 0.5, 2), (6, 1, 2), (6, 1.25, 1), (6, 5, 1), (5, 1, 2), (9, 2, 1)]
)
def test_a_lesion_on_one_slice_or_two_thin_ones_is_suspect_whichever_minority_misses_it(
    members, slice_mm, slices
):
    description = ModelDescription(
        study="mask",
        inputs=("image",),
        structures={"lesion": (1,)},
        architecture=Architecture(patch_px=1),
        recipe=Recipe(),
        folds=(),
    )
    channels = np.ones((1, 6 + slices, 16, 120), np.float32)
    for first in range(slices):
        channels[0, range(first, first + 7), 8, range(4, 110, 17)] = 2
    stack = NetworkInput(channels, Grid.axial(channels.shape[1:], (slice_mm, 1, 1)))
    for blind in combinations(range(members), (members - 1) // 2):
        networks = {member: Spotter(1e-4 if member in blind else 0.55) for member in range(members)}
        region = suspect_region(Ensemble(description, "", networks), stack)
        assert region[channels[0] == 2].all() and not region[:, 0].any()
