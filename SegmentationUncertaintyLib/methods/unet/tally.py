"""From sampled softmax outputs to `Samples`, holding only one block of slices in full at a time."""

import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from SegmentationUncertaintyLib.core.boxes import enclosing_box, relative_box
from SegmentationUncertaintyLib.core.grid import Box, Grid, box_shape
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.samples import Samples, StructureSamples
from SegmentationUncertaintyLib.methods.unet.description import ModelDescription

MAP_NAMES = ("variance", "entropy", "mutual_information")
LEAST_LOGIT = -30.0


@dataclass(frozen=True, eq=False)
class Block:
    """The samples of consecutive slices. `maps` has shape (`MAP_NAMES`, k, j, i) over `box`."""

    box: Box
    structures: list[StructureSamples]
    maps: np.ndarray


class Tally:
    """The samples of one block. Outside `region`, a mask over `box`, is background."""

    def __init__(self, box: Box, region: np.ndarray, description: ModelDescription, count: int) -> None:
        self.box, self.region = box, region
        self.classes_of = [list(classes) for classes in description.structures.values()]
        # Where each class's logits of the region lie in a block of shape (k, classes, j, i).
        places = np.arange(description.class_count * region.size).reshape(len(region), -1, *region.shape[1:])
        self.places = np.ascontiguousarray(places.swapaxes(0, 1)[:, region])
        self.masks = np.empty((len(self.classes_of), count, self.places.shape[1]), bool)

    def summed(self, samples: Iterable[tuple[int, np.ndarray]]) -> np.ndarray:
        """Note the masks of some samples, given as numbers with logits of shape (k, classes, j, i).

        Returns their sums, for `block`. Threads may do this side by side.
        """
        sums = np.zeros((len(self.places) + len(self.masks) + 1, self.places.shape[1]), np.float32)
        class_sum, square_sum, entropy_sum = self._rows(sums)
        for sample, logits in samples:
            classes = softmax(logits.take(self.places), axis=0)
            structures = self._structures(classes)
            np.greater(structures, 0.5, out=self.masks[:, sample])
            class_sum += classes
            entropy_sum += _entropy(classes)
            square_sum += structures**2
        return sums

    def block(self, sums: Iterable[np.ndarray]) -> Block:
        classes, squares, entropy = self._rows(reduce(operator.iadd, sums) / self.masks.shape[1])
        means = self._structures(classes).clip(0, 1)
        variance = (squares - means**2).max(axis=0)
        entropy_bits = _entropy(classes) / math.log(2)
        information_bits = entropy_bits - entropy / math.log(2)
        maps = self._in_box(np.stack([variance, entropy_bits, information_bits]).clip(min=0))
        structures = []
        for masks, probability in zip(self.masks, self._in_box(means), strict=True):
            certain = masks.all(axis=0)
            varying = masks.any(axis=0) & ~certain
            places, draws = np.flatnonzero(self.region)[varying], masks.compress(varying, axis=1)
            structures.append(
                StructureSamples(
                    self.box, probability > 0.5, probability, self._in_box(np.asarray(certain)), places, draws
                )
            )
        return Block(self.box, structures, maps)

    def _rows(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Split into the classes, the structures' squares and the entropy."""
        return sums[: len(self.places)], sums[len(self.places) : -1], sums[-1]

    def _structures(self, classes: np.ndarray) -> np.ndarray:
        return np.stack([reduce(np.add, map(classes.__getitem__, own)) for own in self.classes_of])

    def _in_box(self, values: np.ndarray) -> np.ndarray:
        whole = np.zeros((*values.shape[:-1], *self.region.shape), values.dtype)
        for row in np.ndindex(values.shape[:-1]):  # Several times faster than all rows at once.
            whole[row][self.region] = values[row]
        return whole


def softmax(logits: np.ndarray, axis: int) -> np.ndarray:
    # The floor keeps clear of subnormal numbers, on which processors are many times slower.
    shares = logits - logits.max(axis=axis, keepdims=True)
    np.exp(np.maximum(shares, LEAST_LOGIT, out=shares), out=shares)
    shares /= shares.sum(axis=axis, keepdims=True)
    return shares


def _entropy(classes: np.ndarray) -> np.ndarray:
    return -(classes * np.log(classes)).sum(axis=0)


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
