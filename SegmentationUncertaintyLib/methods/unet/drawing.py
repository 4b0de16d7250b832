"""Sampling an ensemble, at a small part of the cost of one full pass per sample.

A search finds the structures. Samples are then drawn only around them, a few slices at a time, and all
samples of a member share its encoder wherever that holds no randomness.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.core.boxes import bounding_box, cut, relative_box
from SegmentationUncertaintyLib.core.grid import Box
from SegmentationUncertaintyLib.core.network_input import NetworkInput
from SegmentationUncertaintyLib.core.progress import Progress, silent
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.core.threads import in_threads
from SegmentationUncertaintyLib.methods.unet.model import Ensemble
from SegmentationUncertaintyLib.methods.unet.planes import Planes
from SegmentationUncertaintyLib.methods.unet.runtime import Network
from SegmentationUncertaintyLib.methods.unet.tally import Block, Tally, joined, softmax
from SegmentationUncertaintyLib.methods.unet.windows import support_of

SLICES_PER_BLOCK = 10
# Thinner slices repeat so much of each other that the search need read only every second one.
THIN_SLICE_MM = 1.25
SUSPECT_CHANCE = 0.2
SUSPECT_MARGIN_MM = 7.0


class View:
    """Some slices within a (j, i) block of the stack, as the networks read them. `box` covers that block."""

    def __init__(self, planes: Planes, slices: np.ndarray, block: Box) -> None:
        self.planes, self.window = planes, planes.window_around(block)
        context = planes.context_around(self.window)
        self.inputs = planes.slices(slices, context)
        self.support = support_of(
            relative_box(self.window, context), self.inputs.shape[2:], planes.architecture
        )
        self.box = planes.stack_window(self.window)

    def logits(self, network: Network, seeds: Iterable[int | None]) -> Iterator[np.ndarray]:
        """Yield (slices, classes, y, x) over `window` for each seed's weights; None gives the mean ones."""
        architecture, support = self.planes.architecture, self.support
        levels = None
        for seed in seeds:
            if levels is None or architecture.encoder_is_random:
                levels = network.encode(self.inputs, seed, support.levels)
            yield cut(network.decode(levels, seed, support.crops), support.logits)

    def to_stack(self, values: np.ndarray) -> np.ndarray:
        """From `window` to `box`."""
        return self.planes.to_stack(values, self.window)


def member_seeds(ensemble: Ensemble, count: int, seed: int) -> list[tuple[int, int]]:
    """Return each sample's member and the seed of its weights. Members take turns."""
    members = list(ensemble.networks)
    seeds = np.random.SeedSequence(seed).generate_state(count).tolist()
    return [(members[sample % len(members)], seeds[sample]) for sample in range(count)]


def locate(ensemble: Ensemble, stack: NetworkInput, searched: slice = slice(None)) -> np.ndarray:
    """Return the chance of any structure, (k, j, i), as the mean over half of the members.

    The halves take the slices in turns. Whatever most members see, some member of either half sees.
    Slices that are not `searched` get no chance.
    """
    planes = Planes(stack, ensemble.description.architecture)
    networks, searchers = list(ensemble.networks.values()), _searchers(ensemble)
    foreground = np.zeros(stack.grid.shape, np.float32)
    imaged = np.asarray(stack.channels.any(axis=0))
    occupied = np.intersect1d(np.flatnonzero(imaged.any(axis=(1, 2))), np.arange(len(imaged))[searched])

    def search(batch: tuple[list[Network], np.ndarray]) -> None:
        half, slices = batch
        view = View(planes, slices, bounding_box(imaged[slices].any(axis=0)))
        logits = (next(view.logits(network, [None])) for network in half)
        background = np.sum([softmax(own, axis=1)[:, :1] for own in logits], axis=0)
        cut(foreground, view.box)[slices] = view.to_stack(1 - background / searchers)[:, 0]

    halves = networks[:searchers], networks[-searchers:]
    turns = ([(half, slices) for slices in _in_blocks(occupied[turn::2])] for turn, half in enumerate(halves))
    list(in_threads(search, filter(None, chain.from_iterable(zip_longest(*turns)))))
    return foreground


def suspect_region(ensemble: Ensemble, stack: NetworkInput) -> np.ndarray:
    """Return the (k, j, i) mask of everything that may be a structure, with a margin."""
    # Low enough for a single member that searched a slice to make a voxel suspect.
    least_chance = min(SUSPECT_CHANCE, 0.5 / _searchers(ensemble))
    reach = 2 * np.ceil(SUSPECT_MARGIN_MM / stack.grid.spacing_mm).astype(int) + 1
    searched = slice(None, None, 2 if stack.grid.spacing_mm[0] < THIN_SLICE_MM else 1)
    return ndimage.maximum_filter(locate(ensemble, stack, searched) > least_chance, reach)


def sample_unet(
    ensemble: Ensemble,
    stack: NetworkInput,
    region: np.ndarray,
    *,
    count: int,
    seed: int,
    progress: Progress = silent,
) -> Samples:
    """Draw `count` samples within `region`, a (k, j, i) mask outside which all is background.

    The seed alone fixes each sample's weights, so that one seed draws all stacks alike.
    """
    planes = Planes(stack, ensemble.description.architecture)
    plan = member_seeds(ensemble, count, seed)
    occupied = np.flatnonzero(region.any(axis=(1, 2)))
    runs = np.split(occupied, np.flatnonzero(np.diff(occupied) > 1) + 1)
    batches = [slices for run in runs for slices in _in_blocks(run)] or [np.array([0])]
    blocks: list[Block] = []
    for slices in batches:
        progress(len(blocks) / len(batches), "Sampling the U-Net")
        blocks.append(_sample_block(ensemble, planes, slices, region, plan))
    members = np.array([member for member, _ in plan])
    return joined(blocks, list(ensemble.description.structures), stack.grid, members)


def _sample_block(
    ensemble: Ensemble,
    planes: Planes,
    slices: np.ndarray,
    region: np.ndarray,
    plan: list[tuple[int, int]],
) -> Block:
    view = View(planes, slices, bounding_box(region[slices].any(axis=0)))
    box = (slice(int(slices[0]), int(slices[-1]) + 1), *view.box)
    tally = Tally(box, region[box], ensemble.description, len(plan))

    def summed(member: int) -> np.ndarray:
        seeds = {sample: seed for sample, (drawn_member, seed) in enumerate(plan) if drawn_member == member}
        logits = view.logits(ensemble.networks[member], seeds.values())
        return tally.summed(zip(seeds, map(view.to_stack, logits), strict=True))

    return tally.block(in_threads(summed, dict.fromkeys(member for member, _ in plan)))


def _searchers(ensemble: Ensemble) -> int:
    return math.ceil(len(ensemble.networks) / 2)


def _in_blocks(slices: np.ndarray) -> list[np.ndarray]:
    """Split evenly into batches small enough to stay in the processor's cache."""
    return np.array_split(slices, math.ceil(len(slices) / SLICES_PER_BLOCK)) if len(slices) else []
