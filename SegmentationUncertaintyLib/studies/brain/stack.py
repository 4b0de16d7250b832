"""How a prepared brain becomes a network's input, in training and in use alike."""

from collections.abc import Sequence

import numpy as np

from SegmentationUncertaintyLib.core.network_input import NetworkInput
from SegmentationUncertaintyLib.studies.brain.prepare.pipeline import PreparedBrain

BRAIN_SD_PER_UNIT = 4.0
BRAIN_RANGE = (0.05, 4.0)


def brain_stack(brain: PreparedBrain, inputs: Sequence[str]) -> NetworkInput:
    """Put the median brain at 1, which tells it from air and from a sequence that is missing."""
    channels = np.zeros((len(inputs), *brain.grid.shape), np.float32)
    for channel, name in zip(channels, inputs, strict=True):
        if name in brain.sequences:
            np.clip(1 + brain.sequences[name] / BRAIN_SD_PER_UNIT, *BRAIN_RANGE, out=channel)
            channel *= brain.brain
    return NetworkInput(channels, brain.grid)
