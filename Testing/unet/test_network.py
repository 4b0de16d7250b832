from dataclasses import replace

import pytest
import torch
from torch.distributions import Normal, kl_divergence

from SegmentationUncertaintyLib.core.boxes import cut
from SegmentationUncertaintyLib.methods.unet.pytorch.layers import GaussianConv2d
from SegmentationUncertaintyLib.methods.unet.pytorch.network import UNet
from SegmentationUncertaintyLib.methods.unet.pytorch.weights import load_weights, save_tensors
from SegmentationUncertaintyLib.methods.unet.runtime import drawn_noise
from SegmentationUncertaintyLib.methods.unet.settings import Architecture, Posterior
from SegmentationUncertaintyLib.methods.unet.windows import support_of
from Testing.benchmarks.unet_baseline import PAPER_ARCHITECTURE, fix_opinion

TINY = Architecture(widths=(4, 6, 8))


def test_kl_divergence_equals_torchs():
    torch.manual_seed(0)
    network = UNet(replace(TINY, posterior=Posterior.BAYES_BY_BACKPROP), 1, 3)
    layers = [layer for layer in network.modules() if isinstance(layer, GaussianConv2d)]
    for layer in layers:
        torch.nn.init.normal_(layer.rho, -2, 1)
    expected = sum(
        kl_divergence(Normal(layer.weight, torch.log1p(layer.rho.exp())), Normal(0, 0.3)).sum()
        for layer in layers
    )
    assert network.kl_divergence(0.3).item() == pytest.approx(expected.item(), rel=1e-5)


def test_gaussian_weights_have_the_stated_spread_and_pass_gradients_to_it():
    torch.manual_seed(0)
    layer = GaussianConv2d(1, 4000, 1, bias=False)
    torch.nn.init.constant_(layer.rho, 0)
    drawn = layer(torch.ones(1, 1, 1, 1)).flatten()
    assert (drawn - layer.weight.flatten()).std().item() == pytest.approx(0.693, rel=0.05)
    drawn.sum().backward()
    assert layer.rho.grad.abs().min() > 0


def test_dropout_drops_at_its_rate_and_keeps_the_mean():
    dropped = torch.from_numpy(drawn_noise({"layer.kept": (20_000, 1, 1)}, 0.3, seed=0)["layer.kept"])
    assert ((dropped == 0).float().mean().item(), dropped.mean().item()) == pytest.approx((0.3, 1), abs=0.015)


@pytest.mark.parametrize("posterior", Posterior)
def test_one_draw_is_one_opinion_of_every_slice(posterior):
    torch.manual_seed(0)
    network = UNet(replace(TINY, posterior=posterior, dropout_rate=0.5), 1, 3).eval()
    twins = torch.rand(1, 1, 16, 16).repeat(2, 1, 1, 1)
    outputs = []
    for seed in (1, 2, 1):
        fix_opinion(network, seed)
        outputs.append(network(twins))
    torch.testing.assert_close(outputs[0][0], outputs[0][1])
    assert torch.equal(outputs[0], outputs[2]) and not torch.equal(outputs[0], outputs[1])


@pytest.mark.parametrize("patch_px", [1, 2])
def test_decoding_a_window_equals_cutting_it_from_the_whole(patch_px):
    torch.manual_seed(0)
    network = UNet(replace(TINY, patch_px=patch_px), 1, 3).eval()
    slices = torch.rand(2, 1, 48, 64)
    for top, left in torch.randint(0, 40, (12, 2)).tolist():
        window = (slice(top, min(top + 13, 48)), slice(left, min(left + 30, 64)))
        support = support_of(window, (48, 64), network.architecture)
        logits = network.decode(list(map(cut, network.encode(slices), support.levels)), support.crops)
        torch.testing.assert_close(cut(logits, support.logits), cut(network(slices), window))


def test_the_papers_widths_build_a_working_network():
    network = UNet(PAPER_ARCHITECTURE, 1, 4).eval()
    assert [level.shape[1] for level in network.encode(torch.rand(1, 1, 16, 16))] == [32, 64, 128, 256, 512]
    assert network(torch.rand(1, 1, 16, 32)).shape == (1, 4, 16, 32)


def test_a_start_without_spreads_predicts_as_it_did_at_the_mean_weights(tmp_path):
    plain, bayesian = (
        UNet(replace(TINY, posterior=name), 1, 3).eval() for name in ("central-dropout", "bbb")
    )
    save_tensors(plain.state_dict(), tmp_path / "start.safetensors")
    load_weights(bayesian, tmp_path / "start.safetensors", keep_spread=True)
    slices = torch.rand(1, 1, 16, 16)
    torch.testing.assert_close(bayesian(slices), plain(slices))
