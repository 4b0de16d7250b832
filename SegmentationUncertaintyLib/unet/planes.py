"""Between a stack's pixels and a network's."""

import math
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from SegmentationUncertaintyLib.images.grid import Box, box_shape
from SegmentationUncertaintyLib.unet.settings import Architecture
from SegmentationUncertaintyLib.unet.stack import Stack

SAME_SCALE = 1e-3


class Planes:
    """A stack's slices at the network's pixel size, padded at the far sides to its stride.

    Windows are (y, x) blocks: `whole` and every `window` argument are in the network's pixels.
    """

    def __init__(self, stack: Stack, architecture: Architecture) -> None:
        self.stack, self.architecture = stack, architecture
        scales = stack.grid.spacing_mm[1:] / architecture.pixel_mm
        self.scales = np.where(np.abs(scales - 1) < SAME_SCALE, 1.0, scales)
        stride_px = architecture.stride_px
        self.whole: Box = tuple(
            slice(0, math.ceil(size * scale / stride_px) * stride_px)
            for size, scale in zip(stack.grid.shape[1:], self.scales, strict=True)
        )

    def slices(self, indices: np.ndarray, window: Box | None = None) -> Tensor:
        """Return the network's input for some slices, of shape (slices, channels, y, x)."""
        window = window or self.whole
        unscaled = (self.scales == 1).all()
        inputs = self.stack.inputs_at(indices, self.architecture, window if unscaled else ())
        pixels = as_tensor(inputs).flatten(1, 2)
        if unscaled:
            height, width = box_shape(window)
            return functional.pad(pixels, (0, width - pixels.shape[3], 0, height - pixels.shape[2]))
        rows, columns = (
            _interpolation(_indices(side), range(size), 1 / scale, extend=False)
            for side, size, scale in zip(window, pixels.shape[2:], self.scales, strict=True)
        )
        return rows @ pixels @ columns.T

    def window_around(self, box: Box) -> Box:
        """Return the window that covers `box`, a (j, i) block of the stack, and what it interpolates from."""
        return tuple(
            slice(
                max(math.floor(side.start * scale) - 1, 0), min(math.ceil(side.stop * scale) + 1, whole.stop)
            )
            for side, scale, whole in zip(box, self.scales, self.whole, strict=True)
        )

    def stack_window(self, window: Box) -> Box:
        """Return the stack's pixels whose centres lie within `window`."""
        return tuple(
            slice(
                min(math.ceil(side.start / scale - 0.5), size), min(math.ceil(side.stop / scale - 0.5), size)
            )
            for side, scale, size in zip(window, self.scales, self.stack.grid.shape[1:], strict=True)
        )

    def to_stack(self, logits: Tensor, window: Box) -> Tensor:
        """Interpolate `logits`, which cover `window`, onto `stack_window(window)`, as float32."""
        target = self.stack_window(window)
        if (self.scales == 1).all():
            logits = logits[..., : target[0].stop - target[0].start, : target[1].stop - target[1].start]
        else:
            rows, columns = (
                _interpolation(_indices(side), _indices(source), scale, extend=True).to(logits)
                for side, source, scale in zip(target, window, self.scales, strict=True)
            )
            logits = rows @ (logits.contiguous() @ columns.T)
        return logits.to(torch.float32, memory_format=torch.contiguous_format)


def _indices(side: slice) -> range:
    return range(side.start, side.stop)


@lru_cache(maxsize=8)
def _interpolation(target: range, source: range, step: float, *, extend: bool) -> Tensor:
    """Return the (target, source) matrix of linear interpolation, widened against aliasing when it shrinks.

    A target pixel measures `step` source pixels. Beyond the source lie zeros, or with `extend` its edge.
    """
    centres = (torch.arange(target.start, target.stop) + 0.5) * step - 0.5
    if extend:
        centres = centres.clamp(source.start, source.stop - 1)
    distances = (centres[:, None] - torch.arange(source.start, source.stop)).abs()
    weights = (1 - distances / max(step / 1.5, 1)).clamp_min(0)
    return (weights / weights.sum(dim=1, keepdim=True).clamp_min(1e-6)).float()


# Through DLPack, because the last torch for Intel Macs cannot talk to NumPy 2 directly.
def as_tensor(array: np.ndarray) -> Tensor:
    return torch.from_dlpack(np.require(array, requirements=["C", "W"]).__dlpack__())


def as_array(tensor: Tensor) -> np.ndarray:
    return np.from_dlpack(tensor.cpu())
