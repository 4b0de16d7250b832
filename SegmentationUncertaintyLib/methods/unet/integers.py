"""An encoder in 8-bit integers. Its ranges come from the batch normalisations, so it needs no scans."""

import numpy as np

from SegmentationUncertaintyLib.methods.unet.graphs import Graph
from SegmentationUncertaintyLib.methods.unet.weights import Arrays

RANGE_SD = 10.0
BRIGHTEST_INPUT = 4.0
# Rounding the input moves contours most, and with fewer channels than this it saves little time.
CHANNELS_WORTH_ROUNDING = 16
# Without VNNI, x86 adds two products in 16 bits, and 2 × 255 × 64 just fits. So all processors agree.
LARGEST_WEIGHT = 64


def in_7_bits(kernels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return whole numbers, and for each output channel the step that they count.

    Each weight makes up for the rounding of the one before. Neighbouring pixels are alike, so errors cancel.
    """
    steps = np.abs(kernels).max(axis=(1, 2, 3)).clip(min=1e-6) / (LARGEST_WEIGHT - 1)
    whole, owed = np.empty(kernels.shape, np.int8), np.zeros(kernels.shape[:2], np.float32)
    for y, x in np.ndindex(kernels.shape[2:]):
        owed += kernels[..., y, x] / steps[:, None]
        whole[..., y, x] = rounded = np.rint(owed)
        owed -= rounded
    return whole, steps


def make_integer(model: Graph, weights: Arrays) -> Arrays:
    """Rewrite the convolutions that a ReLU follows, in place, and return the weights that it then takes."""
    graph = model.graph
    integer = weights | {"zero": np.array(0, np.uint8), "signed zero": np.array(0, np.int8)}
    relus = {node.input[0]: node for node in graph.node if node.op_type == "Relu"}
    convolutions = [node for node in graph.node if node.op_type == "Conv"]
    read_as_floats = {value.name for value in graph.output}
    read_as_floats |= {node.input[0] for node in convolutions if node.output[0] not in relus}

    def coded(name: str) -> list[str]:
        return [f"{name}.coded", f"{name}.step", "zero"]

    def round_off(name: str) -> None:
        graph.node.add(op_type="QuantizeLinear", input=[name, *coded(name)[1:]], output=coded(name)[:1])

    integer["slices.step"] = np.array(BRIGHTEST_INPUT / 255, np.float32)
    for node in [node for node in convolutions if node.output[0] in relus]:
        features, kernels, bias = node.input
        relu, layer = relus[node.output[0]], kernels.removesuffix(".conv.weight")
        output = relu.output[0]
        largest = (weights[f"{layer}.norm.bias"] + RANGE_SD * np.abs(weights[f"{layer}.norm.weight"])).max()
        integer[f"{output}.step"] = np.array(max(largest, 1e-6) / 255, np.float32)
        if features == "slices":
            if weights[kernels].shape[1] < CHANNELS_WORTH_ROUNDING:
                round_off(output)
                continue
            round_off(features)
        integer[kernels], steps = in_7_bits(weights[kernels])
        integer[f"{kernels}.step"] = steps
        integer[bias] = np.rint(weights[bias] / (steps * integer[f"{features}.step"])).astype(np.int32)
        node.op_type = "QLinearConv"
        node.input[:] = [
            *coded(features),
            kernels,
            f"{kernels}.step",
            "signed zero",
            *coded(output)[1:],
            bias,
        ]
        node.output[0] = coded(output)[0]
        graph.node.remove(relu)  # A range that starts at zero does its work.
        if output in read_as_floats:
            graph.node.add(op_type="DequantizeLinear", input=coded(output), output=[output])
    return integer
