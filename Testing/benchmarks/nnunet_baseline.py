"""Print the patches that one fold of nnU-Net's standard 3D network needs for the brain, and one's seconds.

It needs `dynamic-network-architectures`. The weights are random, which changes no time.
"""

import math
import time

import numpy as np
import torch
from dynamic_network_architectures.architectures.unet import PlainConvUNet

from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.grid import box_shape
from SegmentationUncertaintyLib.io.images.files import read_image
from Testing.benchmarks.timing import BRAIN_FILES

PATCH_VOXELS = 128
TIMED_PATCHES = 2


def patch_count():
    """nnU-Net crops to the voxels that are not zero, and steps by half a patch at most."""
    imaged = np.any([read_image(path).voxels != 0 for path in BRAIN_FILES.values()], axis=0)
    spare = (max(size - PATCH_VOXELS, 0) for size in box_shape(bounding_box(imaged)))
    return math.prod(math.ceil(2 * voxels / PATCH_VOXELS) + 1 for voxels in spare)


@torch.inference_mode()
def patch_seconds():
    network = PlainConvUNet(
        input_channels=len(BRAIN_FILES),
        n_stages=6,
        features_per_stage=(32, 64, 128, 256, 320, 320),
        conv_op=torch.nn.Conv3d,
        kernel_sizes=3,
        strides=(1, 2, 2, 2, 2, 2),
        n_conv_per_stage=2,
        num_classes=3,
        n_conv_per_stage_decoder=2,
        conv_bias=True,
        norm_op=torch.nn.InstanceNorm3d,
        norm_op_kwargs={"affine": True},
        nonlin=torch.nn.LeakyReLU,
        nonlin_kwargs={"inplace": True},
    ).eval()
    patch = torch.randn(1, len(BRAIN_FILES), *[PATCH_VOXELS] * 3)
    for _ in range(TIMED_PATCHES):
        start = time.perf_counter()
        network(patch)
        yield time.perf_counter() - start


if __name__ == "__main__":
    print(patch_count(), min(patch_seconds()))
