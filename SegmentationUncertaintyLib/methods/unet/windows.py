"""Which features a window of logits depends on, so that the decoder computes no others."""

from dataclasses import dataclass

from SegmentationUncertaintyLib.core.boxes import relative_box
from SegmentationUncertaintyLib.core.grid import Box
from SegmentationUncertaintyLib.methods.unet.settings import Architecture


@dataclass(frozen=True)
class Support:
    """All boxes are (y, x), and the finest level comes first.

    Attributes
    ----------
    levels
        The features that the decoder needs of each level.
    crops
        Where each of these lies within the next deeper one, once that is enlarged.
    logits
        Where the window lies within the decoder's output.
    """

    levels: list[Box]
    crops: list[Box]
    logits: Box


def support_of(window: Box, shape: tuple[int, ...], architecture: Architecture) -> Support:
    """`window` lies within slices of `shape`, and each level adds what a 3×3 convolution needs."""
    levels, crops = [], []
    for level in range(len(architecture.widths)):
        factor = 2 if level else architecture.patch_px
        shape = tuple(size // factor for size in shape)
        coarse = tuple(
            slice(max(side.start // factor - 1, 0), min(-(-side.stop // factor) + 1, size))
            for side, size in zip(window, shape, strict=True)
        )
        enlarged = tuple(slice(factor * side.start, factor * side.stop) for side in coarse)
        crops.append(relative_box(window, enlarged))
        levels.append(window := coarse)
    return Support(levels, crops[1:], crops[0])
