"""The random layers. In training each pass draws anew; in use, a buffer holds one draw for all slices."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from SegmentationUncertaintyLib.methods.unet.weights import NORM_EPSILON

INITIAL_WEIGHT_SD = 0.003


class ChannelDropout(nn.Module):
    """Drops whole channels, which amounts to a draw of the next layer's weights."""

    kept: Tensor

    def __init__(self, channels: int, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self.register_buffer("kept", torch.ones(channels, 1, 1), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        return functional.dropout2d(features, self.rate) if self.training else features * self.kept


class GaussianConv2d(nn.Conv2d):
    """A convolution with independent Gaussian weights: mean `weight`, standard deviation softplus(`rho`)."""

    noise: Tensor
    gain: Tensor

    def __init__(self, *sizes: int, bias: bool) -> None:
        super().__init__(*sizes, bias=bias)  # type: ignore[arg-type, misc]
        self.rho = nn.Parameter(torch.full_like(self.weight, math.log(math.expm1(INITIAL_WEIGHT_SD))))
        self.register_buffer("noise", torch.zeros_like(self.weight), persistent=False)
        # What a folded normalisation has multiplied the mean by, and so must multiply the noise by.
        self.register_buffer("gain", torch.ones(self.out_channels, 1, 1, 1), persistent=False)

    @property
    def sd(self) -> Tensor:
        return functional.softplus(self.rho)

    def forward(self, features: Tensor) -> Tensor:
        offset = self.sd * torch.randn_like(self.rho) if self.training else self.gain * self.sd * self.noise
        return self._conv_forward(features, self.weight + offset, self.bias)

    def kl_divergence(self, prior_sd: float) -> Tensor:
        """Return KL(posterior ‖ N(0, prior_sd²)), summed over the weights."""
        sd = self.sd
        return (torch.log(prior_sd / sd) + (sd**2 + self.weight**2) / (2 * prior_sd**2) - 0.5).sum()


class Normalised(nn.Module):
    """A convolution and its batch normalisation."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.conv = conv
        self.norm: nn.Module = nn.BatchNorm2d(conv.out_channels, NORM_EPSILON)

    def forward(self, features: Tensor) -> Tensor:
        return self.norm(self.conv(features))

    def drop_norm(self) -> None:
        """Take the form of folded weights, in which the convolution does the normalisation's work."""
        self.conv.bias = nn.Parameter(torch.zeros(self.conv.out_channels))
        self.norm = nn.Identity()
