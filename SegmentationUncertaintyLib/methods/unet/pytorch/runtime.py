"""Networks run by torch: on CUDA, and for a model that has no ONNX graphs."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from SegmentationUncertaintyLib.core.boxes import cut
from SegmentationUncertaintyLib.core.grid import Box
from SegmentationUncertaintyLib.methods.unet.description import ModelDescription, weights_path
from SegmentationUncertaintyLib.methods.unet.pytorch.device import as_array, as_tensor, choose_device
from SegmentationUncertaintyLib.methods.unet.pytorch.network import UNet
from SegmentationUncertaintyLib.methods.unet.pytorch.weights import new_network
from SegmentationUncertaintyLib.methods.unet.runtime import Network, drawn_noise, is_noise
from SegmentationUncertaintyLib.methods.unet.weights import folded_weights


class TorchNetwork:
    def __init__(self, network: UNet, device: torch.device) -> None:
        self.network, self.device = network.to(device).eval(), device
        self.noise = {name: buffer for name, buffer in network.named_buffers() if is_noise(name)}
        self.seed: int | None = -1  # Of the draw that the buffers hold.
        self.in_use = threading.Lock()

    def start(self) -> None:
        pass

    @torch.no_grad()
    def encode(self, slices: np.ndarray, seed: int | None, boxes: Sequence[Box]) -> list[Tensor]:
        with self._drawn(seed):
            levels = self.network.encode(as_tensor(slices).to(self.device))
        return [cut(features, box) for features, box in zip(levels, boxes, strict=True)]

    @torch.no_grad()
    def decode(self, levels: list[Tensor], seed: int | None, crops: Sequence[Box]) -> np.ndarray:
        with self._drawn(seed):
            return as_array(self.network.decode(levels, crops))

    @contextmanager
    def _drawn(self, seed: int | None) -> Iterator[None]:
        with self.in_use:
            if seed != self.seed:
                shapes = {name: tuple(buffer.shape) for name, buffer in self.noise.items()}
                for name, noise in drawn_noise(shapes, self.network.architecture.dropout_rate, seed).items():
                    self.noise[name].copy_(as_tensor(noise))
                self.seed = seed
            yield


def torch_networks(folder: Path, description: ModelDescription, device: str) -> dict[int, Network]:
    torch_device = choose_device(device)
    networks: dict[int, Network] = {}
    for member in range(len(description.folds)):
        network = new_network(description).for_folded_weights()
        tensors = {name: tensor for name, tensor in network.state_dict().items() if not is_noise(name)}
        shapes = {name: tuple(tensor.shape) for name, tensor in tensors.items()}
        weights = folded_weights(weights_path(folder, member), shapes)
        for name, tensor in tensors.items():
            tensor.copy_(as_tensor(weights[name]))
        networks[member] = TorchNetwork(network, torch_device)
    return networks
