"""From sampled softmax outputs to `Samples`, holding only one block of slices in full at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from SegmentationUncertaintyLib.images.boxes import enclosing_box, relative_box
from SegmentationUncertaintyLib.images.grid import Box, Grid, box_shape
from SegmentationUncertaintyLib.images.image import Image
from SegmentationUncertaintyLib.samples import Samples, StructureSamples
from SegmentationUncertaintyLib.unet.planes import as_array

MAP_NAMES = ("variance", "entropy", "mutual_information")


@dataclass(frozen=True, eq=False)
class Block:
    """The samples of consecutive slices. `maps` has shape (`MAP_NAMES`, k, j, i) over `box`."""

    box: Box
    structures: list[StructureSamples]
    maps: np.ndarray


class Tally:
    """Running sums over the samples of one block. Outside `region`, a mask over `box`, is background."""

    def __init__(self, box: Box, region: np.ndarray, membership: Tensor, count: int) -> None:
        self.box, self.region, self.membership = box, region, membership
        slices, *plane = region.shape
        structures, classes = membership.shape
        device = membership.device
        self.masks = torch.empty(
            (count, slices, structures, math.prod(plane)), dtype=torch.bool, device=device
        )
        self.class_sum = torch.zeros((slices, classes, math.prod(plane)), device=device)
        self.log_sum = torch.zeros_like(self.class_sum)
        self.square_sum = torch.zeros(self.masks.shape[1:], device=device)

    def add(self, sample: int, logits: Tensor) -> None:
        """Count one sample's logits, of shape (k, classes, j, i)."""
        log_classes = logits.flatten(2).log_softmax(dim=1)
        classes = log_classes.exp()
        structures = self.membership @ classes
        torch.gt(structures, 0.5, out=self.masks[sample])
        self.class_sum += classes
        self.log_sum.addcmul_(classes, log_classes)
        self.square_sum.addcmul_(structures, structures)

    def block(self) -> Block:
        count = len(self.masks)
        classes = self.class_sum / count
        mean = (self.membership @ classes).clamp(0, 1)
        variance = (self.square_sum / count - mean**2).amax(dim=1)
        entropy_bits = -torch.xlogy(classes, classes).sum(dim=1) / math.log(2)
        information_bits = entropy_bits + self.log_sum.sum(dim=1) / count / math.log(2)
        maps = as_array(torch.stack([variance, entropy_bits, information_bits]).clamp_min(0))

        masks = as_array(self.masks.view(torch.uint8)).view(bool)
        structures = []
        for index in range(len(self.membership)):
            probability = as_array(mean[:, index]).reshape(self.region.shape) * self.region
            drawn = masks[:, :, index].reshape(count, *self.region.shape) & self.region
            structures.append(StructureSamples.from_masks(drawn, probability > 0.5, probability, self.box))
        return Block(self.box, structures, maps.reshape(-1, *self.region.shape) * self.region)


def joined(blocks: Sequence[Block], names: Sequence[str], grid: Grid, members: np.ndarray) -> Samples:
    """Put blocks, in ascending order of their slices, together."""
    box = enclosing_box([block.box for block in blocks])
    places = [relative_box(block.box, box) for block in blocks]

    def pasted(arrays: Sequence[np.ndarray]) -> np.ndarray:
        whole = np.zeros(box_shape(box), arrays[0].dtype)
        for place, array in zip(places, arrays, strict=True):
            whole[place] = array
        return whole

    structures = {}
    for index, name in enumerate(names):
        parts = [block.structures[index] for block in blocks]
        varying = pasted([part.varying_mask() for part in parts])
        structures[name] = StructureSamples(
            box,
            pasted([part.estimate for part in parts]),
            pasted([part.probability for part in parts]),
            pasted([part.certain for part in parts]),
            np.flatnonzero(varying),
            np.concatenate([part.draws for part in parts], axis=1),
        )
    maps = {
        name: Image(pasted([block.maps[index] for block in blocks]), grid.cropped(box))
        for index, name in enumerate(MAP_NAMES)
    }
    return Samples(grid, structures, maps, members)
