"""An encoder in 8-bit integers. Its ranges come from the batch normalisations, so it needs no scans."""

import numpy as np

from SegmentationUncertaintyLib.unet.graphs import Graph
from SegmentationUncertaintyLib.unet.weights import Arrays, in_8_bits

BRIGHTEST_INPUT = 4.0
RANGE_SD = 10.0
# Without these, x86 processors add pairs of 8-bit products in 16 bits, which can overflow.
INTEGER_INSTRUCTIONS = ("AVX512VNNI", "ASIMDDP")


def has_integer_instructions() -> bool:
    from numpy._core._multiarray_umath import __cpu_features__ as features

    return any(features.get(name) for name in INTEGER_INSTRUCTIONS)


def make_integer(model: Graph, weights: Arrays) -> Arrays:
    """Rewrite an encoder of convolutions and ReLUs in place, and return the weights that it then takes."""
    graph = model.graph
    nodes = list(graph.node)
    rectified = {node.input[0]: node.output[0] for node in nodes if node.op_type == "Relu"}
    integer = dict(weights)

    def coded(name: str) -> list[str]:
        return [f"{name}.coded", f"{name}.step", f"{name}.zero"]

    def set_range(name: str, largest: float, *, signed: bool) -> None:
        integer[f"{name}.step"] = np.array(max(largest, 1e-6) / (127 if signed else 255), np.float32)
        integer[f"{name}.zero"] = np.array(128 if signed else 0, np.uint8)

    set_range("slices", BRIGHTEST_INPUT, signed=False)
    graph.node.add(op_type="QuantizeLinear", input=["slices", *coded("slices")[1:]], output=["slices.coded"])
    for node in nodes:
        if node.op_type == "Relu":  # A range that starts at zero does its work.
            graph.node.remove(node)
            continue
        features, kernels, bias = node.input
        output, layer = rectified.get(node.output[0], node.output[0]), kernels.removesuffix(".conv.weight")
        mean, sd = weights[f"{layer}.norm.bias"], np.abs(weights[f"{layer}.norm.weight"])
        signed = node.output[0] not in rectified
        set_range(output, ((np.abs(mean) if signed else mean) + RANGE_SD * sd).max(), signed=signed)
        whole, steps = in_8_bits(weights[kernels])
        integer.update(zip(coded(kernels), (whole, steps.ravel(), np.array(0, np.int8)), strict=True))
        integer[bias] = np.rint(weights[bias] / (steps.ravel() * integer[f"{features}.step"])).astype(
            np.int32
        )
        node.op_type = "QLinearConv"
        node.input[:] = [*coded(features), *coded(kernels), *coded(output)[1:], bias]
        node.output[0] = coded(output)[0]
    for value in graph.output:
        graph.node.add(op_type="DequantizeLinear", input=coded(value.name), output=[value.name])
    return integer
