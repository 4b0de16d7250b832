"""What the sampler asks of whatever runs a network, and the randomness that it hands over."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from SegmentationUncertaintyLib.core.grid import Box
from SegmentationUncertaintyLib.methods.unet.weights import Arrays, Shapes

DROPOUT_NOISE, WEIGHT_NOISE = ".kept", ".noise"


NoiseSource = Callable[[int | None], Arrays]


class Network(Protocol):
    """One member. The `seed` of its `drawn_noise` fixes its weights. Members may run side by side."""

    def start(self) -> None:
        """Do now what the first pass would have to."""

    def encode(self, slices: np.ndarray, seed: int | None, boxes: Sequence[Box]) -> Any:
        """Return each level's features within its box."""

    def decode(self, levels: Any, seed: int | None, crops: Sequence[Box]) -> np.ndarray:
        """Return the logits, (slices, classes, y, x), over the finest level's box."""


def is_noise(name: str) -> bool:
    return name.endswith((DROPOUT_NOISE, WEIGHT_NOISE))


def drawn_noise(shapes: Shapes, dropout_rate: float, seed: int | None) -> Arrays:
    """Return one draw from the posterior, or with None its mean."""
    if seed is None:
        return {
            name: np.full(shape, name.endswith(DROPOUT_NOISE), np.float32) for name, shape in shapes.items()
        }
    rng = np.random.default_rng(seed)
    return {
        name: (rng.random(shape) >= dropout_rate).astype(np.float32) / (1 - dropout_rate)
        if name.endswith(DROPOUT_NOISE)
        else rng.standard_normal(shape, np.float32)
        for name, shape in sorted(shapes.items())
    }
