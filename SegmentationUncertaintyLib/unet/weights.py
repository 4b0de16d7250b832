"""Networks to and from safetensors files."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.unet.description import DESCRIPTION_FILE, ModelDescription
from SegmentationUncertaintyLib.unet.network import UNet


def new_network(description: ModelDescription) -> UNet:
    return UNet(description.architecture, len(description.inputs), description.class_count)


def save_tensors(tensors: dict[str, Tensor], path: Path) -> None:
    """Write whole or not at all."""
    unfinished = path.with_suffix(".partial")
    save_file({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, unfinished)
    unfinished.replace(path)


def save_weights(weights: dict[str, Tensor], path: Path) -> None:
    """Store kernels in half precision, which halves a model and is finer than the bfloat16 they learnt in."""
    save_tensors({name: one.half() if one.ndim == 4 else one for name, one in weights.items()}, path)


def load_weights(network: UNet, path: Path, *, keep_spread: bool = False) -> None:
    """Fill `network` from `path`. With `keep_spread`, Gaussian weights that the file lacks keep their σ."""
    try:
        weights = load_file(path)
        if keep_spread:
            weights = {name: one for name, one in network.state_dict().items() if ".rho" in name} | weights
        network.load_state_dict(weights)
    except SafetensorError as error:
        raise InputError(f"{path} is damaged ({error}). Copy the model again.") from error
    except RuntimeError as error:
        raise InputError(
            f"{path} holds another network than {DESCRIPTION_FILE} describes. Copy the whole model again."
        ) from error
    if not all(torch.isfinite(one.sum(dtype=torch.float32)) for one in weights.values()):
        raise InputError(f"{path} is damaged: some weights are not finite. Copy or train the model again.")


def membership(description: ModelDescription) -> Tensor:
    """Return the (structures, classes) matrix that sums class probabilities into structures."""
    matrix = torch.zeros(len(description.structures), description.class_count)
    for row, classes in enumerate(description.structures.values()):
        matrix[row, list(classes)] = 1
    return matrix
