"""Where, and in what precision, networks run."""

import torch

from SegmentationUncertaintyLib.errors import InputError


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
