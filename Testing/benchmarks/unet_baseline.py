"""The plain loop: one full float32 pass in torch over every slice per sample."""

import numpy as np
import torch

from SegmentationUncertaintyLib.methods.unet.description import read_description, weights_path
from SegmentationUncertaintyLib.methods.unet.planes import Planes
from SegmentationUncertaintyLib.methods.unet.pytorch.weights import load_weights, new_network
from SegmentationUncertaintyLib.methods.unet.runtime import drawn_noise, is_noise
from SegmentationUncertaintyLib.methods.unet.settings import Architecture

PAPER_ARCHITECTURE = Architecture(
    widths=(32, 64, 128, 256, 512), encoder_depth=2, decoder_divisor=1, patch_px=1, pixel_mm=1.5
)


def plain_networks(folder):
    description = read_description(folder)
    networks = [new_network(description).eval() for _ in description.folds]
    for member, network in enumerate(networks):
        load_weights(network, weights_path(folder, member))
    return networks


def fix_opinion(network, seed):
    buffers = {name: buffer for name, buffer in network.named_buffers() if is_noise(name)}
    shapes = {name: tuple(buffer.shape) for name, buffer in buffers.items()}
    for name, noise in drawn_noise(shapes, network.architecture.dropout_rate, seed).items():
        buffers[name].copy_(torch.from_numpy(noise))


@torch.inference_mode()
def plain_softmaxes(networks, stack, plan):
    """Yield each sample's class probabilities, (k, classes, j, i), for a plan of members and seeds."""
    planes = Planes(stack, networks[0].architecture)
    slices = torch.from_numpy(planes.slices(np.arange(stack.grid.shape[0])))
    for member, seed in plan:
        fix_opinion(networks[member], seed)
        logits = torch.cat([networks[member](batch) for batch in slices.split(10)])
        yield torch.from_numpy(planes.to_stack(logits.numpy(), planes.whole)).softmax(dim=1).numpy()
