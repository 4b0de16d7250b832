"""The 2D U-Net. Its encoder is heavy and its decoder light, since samples can share the encoder."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from SegmentationUncertaintyLib.images.boxes import cut
from SegmentationUncertaintyLib.images.grid import Box
from SegmentationUncertaintyLib.unet.layers import ChannelDropout, GaussianConv2d, Normalised
from SegmentationUncertaintyLib.unet.settings import Architecture, Posterior


class UNet(nn.Module):
    """Maps slices of shape (n, channels, y, x) to class logits of shape (n, classes, y, x)."""

    def __init__(self, architecture: Architecture, inputs: int, classes: int) -> None:
        super().__init__()
        self.architecture = architecture
        widths, patch_px = architecture.widths, architecture.patch_px
        deepest = len(widths) - 1

        channels = inputs * architecture.slices_per_input
        entries = [self._normalised(channels, widths[0], kernel=patch_px + 2, stride=patch_px)]
        entries += [self._normalised(finer, deeper, stride=2) for finer, deeper in pairwise(widths)]
        self.encoder = nn.ModuleList(map(self._encoder_level, entries))
        narrow = [*(width // architecture.decoder_divisor for width in widths[:-1]), widths[-1]]
        self.skips = nn.ModuleList(
            nn.Identity() if inputs == outputs else self._normalised(inputs, outputs, kernel=1)
            for inputs, outputs in zip(widths, narrow, strict=True)
        )
        self.bridges = nn.ModuleList(
            self._central_dropout(width, level >= deepest - 1) for level, width in enumerate(narrow)
        )
        self.narrowing = nn.ModuleList(
            self._normalised(deeper, finer, kernel=1) for finer, deeper in pairwise(narrow)
        )
        self.decoder = nn.ModuleList(
            nn.Sequential(
                *self._activated(self._normalised(width, width)),
                self._central_dropout(width, level == deepest - 1),
            )
            for level, width in enumerate(narrow[:-1])
        )
        self.head = self._conv(narrow[0], classes * patch_px**2, kernel=1, stride=1, bias=True)
        self.random_layers = [
            one for one in self.modules() if isinstance(one, ChannelDropout | GaussianConv2d)
        ]

    @property
    def encoder_is_random(self) -> bool:
        return self.architecture.posterior != Posterior.CENTRAL_DROPOUT

    def forward(self, slices: Tensor) -> Tensor:
        return self.decode(self.encode(slices), tuple(slice(0, size) for size in slices.shape[2:]))

    def encode(self, slices: Tensor) -> list[Tensor]:
        """Return what each level hands to the decoder, the finest first."""
        levels = [slices]
        for block in self.encoder:
            levels.append(block(levels[-1]))
        return [skip(features) for skip, features in zip(self.skips, levels[1:], strict=True)]

    def decode(self, levels: list[Tensor], window: Box) -> Tensor:
        """Return the logits within `window`, (y, x) in pixels, computing only what they depend on."""
        patch_px = self.architecture.patch_px
        windows = [window]
        for level, features in enumerate(levels):
            windows.append(_support(windows[-1], 2 if level else patch_px, features.shape[2:]))
        windows = windows[1:]

        features = self.bridges[-1](cut(levels[-1], windows[-1]))
        for level in reversed(range(len(self.decoder))):
            enlarged = functional.interpolate(self.narrowing[level](features), scale_factor=2)
            skipped = self.bridges[level](cut(levels[level], windows[level]))
            merged = skipped + _part(enlarged, windows[level + 1], 2, windows[level])
            features = self.decoder[level](merged.relu_())
        return _part(functional.pixel_shuffle(self.head(features), patch_px), windows[0], patch_px, window)

    def draw(self, seed: int | None) -> None:
        """Fix the weights at one draw from the posterior, or with None at its mean."""
        generator = None if seed is None else torch.Generator().manual_seed(seed)
        for layer in self.random_layers:
            layer.draw(generator)

    def kl_divergence(self, prior_sd: float) -> Tensor:
        gaussian = [layer for layer in self.random_layers if isinstance(layer, GaussianConv2d)]
        return torch.stack([layer.kl_divergence(prior_sd) for layer in gaussian]).sum()

    def _encoder_level(self, entry: Normalised) -> nn.Sequential:
        width = entry.conv.out_channels
        layers = [entry, *(self._normalised(width, width) for _ in range(1, self.architecture.encoder_depth))]
        return nn.Sequential(*(module for layer in layers for module in self._activated(layer)))

    def _conv(self, inputs: int, outputs: int, *, kernel: int, stride: int, bias: bool) -> nn.Conv2d:
        kind = GaussianConv2d if self.architecture.posterior == Posterior.BAYES_BY_BACKPROP else nn.Conv2d
        return kind(inputs, outputs, kernel, stride, int(kernel > 1), bias=bias)

    def _normalised(self, inputs: int, outputs: int, *, kernel: int = 3, stride: int = 1) -> Normalised:
        return Normalised(self._conv(inputs, outputs, kernel=kernel, stride=stride, bias=False))

    def _activated(self, layer: Normalised) -> list[nn.Module]:
        everywhere = self.architecture.posterior == Posterior.ALL_DROPOUT
        return [layer, nn.ReLU(inplace=True), self._dropout(layer.conv.out_channels, everywhere)]

    def _central_dropout(self, channels: int, central: bool) -> nn.Module:
        return self._dropout(channels, central and self.architecture.posterior == Posterior.CENTRAL_DROPOUT)

    def _dropout(self, channels: int, present: bool) -> nn.Module:
        return ChannelDropout(channels, self.architecture.dropout_rate) if present else nn.Identity()


def _support(window: Box, factor: int, shape: torch.Size) -> Box:
    """Return the window, at a level `factor` times coarser, that a 3×3 convolution needs for `window`."""
    return tuple(
        slice(max(side.start // factor - 1, 0), min(-(-side.stop // factor) + 1, size))
        for side, size in zip(window, shape, strict=True)
    )


def _part(enlarged: Tensor, coarse_window: Box, factor: int, window: Box) -> Tensor:
    """Cut `window` out of `enlarged`, which is `coarse_window` made `factor` times finer."""
    sides = (
        slice(side.start - factor * coarse.start, side.stop - factor * coarse.start)
        for side, coarse in zip(window, coarse_window, strict=True)
    )
    return cut(enlarged, tuple(sides))
