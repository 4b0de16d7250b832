"""The random layers. In training each pass draws anew; in use, `draw` fixes one opinion for all slices."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

INITIAL_WEIGHT_SD = 0.003


class ChannelDropout(nn.Module):
    """Drops whole channels, which amounts to a draw of the next layer's weights."""

    kept: Tensor

    def __init__(self, channels: int, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self.register_buffer("kept", torch.ones(channels, 1, 1), persistent=False)

    def draw(self, generator: torch.Generator | None) -> None:
        if generator is None:
            self.kept.fill_(1)
        else:
            self.kept.copy_((torch.rand(self.kept.shape, generator=generator) >= self.rate) / (1 - self.rate))

    def forward(self, features: Tensor) -> Tensor:
        return functional.dropout2d(features, self.rate) if self.training else features * self.kept


class GaussianConv2d(nn.Conv2d):
    """A convolution with independent Gaussian weights: mean `weight`, standard deviation softplus(`rho`)."""

    offset: Tensor
    gain: Tensor

    def __init__(self, *sizes: int, bias: bool) -> None:
        super().__init__(*sizes, bias=bias)  # type: ignore[arg-type, misc]
        self.rho = nn.Parameter(torch.full_like(self.weight, math.log(math.expm1(INITIAL_WEIGHT_SD))))
        self.register_buffer("offset", torch.zeros_like(self.weight), persistent=False)
        # What a folded normalisation has multiplied the mean by, and so must multiply the noise by.
        self.register_buffer("gain", torch.ones(self.out_channels, 1, 1, 1), persistent=False)

    @property
    def sd(self) -> Tensor:
        return functional.softplus(self.rho)

    def draw(self, generator: torch.Generator | None) -> None:
        if generator is None:
            self.offset.zero_()
        else:
            noise = torch.randn(self.rho.shape, generator=generator).to(self.rho.device)
            self.offset.copy_(self.gain * self.sd * noise)

    def forward(self, features: Tensor) -> Tensor:
        offset = self.sd * torch.randn_like(self.rho) if self.training else self.offset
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
        self.norm: nn.Module = nn.BatchNorm2d(conv.out_channels)

    def forward(self, features: Tensor) -> Tensor:
        return self.norm(self.conv(features))

    @torch.no_grad()
    def fold(self) -> None:
        """Move the trained normalisation into the convolution's weights."""
        norm = self.norm
        assert isinstance(norm, nn.BatchNorm2d)
        assert norm.running_mean is not None and norm.running_var is not None
        gain = norm.weight / torch.sqrt(norm.running_var + norm.eps)
        self.conv.weight *= gain[:, None, None, None]
        self.conv.bias = nn.Parameter(norm.bias - gain * norm.running_mean)
        if isinstance(self.conv, GaussianConv2d):
            self.conv.gain = gain[:, None, None, None]
        self.norm = nn.Identity()
