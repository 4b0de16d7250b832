"""Folders as nnU-Net writes them, with weights that are set by hand: each class has its own brightness."""

import json

import numpy as np
import torch
from nnunetv2.utilities.get_network_from_plans import get_network_from_plans

from SegmentationUncertaintyLib.core.image import Image

HEART = {"background": 0, "RV": 1, "MLV": 2, "LVC": 3}
TUMOUR = {"background": 0, "whole tumor": [1, 2, 3], "tumor core": [2, 3], "enhancing tumor": 3}
RESAMPLING = {"order_z": 0, "force_separate_z": None}


def painted(labels, grid, noise=0.1, seed=0):
    """A scan in which label n has the brightness n + 1."""
    return Image(np.float32(labels + 1 + np.random.default_rng(seed).normal(0, noise, grid.shape)), grid)


def plans(spacing_mm, channels, reader, transposed):
    axes = len(spacing_mm)
    architecture = {
        "network_class_name": "dynamic_network_architectures.architectures.unet.PlainConvUNet",
        "arch_kwargs": {
            "n_stages": 2,
            "features_per_stage": [2, 2],
            "conv_op": f"torch.nn.modules.conv.Conv{axes}d",
            "kernel_sizes": [[3] * axes] * 2,
            "strides": [[1] * axes, [2] * axes],
            "n_conv_per_stage": [1, 1],
            "n_conv_per_stage_decoder": [1],
            "conv_bias": True,
            "norm_op": None,
            "dropout_op": None,
            "nonlin": "torch.nn.LeakyReLU",
            "nonlin_kwargs": {"inplace": True},
        },
        "_kw_requires_import": ["conv_op", "norm_op", "dropout_op", "nonlin"],
    }
    configuration = {
        "preprocessor_name": "DefaultPreprocessor",
        "patch_size": [32] * 3 if axes == 3 else [192] * 2,
        "spacing": list(spacing_mm),
        "normalization_schemes": ["NoNormalization"] * channels,
        "use_mask_for_norm": [False] * channels,
        "architecture": architecture,
    }
    for kind, order in (("data", 3), ("seg", 1), ("probabilities", 1)):
        configuration[f"resampling_fn_{kind}"] = "resample_data_or_seg_to_shape"
        configuration[f"resampling_fn_{kind}_kwargs"] = {
            "is_seg": kind == "seg",
            "order": order,
            **RESAMPLING,
        }
    return {
        "dataset_name": "Dataset001_test",
        "image_reader_writer": reader,
        "transpose_forward": list(transposed),
        "transpose_backward": np.argsort(transposed).tolist(),
        "configurations": {"own": configuration},
        "foreground_intensity_properties_per_channel": {str(channel): {} for channel in range(channels)},
    }


def weights(architecture, channels, labels, seed, wobble):
    """Pass the last channel through, with a little of its neighbours that differs from fold to fold."""
    has_regions = any(isinstance(values, list) for values in labels.values())
    network = get_network_from_plans(
        *architecture.values(), channels, len(labels) - has_regions, False, False
    )
    first, last = network.encoder.stages[0][0].convs[0].conv, network.decoder.stages[0].convs[0].conv
    head, centre = network.decoder.seg_layers[0], (1,) * (first.weight.ndim - 2)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.zero_()
        noise = torch.randn(first.weight.shape[2:], generator=torch.Generator().manual_seed(seed))
        first.weight[0, -1] = wobble * (noise - noise.mean())
        first.weight[0, -1][centre] += 1
        last.weight[0, 2][centre] = 1
        levels = 1 + torch.arange(len(head.bias))
        slopes, biases = (levels**0, -0.5 - levels) if has_regions else (levels, -(levels**2) / 2)
        head.weight.view(len(levels), -1)[:, 0], head.bias[:] = 16 * slopes, 16 * biases
    return network.state_dict()


def write_trained(
    folder,
    labels,
    spacing_mm,
    *,
    channels=("MRI",),
    folds=(0, 1, 2),
    mirrored=(0, 1),
    reader="SimpleITKIO",
    transposed=(0, 1, 2),
    wobble=0.05,
):
    folder.mkdir(parents=True)
    planned = plans(spacing_mm, len(channels), reader, transposed)
    dataset = {"channel_names": dict(enumerate(channels)), "labels": labels, "file_ending": ".nii.gz"}
    if labels is TUMOUR:
        dataset["regions_class_order"] = [1, 2, 3]
    (folder / "plans.json").write_text(json.dumps(planned))
    (folder / "dataset.json").write_text(json.dumps(dataset))
    for seed, fold in enumerate(folds):
        (folder / f"fold_{fold}").mkdir()
        architecture = planned["configurations"]["own"]["architecture"]
        checkpoint = {
            "network_weights": weights(architecture, len(channels), labels, seed, wobble),
            "logging": {"train_losses": [np.float32(0.5)], "dice": [np.ones(2)]},
            "_best_ema": np.float64(0.9),
            "init_args": {"configuration": "own", "device": torch.device("cpu")},
            "trainer_name": "nnUNetTrainer",
            "inference_allowed_mirroring_axes": mirrored,
        }
        torch.save(checkpoint, folder / f"fold_{fold}" / "checkpoint_final.pth")
    return folder
