"""The 2D U-Net. Its encoder is heavy and its decoder light, since samples can share the encoder."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from SegmentationUncertaintyLib.core.boxes import cut
from SegmentationUncertaintyLib.core.grid import Box
from SegmentationUncertaintyLib.methods.unet.pytorch.layers import ChannelDropout, GaussianConv2d, Normalised
from SegmentationUncertaintyLib.methods.unet.settings import Architecture, Posterior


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

    def forward(self, slices: Tensor) -> Tensor:
        return self.decode(self.encode(slices), [()] * len(self.decoder))

    def encode(self, slices: Tensor) -> list[Tensor]:
        """Return what each level hands to the decoder, the finest first."""
        levels = [slices]
        for block in self.encoder:
            levels.append(block(levels[-1]))
        return [skip(features) for skip, features in zip(self.skips, levels[1:], strict=True)]

    def decode(self, levels: list[Tensor], crops: Sequence[Box]) -> Tensor:
        """Return the logits. `levels` may be windows; `crops` places each within the next deeper one."""
        features = self.bridges[-1](levels[-1])
        for level in reversed(range(len(self.decoder))):
            enlarged = functional.interpolate(self.narrowing[level](features), scale_factor=2)
            merged = self.bridges[level](levels[level]) + cut(enlarged, crops[level])
            features = self.decoder[level](merged.relu_())
        return functional.pixel_shuffle(self.head(features), self.architecture.patch_px)

    def for_folded_weights(self) -> "UNet":
        """Drop the normalisations, and put the buffers in the state, so that tracing leaves them open."""
        for layer in list(self.modules()):
            if isinstance(layer, Normalised):
                layer.drop_norm()
            elif isinstance(layer, ChannelDropout | GaussianConv2d):
                for name, buffer in list(layer.named_buffers()):
                    layer.register_buffer(name, buffer)
        return self.eval()

    def kl_divergence(self, prior_sd: float) -> Tensor:
        gaussian = [layer for layer in self.modules() if isinstance(layer, GaussianConv2d)]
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
