"""The door to the U-Nets: everything that can be checked without torch is, before torch is imported."""

import importlib
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from SegmentationUncertaintyLib.errors import InputError, MissingPackageError
from SegmentationUncertaintyLib.unet.description import model_digest, read_description

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.unet.model import Ensemble


def require_torch() -> None:
    try:
        importlib.import_module("torch")
    except Exception as error:  # A broken install raises OSError, AttributeError and more.
        raise MissingPackageError(
            f"The U-Nets need PyTorch, which cannot be loaded ({error}). In Slicer, install it with the "
            "PyTorch extension; elsewhere run `pip install torch`. The brain method crf works without it."
        ) from error


def open_model(folder: Path, study: str, *, device: str, blind_to: str | None = None) -> "Ensemble":
    """Load a model, once per process. `blind_to` keeps only the members that never saw that patient."""
    description = read_description(folder)
    if description.study != study:
        raise InputError(f"{folder} is a {description.study} model. Give one that was trained for {study}.")
    require_torch()
    ensemble = _loaded(folder, model_digest(folder, description), device)
    return ensemble if blind_to is None else ensemble.only(description.members_blind_to(blind_to))


@lru_cache(maxsize=2)
def _loaded(folder: Path, digest: str, device: str) -> "Ensemble":
    from SegmentationUncertaintyLib.unet.model import load_ensemble

    return load_ensemble(folder, device=device)
