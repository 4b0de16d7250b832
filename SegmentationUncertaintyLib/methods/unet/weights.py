"""A member's weights as arrays, under the names that torch gives them."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load

from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.methods.unet.description import DESCRIPTION_FILE

Arrays = dict[str, np.ndarray]
Shapes = Mapping[str, tuple[int, ...]]

NORM_EPSILON = 1e-5


def read_weights(path: Path) -> Arrays:
    """Read a file as float32, with every tensor in its full shape."""
    try:
        # From bytes, since Windows can neither replace nor remove a file that is mapped.
        stored = load(path.read_bytes())
        weights = {name: array.astype(np.float32) for name, array in stored.items()}
        for name in stored:
            if name.endswith(".weight.step"):
                weights[name.removesuffix(".step")] *= weights.pop(name)
            elif name.endswith(".rho"):
                mean = weights[name.removesuffix("rho") + "weight"]
                weights[name] = np.broadcast_to(weights[name], mean.shape)
    except (SafetensorError, KeyError, ValueError) as error:
        raise InputError(
            path, " is damaged (", private(error, "<cause>"), "). Copy the model again."
        ) from error
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise InputError(path, " is damaged: some weights are not finite. Copy or train the model again.")
    return weights


def unrepeated(array: np.ndarray) -> np.ndarray:
    """Undo broadcasting, so that a function of the array is computed once for each value."""
    return array[tuple(slice(None if stride else 1) for stride in array.strides)]


def compacted(weights: Arrays) -> Arrays:
    """Return what a file holds.

    Kernels are in half precision, which is finer than the bfloat16 they learnt in. Gaussian ones are noisy
    anyway, so they keep their means in 8 bits, and one ρ for all positions of a kernel.
    """
    stored = {name: array.astype(np.float16) if array.ndim == 4 else array for name, array in weights.items()}
    for name, rho in weights.items():
        if name.endswith(".rho"):
            mean = name.removesuffix("rho") + "weight"
            stored[mean], stored[f"{mean}.step"] = _in_8_bits(weights[mean])
            stored[name] = rho.mean(axis=(2, 3), keepdims=True).astype(np.float16)
    return stored


def _in_8_bits(kernels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return whole numbers, and for each output channel the step that they count."""
    steps = np.abs(kernels).max(axis=(1, 2, 3), keepdims=True).clip(min=1e-6) / 127
    return np.rint(kernels / steps).astype(np.int8), steps


def folded_weights(path: Path, shapes: Shapes) -> Arrays:
    """Read weights, move each normalisation into its convolution, and check the outcome against `shapes`."""
    weights = read_weights(path)
    try:
        for layer in [name.removesuffix(".norm.bias") for name in weights if name.endswith(".norm.bias")]:
            mean, variance, scale, shift = (
                weights[f"{layer}.norm.{name}"] for name in ("running_mean", "running_var", "weight", "bias")
            )
            gain = scale / np.sqrt(variance + NORM_EPSILON)
            weights[f"{layer}.conv.bias"] = shift - gain * mean
            weights[f"{layer}.conv.gain"] = gain[:, None, None, None]
            weights[f"{layer}.conv.weight"] *= gain[:, None, None, None]
        weights["head.gain"] = np.ones((len(weights["head.weight"]), 1, 1, 1), np.float32)
        unused = {name for name in weights.keys() - shapes.keys() if name.endswith((".conv.weight", ".rho"))}
        if unused or any(weights[name].shape != shape for name, shape in shapes.items()):
            raise ValueError("the layers differ")
    except (LookupError, ValueError, TypeError) as error:
        raise another_network(path) from error
    return weights


def another_network(path: Path) -> InputError:
    return InputError(
        path, f" holds another network than {DESCRIPTION_FILE} describes. Copy the whole model again."
    )
