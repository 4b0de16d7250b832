"""How each study's prepared scans become a network's input, in training and in use alike."""

from collections.abc import Sequence

import numpy as np

from SegmentationUncertaintyLib.prepare.brain import PreparedBrain
from SegmentationUncertaintyLib.prepare.heart import PreparedHeart, scaled
from SegmentationUncertaintyLib.unet.stack import Stack

BRAIN_SD_PER_UNIT = 4.0
BRAIN_RANGE = (0.05, 4.0)


def brain_stack(brain: PreparedBrain, inputs: Sequence[str]) -> Stack:
    """Put the median brain at 1, which tells it from air and from a sequence that is missing."""
    channels = np.zeros((len(inputs), *brain.grid.shape), np.float32)
    for channel, name in zip(channels, inputs, strict=True):
        if name in brain.sequences:
            np.clip(1 + brain.sequences[name] / BRAIN_SD_PER_UNIT, *BRAIN_RANGE, out=channel)
            channel *= brain.brain
    return Stack(channels, brain.grid)


def heart_stacks(heart: PreparedHeart, region: np.ndarray | None) -> list[Stack]:
    """Return one stack per phase, all on one intensity scale."""
    return [Stack(frame[None], heart.grid) for frame in scaled(heart, region)]
