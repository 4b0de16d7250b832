"""A small 3D U-Net. It works at half the window's resolution, and gives each voxel's depth in the brain."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from SegmentationUncertaintyLib.studies.brain.prepare.window import WINDOW_SHAPE

WIDTHS = (16, 32, 48, 64)
MM_PER_UNIT = 4.0
SURGERY_PRIOR = -4.0


class InstanceNorm(nn.InstanceNorm3d):
    def forward(self, features: Tensor) -> Tensor:
        """Train as a batch of one, which is the same and several times faster."""
        if self.training:
            return functional.batch_norm(features, None, None, self.weight, self.bias, training=True)
        return super().forward(features)


def _layer(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    convolution = nn.Conv3d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(convolution, InstanceNorm(outputs, affine=True), nn.ReLU(inplace=True))


class Residual(nn.Module):
    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(*(_layer(width, width) for _ in range(layers)))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.layers(features)


class ExtractionNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList([nn.Sequential(_layer(8, WIDTHS[0], 1), Residual(WIDTHS[0], 1))])
        self.down.extend(nn.Sequential(_layer(a, b, 2, 2), Residual(b, 2)) for a, b in pairwise(WIDTHS))
        self.narrow = nn.ModuleList(nn.Conv3d(b, a, 1) for a, b in pairwise(WIDTHS))
        self.up = nn.ModuleList(Residual(width, 1) for width in WIDTHS[:-1])
        self.depth = nn.Conv3d(WIDTHS[0], 8, 1)
        self.surgery = nn.Sequential(_layer(WIDTHS[1], 16), nn.Conv3d(16, 1, 1))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Return the depth in mm, and at a quarter of the resolution the log odds of a bone flap."""
        k, j, i = (size // 2 for size in WINDOW_SHAPE)
        features = image.reshape(k, 2, j, 2, i, 2).permute(0, 2, 4, 1, 3, 5).reshape(1, k, j, i, 8)
        levels = [features.permute(0, 4, 1, 2, 3)]
        for stage in self.down:
            levels.append(stage(levels[-1]))
        levels = levels[1:]
        for level in reversed(range(len(self.up))):
            coarse = functional.interpolate(self.narrow[level](levels[level + 1]), scale_factor=2.0)
            levels[level] = self.up[level](levels[level] + coarse)
        depth = self.depth(levels[0]).reshape(2, 2, 2, k, j, i).permute(3, 0, 4, 1, 5, 2)
        return MM_PER_UNIT * depth.reshape(WINDOW_SHAPE), self.surgery(levels[1])[0, 0] + SURGERY_PRIOR


def export(network: ExtractionNetwork, path: Path) -> None:
    """Write the network for ONNX Runtime, with its kernels in half precision."""
    torch.onnx.export(
        network.eval(),
        (torch.zeros(WINDOW_SHAPE),),
        path,
        input_names=["image"],
        output_names=["depth_mm", "surgery"],
        opset_version=17,
        dynamo=False,
    )
    model = onnx.load(path)
    for kernel in model.graph.initializer:
        if len(kernel.dims) == 5:
            name, values = kernel.name, onnx.numpy_helper.to_array(kernel).astype(np.float16)
            kernel.CopyFrom(onnx.numpy_helper.from_array(values, f"{name}.half"))
            cast = onnx.helper.make_node("Cast", [kernel.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, cast)
    onnx.save(model, path)
