"""Networks to and from safetensors files."""

from pathlib import Path

from safetensors.torch import save_file
from torch import Tensor

from SegmentationUncertaintyLib.io.held_files import patiently
from SegmentationUncertaintyLib.methods.unet.description import ModelDescription
from SegmentationUncertaintyLib.methods.unet.pytorch.device import as_array, as_tensor
from SegmentationUncertaintyLib.methods.unet.pytorch.network import UNet
from SegmentationUncertaintyLib.methods.unet.weights import another_network, compacted, read_weights


def new_network(description: ModelDescription) -> UNet:
    return UNet(description.architecture, len(description.inputs), description.class_count)


def save_tensors(tensors: dict[str, Tensor], path: Path) -> None:
    """Write whole or not at all."""
    unfinished = path.with_suffix(".partial")
    save_file({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, unfinished)
    patiently(unfinished.replace, path)


def save_weights(weights: dict[str, Tensor], path: Path) -> None:
    stored = compacted({name: as_array(tensor.detach()) for name, tensor in weights.items()})
    save_tensors({name: as_tensor(array) for name, array in stored.items()}, path)


def load_weights(network: UNet, path: Path, *, keep_spread: bool = False) -> None:
    """Fill `network` from `path`. With `keep_spread`, Gaussian weights that the file lacks keep their σ."""
    weights = {name: as_tensor(array) for name, array in read_weights(path).items()}
    if keep_spread:
        weights = {name: rho for name, rho in network.state_dict().items() if name.endswith(".rho")} | weights
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise another_network(path) from error
