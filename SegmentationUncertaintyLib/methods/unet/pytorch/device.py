"""Where, and in what precision, torch computes."""

import numpy as np
import torch

from SegmentationUncertaintyLib.core.errors import InputError


def choose_device(name: str) -> torch.device:
    """Resolve "auto", "cpu", "cuda" or "cuda:N"."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    available = ["cpu"]
    if name != "cpu" and torch.cuda.is_available():
        available += ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if name not in available:
        raise InputError(f"torch finds no device {name!r} here. Choose auto or {', '.join(available)}.")
    return torch.device(name)


def fastest_dtype(device: torch.device) -> torch.dtype:
    """Return bfloat16 where the processor has instructions for it; emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return torch.bfloat16 if native else torch.float32


def has_room(device: torch.device, size_bytes: int) -> bool:
    """Tell whether a GPU can hold this much data, and as much again for the work on it."""
    return device.type == "cuda" and 2 * size_bytes < torch.cuda.mem_get_info(device.index)[0]


def sent(values: np.ndarray, device: torch.device) -> torch.Tensor:
    """Copy a few values to `device`, fractions as float32, without waiting for it."""
    fractions = np.issubdtype(values.dtype, np.floating)
    return as_tensor(values.astype(np.float32 if fractions else values.dtype)).to(device, non_blocking=True)


# Through DLPack, because the last torch for Intel Macs cannot talk to NumPy 2 directly.
def as_tensor(array: np.ndarray) -> torch.Tensor:
    return torch.from_dlpack(np.require(array, requirements=["C", "W"]).__dlpack__())


def as_array(tensor: torch.Tensor) -> np.ndarray:
    return np.from_dlpack(tensor.cpu())
