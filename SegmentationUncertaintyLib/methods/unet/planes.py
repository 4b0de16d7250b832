"""Between a stack's pixels and a network's."""

import math
from functools import lru_cache

import numpy as np

from SegmentationUncertaintyLib.core.grid import Box, box_shape
from SegmentationUncertaintyLib.core.network_input import NetworkInput
from SegmentationUncertaintyLib.methods.unet.settings import Architecture
from SegmentationUncertaintyLib.methods.unet.stack import inputs_at

SAME_SCALE = 1e-3
CONTEXT_PX = 16


class Planes:
    """A stack's slices at the network's pixel size, padded at the far sides to its stride.

    Windows are (y, x) blocks: `whole` and every `window` argument are in the network's pixels.
    """

    def __init__(self, stack: NetworkInput, architecture: Architecture) -> None:
        self.stack, self.architecture = stack, architecture
        scales = stack.grid.spacing_mm[1:] / architecture.pixel_mm
        self.scales = np.where(np.abs(scales - 1) < SAME_SCALE, 1.0, scales)
        stride_px = architecture.stride_px
        self.whole: Box = tuple(
            slice(0, math.ceil(size * scale / stride_px) * stride_px)
            for size, scale in zip(stack.grid.shape[1:], self.scales, strict=True)
        )

    def slices(self, indices: np.ndarray, window: Box | None = None) -> np.ndarray:
        """Return the network's input for some slices, of shape (slices, channels, y, x)."""
        window = window or self.whole
        unscaled = (self.scales == 1).all()
        inputs = inputs_at(self.stack, indices, self.architecture, window if unscaled else ())
        pixels = inputs.reshape(len(inputs), -1, *inputs.shape[3:])
        if unscaled and pixels.shape[2:] == box_shape(window):
            return pixels
        if unscaled:
            padded = np.zeros((*pixels.shape[:2], *box_shape(window)), np.float32)
            padded[..., : pixels.shape[2], : pixels.shape[3]] = pixels
            return padded
        for axis, side, scale in zip((2, 3), window, self.scales, strict=True):
            taps = _taps(_indices(side), range(pixels.shape[axis]), 1 / scale, extend=False)
            pixels = _interpolated(pixels, axis, *taps)
        return pixels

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

    def context_around(self, window: Box) -> Box:
        """Grow a window by what the encoder needs to see, in step with a pass over the whole slice."""
        stride_px = self.architecture.stride_px
        return tuple(
            slice(
                max(math.floor((side.start - CONTEXT_PX) / stride_px) * stride_px, 0),
                min(math.ceil((side.stop + CONTEXT_PX) / stride_px) * stride_px, whole.stop),
            )
            for side, whole in zip(window, self.whole, strict=True)
        )

    def to_stack(self, logits: np.ndarray, window: Box) -> np.ndarray:
        """Interpolate `logits`, (slices, classes, y, x) over `window`, onto `stack_window(window)`."""
        target = self.stack_window(window)
        if (self.scales == 1).all():
            height, width = box_shape(target)
            return logits[..., :height, :width]
        for axis, side, source, scale in zip((2, 3), target, window, self.scales, strict=True):
            logits = _interpolated(logits, axis, *_taps(_indices(side), _indices(source), scale, extend=True))
        return logits


def _indices(side: slice) -> range:
    return range(side.start, side.stop)


@lru_cache(maxsize=8)
def _taps(target: range, source: range, step: float, *, extend: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the (taps, target) indices and weights of linear interpolation, widened against aliasing.

    A target pixel measures `step` source pixels. Beyond the source lie zeros, or with `extend` its edge.
    """
    centres = (np.array(target) + 0.5) * step - 0.5 - source.start
    if extend:
        centres = centres.clip(0, len(source) - 1)
    reach = max(step / 1.5, 1)
    indices = np.floor(centres - reach).astype(int) + 1 + np.arange(math.ceil(2 * reach))[:, None]
    weights = (1 - np.abs(indices - centres) / reach).clip(min=0) * (indices >= 0) * (indices < len(source))
    return indices, (weights / weights.sum(axis=0).clip(min=1e-6)).astype(np.float32)


def _interpolated(planes: np.ndarray, axis: int, indices: np.ndarray, weights: np.ndarray) -> np.ndarray:
    # No matrix product: the threads of BLAS would spin beside those of the network.
    weights = weights[..., None] if axis == 2 else weights
    total = planes.take(indices[0], axis, mode="clip") * weights[0]
    for tap_indices, tap_weights in zip(indices[1:], weights[1:], strict=True):
        total += planes.take(tap_indices, axis, mode="clip") * tap_weights
    return total
