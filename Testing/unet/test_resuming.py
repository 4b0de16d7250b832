from pathlib import Path

import numpy as np
import pytest
import torch

from SegmentationUncertaintyLib.methods.unet.description import ModelDescription
from SegmentationUncertaintyLib.methods.unet.settings import Architecture, Fold, Recipe
from SegmentationUncertaintyLib.methods.unet.stack import LabelledInput
from SegmentationUncertaintyLib.methods.unet.trainer.member import MemberTraining
from Testing.unet.models import STACK

MAPPED_FILES = Path("/proc/self/maps")


def training():
    description = ModelDescription(
        study="mask",
        inputs=("image",),
        structures={"bright": (1,)},
        architecture=Architecture(widths=(4, 4)),
        recipe=Recipe(steps=3, batch_size=2, crop_px=16),
        folds=(Fold(("a",), ("a",), ()),),
    )
    example = LabelledInput("a", STACK, np.uint8(STACK.channels[0] > 0.5))
    return MemberTraining(description, 0, [example], torch.device("cpu"))


@pytest.mark.skipif(not MAPPED_FILES.exists(), reason="only Linux lists the mapped files")
def test_a_resumed_training_does_not_map_its_checkpoint_which_windows_could_not_replace(tmp_path):
    checkpoint, mapped = tmp_path / "checkpoint.safetensors", []

    def kill(fraction, words):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        training().run(tmp_path, checkpoint, None, kill)
    training().run(
        tmp_path, checkpoint, None, lambda *_: mapped.append(str(checkpoint) in MAPPED_FILES.read_text())
    )
    assert mapped == [False, False]


def test_adam_is_not_fused_on_a_cpu_which_torch_2_2_refuses():
    assert not training().optimisers["adam"].defaults["fused"]
