"""Small models with random weights."""

import json
from copy import copy
from dataclasses import replace

import numpy as np
import torch

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.network_input import NetworkInput
from SegmentationUncertaintyLib.methods.unet.description import ModelDescription, weights_path
from SegmentationUncertaintyLib.methods.unet.pytorch.export import write_graphs
from SegmentationUncertaintyLib.methods.unet.pytorch.weights import new_network, save_weights
from SegmentationUncertaintyLib.methods.unet.settings import Architecture, Fold, Posterior, Recipe

STACK = NetworkInput(
    np.random.default_rng(0).random((1, 14, 30, 22), np.float32), Grid.axial((14, 30, 22), (2, 0.7, 1.3))
)


def write_random_model(folder, posterior=Posterior.CENTRAL_DROPOUT, *, widths=(6, 8, 8), graphs=True):
    description = ModelDescription(
        study="cardiac",
        inputs=("image",),
        structures={"outer": (1, 2), "inner": (2,)},
        architecture=Architecture(widths=widths, neighbours_mm=(2, 4), posterior=posterior),
        recipe=Recipe(),
        folds=(Fold(("a",), ("b",), ("c",)), Fold(("c",), ("b",), ("a",))),
    )
    torch.manual_seed(0)
    for member in range(2):
        network = new_network(description)
        for _ in range(30):  # Gives the normalisations something to fold.
            network(torch.rand(4, 5, 16, 16))
        weights = network.state_dict()
        weights["head.weight"] *= 5
        weights["encoder.0.0.norm.weight"][0] *= -1
        # Puts every class near its contour, so that the samples differ.
        logits = network.eval()(torch.rand(4, 5, 16, 16)).detach()
        weights["head.bias"] -= (logits.mean(dim=(0, 2, 3)) - torch.tensor([1, -1, 1])).repeat_interleave(4)
        save_weights(weights, weights_path(folder, member))
    (folder / "model.json").write_text(description.to_json())
    if graphs:
        write_graphs(description, folder)
    return folder


def in_float32(ensemble):
    """Return copies of the networks that round nothing, to compare exactly."""
    networks = {member: copy(network) for member, network in ensemble.networks.items()}
    for network in networks.values():
        network.integers = False
    return replace(ensemble, networks=networks)


def change_description(folder, **changes):
    path = folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
