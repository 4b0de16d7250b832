"""Training a whole ensemble into a model folder. Running again goes on where it was stopped."""

import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from SegmentationUncertaintyLib.core.network_input import NetworkInput
from SegmentationUncertaintyLib.core.progress import Progress, portion, silent
from SegmentationUncertaintyLib.methods.unet.description import ModelDescription, weights_path
from SegmentationUncertaintyLib.methods.unet.pytorch.device import choose_device
from SegmentationUncertaintyLib.methods.unet.pytorch.export import write_graphs
from SegmentationUncertaintyLib.methods.unet.stack import LabelledInput
from SegmentationUncertaintyLib.methods.unet.trainer.member import MemberTraining


def train_ensemble(
    description: ModelDescription,
    examples: Iterable[LabelledInput],
    folder: Path,
    *,
    start_from: Path | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> None:
    """Write the graphs, and the weights of every member that `folder` still lacks."""
    torch_device = choose_device(device)
    work = folder / "checkpoints"
    work.mkdir(parents=True, exist_ok=True)
    write_graphs(description, folder)
    on_disk = [_spilled(example, work / f"example{index}") for index, example in enumerate(examples)]
    members = len(description.folds)
    for member in range(members):
        if not weights_path(folder, member).exists():
            MemberTraining(description, member, on_disk, torch_device).run(
                folder,
                work / f"checkpoint{member}.safetensors",
                start_from,
                portion(progress, member / members, (member + 1) / members),
            )
    del on_disk  # Windows cannot remove a file that is mapped.
    shutil.rmtree(work)


def _spilled(example: LabelledInput, stem: Path) -> LabelledInput:
    """Move the voxels to disk, so that memory does not limit the number of cases."""

    def mapped(voxels: np.ndarray, suffix: str) -> np.ndarray:
        np.save(stem.with_suffix(suffix), np.ascontiguousarray(voxels))
        # Copy-on-write, since a read-only array would be copied into memory to become a tensor.
        return np.load(stem.with_suffix(suffix), mmap_mode="c")

    stack = NetworkInput(mapped(example.stack.channels, ".channels.npy"), example.stack.grid)
    return replace(example, stack=stack, classes=mapped(example.classes, ".classes.npy"))
