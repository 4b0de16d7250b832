"""Loading a trained nnU-Net without running any code that its folder holds or names."""

import io
from collections.abc import Iterator
from contextlib import redirect_stdout
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor
from nnunetv2.utilities.get_network_from_plans import get_network_from_plans
from nnunetv2.utilities.plans_handling.plans_handler import PlansManager

from SegmentationUncertaintyLib.core.errors import InputError, MissingPackageError, private
from SegmentationUncertaintyLib.methods.nnunet.folder import PLANS_FILE, REMEDY, TrainedFolder
from SegmentationUncertaintyLib.methods.nnunet.running import Loaded
from SegmentationUncertaintyLib.methods.unet.pytorch.device import choose_device

# Before it, even a checkpoint that was loaded as weights alone could run code (CVE-2025-32434).
SAFE_TORCH = "2.6"
_LAYERS = {
    "conv": ("Conv2d", "Conv3d"),
    "instancenorm": ("InstanceNorm2d", "InstanceNorm3d"),
    "batchnorm": ("BatchNorm2d", "BatchNorm3d"),
    "dropout": ("Dropout", "Dropout2d", "Dropout3d"),
    "activation": ("LeakyReLU", "ReLU", "GELU"),
}
KNOWN_NAMES = {
    *(f"torch.nn.{name}" for names in _LAYERS.values() for name in names),
    *(f"torch.nn.modules.{module}.{name}" for module, names in _LAYERS.items() for name in names),
    *(
        f"dynamic_network_architectures.architectures.{name}"
        for name in ("unet.PlainConvUNet", "unet.ResidualEncoderUNet", "residual_unet.ResidualEncoderUNet")
    ),
    *("DefaultPreprocessor", "LabelManager"),
    *("SimpleITKIO", "SimpleITKIOWithReorient", "NibabelIO", "NibabelIOWithReorient"),
    *("ZScoreNormalization", "CTNormalization", "NoNormalization", "RescaleTo01Normalization"),
    *("resample_data_or_seg_to_shape", "resample_torch_fornnunet", "no_resampling_hack"),
}
_NUMPY_NAMES = [
    *("numpy.dtype", "numpy.ndarray"),
    *(f"numpy.{core}.multiarray.{name}" for core in ("core", "_core") for name in ("scalar", "_reconstruct")),
]


class _Unread:
    """Stands in for the NumPy numbers in a checkpoint's log of the training."""

    def __init__(self, *arguments: object) -> None: ...

    def __setstate__(self, state: object) -> None: ...


def load(folder: TrainedFolder, device: str) -> Loaded:
    """The network is built as the plans describe it, so the trainer's class is never looked for."""
    if torch.__version__ < SAFE_TORCH:
        raise MissingPackageError(f"Loading an nnU-Net safely needs torch {SAFE_TORCH} or later. Update it.")
    checkpoints = {fold: _read_checkpoint(path) for fold, path in folder.checkpoints.items()}
    # The predictor announces that it has no GPU.
    with redirect_stdout(io.StringIO()):
        predictor = nnUNetPredictor(device=choose_device(device), allow_tqdm=False)
    try:
        first, plans = next(iter(checkpoints.values())), PlansManager(deepcopy(folder.plans))
        configuration = plans.get_configuration(first["init_args"]["configuration"])
        if configuration.previous_stage_name:
            raise InputError(
                folder.path, " is the second stage of a cascade. Give 3d_fullres, 3d_lowres or 2d."
            )
        if unknown := set(_names_to_import(plans.plans, configuration.configuration)) - KNOWN_NAMES:
            raise InputError(
                folder.path / PLANS_FILE,
                " asks to run ",
                private(min(unknown), "<name>"),
                ", which is not known to be safe. Predict with each fold yourself, and give those masks.",
            )
        network = get_network_from_plans(
            configuration.network_arch_class_name,
            configuration.network_arch_init_kwargs,
            configuration.network_arch_init_kwargs_req_import,
            len(folder.dataset.channels),
            plans.get_label_manager(folder.dataset.plain).num_segmentation_heads,
            allow_init=False,
            deep_supervision=False,
        )
        weights = {fold: checkpoint["network_weights"] for fold, checkpoint in checkpoints.items()}
        for own in weights.values():
            network.load_state_dict(own)
        mirror_axes = first.get("inference_allowed_mirroring_axes") or None
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, RuntimeError, AssertionError) as error:
        cause = private(repr(error).partition("\\n")[0], "<cause>")
        raise InputError(
            folder.path, " has plans, labels and weights that do not fit each other (", cause, f"). {REMEDY}"
        ) from error
    predictor.manual_initialization(
        network, plans, configuration, None, folder.dataset.plain, "", mirror_axes
    )
    return Loaded(predictor, weights)


def _read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        with torch.serialization.safe_globals([(_Unread, name) for name in _NUMPY_NAMES]):
            whole = torch.load(path, map_location="cpu", weights_only=True)
        return {key: value for key, value in whole.items() if key != "optimizer_state"}
    except Exception as error:  # A damaged pickle may raise anything.
        raise InputError(
            path, f" is damaged, or holds more than weights and plain values, so it was not loaded. {REMEDY}"
        ) from error


def _names_to_import(plans: dict[str, Any], configuration: dict[str, Any]) -> Iterator[str]:
    architecture = configuration["architecture"]
    layers = (architecture["arch_kwargs"][key] for key in architecture["_kw_requires_import"])
    yield from (str(name) for name in layers if name is not None)
    yield from (architecture["network_class_name"], configuration["preprocessor_name"])
    yield from (plans["image_reader_writer"], plans.get("label_manager", "LabelManager"))
    yield from configuration["normalization_schemes"]
    yield from (configuration[f"resampling_fn_{kind}"] for kind in ("data", "seg", "probabilities"))
