"""Opening a model, on whatever runs it best. torch takes long to import, so only those who need it do."""

import ctypes
import importlib
import os
import sys
from functools import lru_cache
from pathlib import Path

from SegmentationUncertaintyLib.core.errors import InputError, MissingPackageError
from SegmentationUncertaintyLib.core.resources import RESOURCES
from SegmentationUncertaintyLib.methods.unet.description import (
    DESCRIPTION_FILE,
    ModelDescription,
    graph_paths,
    model_digest,
    read_description,
)
from SegmentationUncertaintyLib.methods.unet.model import Ensemble
from SegmentationUncertaintyLib.methods.unet.runtime import Network


def open_model(folder: Path, study: str, *, device: str, blind_to: str | None = None) -> Ensemble:
    """Load a model, once per process. `blind_to` keeps only the members that never saw that patient."""
    description = read_description(folder)
    if description.study != study:
        raise InputError(folder, f" is a {description.study} model. Give one that was trained for {study}.")
    digest = model_digest(folder, description)
    ensemble = Ensemble(description, digest, _networks(folder, digest, device))
    return ensemble if blind_to is None else ensemble.only(description.members_blind_to(blind_to))


def require_torch(purpose: str = "Training", packages: tuple[str, ...] = ("torch", "onnx")) -> None:
    # Threads that spin while they wait make torch many times slower as soon as another program takes a core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    for package in packages:
        try:
            importlib.import_module(package)
        except Exception as error:  # A broken install raises OSError, AttributeError and more.
            raise MissingPackageError(
                f"{purpose} needs {package}, which cannot be loaded ({error}). "
                f"Run `pip install {' '.join(packages)}`; in Slicer, torch comes with the PyTorch extension."
            ) from error


@lru_cache(maxsize=2)
def _networks(folder: Path, digest: str, device: str) -> dict[int, Network]:
    description = read_description(folder)
    if device == "auto":
        device = "cuda" if _has_cuda() else "cpu"
    if device.partition(":")[0] != "cuda" and device != "cpu":
        raise InputError(f"There is no device {device!r}. Choose auto, cpu, cuda or cuda:N.")
    if device == "cpu" and (graphs_folder := _graphs_folder(folder, description)):
        from SegmentationUncertaintyLib.methods.unet.onnx_runtime import onnx_networks

        return onnx_networks(folder, description, graphs_folder)
    without_graphs = f"{folder} has no .onnx files and an architecture of its own, so it"
    require_torch(without_graphs if device == "cpu" else f"The device {device}", ("torch",))
    from SegmentationUncertaintyLib.methods.unet.pytorch.runtime import torch_networks

    return torch_networks(folder, description, device)


def _graphs_folder(folder: Path, description: ModelDescription) -> Path | None:
    """A model without graphs, as release 0.1.0 wrote them, borrows those of a shipped one with its layers."""
    if all(path.is_file() for path in graph_paths(folder)):
        return folder
    for path in sorted((RESOURCES / "Models").glob(f"*/{DESCRIPTION_FILE}")):
        if read_description(path.parent).architecture.layers == description.architecture.layers:
            return path.parent
    return None


def _has_cuda() -> bool:
    """Ask NVIDIA's driver first, which answers in a moment."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        return driver.cuInit(0) == 0 and importlib.import_module("torch").cuda.is_available()
    except Exception:  # No driver, no torch or a broken one: the CPU serves.
        return False
