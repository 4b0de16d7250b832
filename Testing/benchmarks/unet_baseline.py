"""The plain loop: one full float32 pass over every slice per sample."""

import numpy as np
import torch

from SegmentationUncertaintyLib.unet.description import read_description, weights_path
from SegmentationUncertaintyLib.unet.planes import Planes
from SegmentationUncertaintyLib.unet.settings import Architecture
from SegmentationUncertaintyLib.unet.weights import load_weights, new_network

PAPER_ARCHITECTURE = Architecture(
    widths=(32, 64, 128, 256, 512), encoder_depth=2, decoder_divisor=1, patch_px=1, pixel_mm=1.5
)


def plain_networks(folder):
    description = read_description(folder)
    networks = [new_network(description).eval() for _ in description.folds]
    for member, network in enumerate(networks):
        load_weights(network, weights_path(folder, member))
    return networks


@torch.inference_mode()
def plain_softmaxes(networks, stack, plan):
    """Yield each sample's class probabilities, (k, classes, j, i), for a plan of members and seeds."""
    planes = Planes(stack, networks[0].architecture)
    slices = planes.slices(np.arange(stack.grid.shape[0])).contiguous()
    for member, seed in plan:
        networks[member].draw(seed)
        logits = torch.cat([networks[member](batch) for batch in slices.split(10)])
        yield planes.to_stack(logits, planes.whole).softmax(dim=1).numpy()
