"""Sampling an ensemble, at a small part of the cost of one full pass per sample.

One pass finds the structures. Samples are then drawn only around them, a few slices at a time, and all
samples of a member share its encoder wherever that holds no randomness.
"""

import math

import numpy as np
import torch
from scipy import ndimage

from SegmentationUncertaintyLib.images.boxes import bounding_box, relative_box
from SegmentationUncertaintyLib.images.grid import Box
from SegmentationUncertaintyLib.progress import Progress, silent
from SegmentationUncertaintyLib.samples import Samples
from SegmentationUncertaintyLib.unet.model import Ensemble
from SegmentationUncertaintyLib.unet.planes import Planes, as_array
from SegmentationUncertaintyLib.unet.stack import Stack
from SegmentationUncertaintyLib.unet.tally import Block, Tally, joined
from SegmentationUncertaintyLib.unet.weights import membership

SLICES_PER_BLOCK = 10
SEARCHED_EVERY_MM = 2.5
CONTEXT_PX = 16
SUSPECT_CHANCE = 0.2
SUSPECT_MARGIN_MM = 7.0


def opinions(ensemble: Ensemble, count: int, seed: int) -> list[tuple[int, int]]:
    """Return each sample's member and the seed of its weights. Members take turns."""
    members = list(ensemble.networks)
    seeds = np.random.SeedSequence(seed).generate_state(count).tolist()
    return [(members[sample % len(members)], seeds[sample]) for sample in range(count)]


@torch.inference_mode()
def locate(ensemble: Ensemble, stack: Stack) -> np.ndarray:
    """Return the chance of any structure, (k, j, i), from one pass whose slices the members share out.

    Of thin slices only some are searched, and each stands for the next ones.
    """
    planes = Planes(stack, ensemble.description.architecture)
    foreground = np.zeros(stack.grid.shape, np.float32)
    step = max(math.floor(SEARCHED_EVERY_MM / stack.grid.spacing_mm[0]), 1)
    occupied = step * np.flatnonzero(stack.channels[:, ::step].any(axis=(0, 2, 3)))
    for turn, network in enumerate(ensemble.networks.values()):
        network.draw(None)
        for slices in _in_blocks(occupied[turn :: len(ensemble.networks)]):
            logits = network(ensemble.placed(planes.slices(slices)))
            foreground[slices] = 1 - as_array(planes.to_stack(logits, planes.whole).softmax(dim=1)[:, 0])
    return foreground[np.arange(len(foreground)) // step * step]


def suspect_region(ensemble: Ensemble, stack: Stack) -> np.ndarray:
    """Return the (k, j, i) mask of everything that may be a structure, with a margin."""
    reach = 2 * np.ceil(SUSPECT_MARGIN_MM / stack.grid.spacing_mm).astype(int) + 1
    return ndimage.maximum_filter(locate(ensemble, stack) > SUSPECT_CHANCE, reach)


@torch.inference_mode()
def sample_unet(
    ensemble: Ensemble,
    stack: Stack,
    region: np.ndarray,
    *,
    count: int,
    seed: int,
    progress: Progress = silent,
) -> Samples:
    """Draw `count` samples within `region`, a (k, j, i) mask outside which all is background.

    The seed alone fixes each sample's weights, so stacks sampled with one seed share their opinions.
    """
    planes = Planes(stack, ensemble.description.architecture)
    plan = opinions(ensemble, count, seed)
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
    ensemble: Ensemble, planes: Planes, slices: np.ndarray, region: np.ndarray, plan: list[tuple[int, int]]
) -> Block:
    window = planes.window_around(bounding_box(region[slices].any(axis=0)))
    context = context_window(window, planes)
    within_context = relative_box(window, context)
    inputs = ensemble.placed(planes.slices(slices, context))
    box = (slice(int(slices[0]), int(slices[-1]) + 1), *planes.stack_window(window))
    tally = Tally(box, region[box], membership(ensemble.description).to(ensemble.device), len(plan))
    for member, network in ensemble.networks.items():
        levels = None
        for sample, (drawn_member, weights_seed) in enumerate(plan):
            if drawn_member == member:
                network.draw(weights_seed)
                if levels is None or network.encoder_is_random:
                    levels = network.encode(inputs)
                tally.add(sample, planes.to_stack(network.decode(levels, within_context), window))
    return tally.block()


def _in_blocks(slices: np.ndarray) -> list[np.ndarray]:
    """Split evenly into batches small enough to stay in the processor's cache."""
    return np.array_split(slices, math.ceil(len(slices) / SLICES_PER_BLOCK)) if len(slices) else []


def context_window(window: Box, planes: Planes) -> Box:
    """Grow a window by what the encoder needs to see, keeping in step with a pass over the whole slice."""
    stride_px = planes.architecture.stride_px
    return tuple(
        slice(
            max(math.floor((side.start - CONTEXT_PX) / stride_px) * stride_px, 0),
            min(math.ceil((side.stop + CONTEXT_PX) / stride_px) * stride_px, whole.stop),
        )
        for side, whole in zip(window, planes.whole, strict=True)
    )
