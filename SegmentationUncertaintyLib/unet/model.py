"""A model in memory, ready to sample."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch

from SegmentationUncertaintyLib.unet.description import (
    ModelDescription,
    model_digest,
    read_description,
    weights_path,
)
from SegmentationUncertaintyLib.unet.device import choose_device, fastest_dtype
from SegmentationUncertaintyLib.unet.layers import Normalised
from SegmentationUncertaintyLib.unet.network import UNet
from SegmentationUncertaintyLib.unet.weights import load_weights, new_network


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The networks by member number, with their normalisation folded, in `dtype` on `device`."""

    description: ModelDescription
    digest: str
    networks: dict[int, UNet]
    device: torch.device
    dtype: torch.dtype

    def only(self, members: tuple[int, ...]) -> "Ensemble":
        return replace(self, networks={member: self.networks[member] for member in members})

    def placed(self, slices: torch.Tensor) -> torch.Tensor:
        return slices.to(self.device, self.dtype, memory_format=torch.channels_last)


def load_ensemble(folder: Path, *, device: str = "auto", dtype: torch.dtype | None = None) -> Ensemble:
    """Load a model, by default in the fastest precision that the device has."""
    description = read_description(folder)
    torch_device = choose_device(device)
    dtype = dtype or fastest_dtype(torch_device)
    networks = {}
    for member in range(len(description.folds)):
        network = new_network(description)
        load_weights(network, weights_path(folder, member))
        for layer in list(network.modules()):
            if isinstance(layer, Normalised):
                layer.fold()
        networks[member] = network.to(torch_device, dtype, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
    return Ensemble(description, model_digest(folder, description), networks, torch_device, dtype)
