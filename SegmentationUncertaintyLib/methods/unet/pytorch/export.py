"""Tracing the network into the two ONNX graphs that all members of a model share."""

import io
import warnings
from pathlib import Path

import onnx
import torch
from torch import Tensor

from SegmentationUncertaintyLib.methods.unet.description import ModelDescription, graph_paths
from SegmentationUncertaintyLib.methods.unet.pytorch.network import UNet
from SegmentationUncertaintyLib.methods.unet.pytorch.weights import new_network

OPSET = 17
KERNELS = (".weight", ".rho", ".noise")


def write_graphs(description: ModelDescription, folder: Path) -> None:
    """Weights and noise are inputs of the graphs, which therefore take a few kilobytes."""
    network = new_network(description).for_folded_weights()
    for tensor in network.state_dict().values():
        tensor.uniform_()  # The exporter would merge tensors that are equal.
    architecture = description.architecture
    side_px = 2 * architecture.stride_px
    slices = torch.zeros(1, len(description.inputs) * architecture.slices_per_input, side_px, side_px)
    levels = {f"level{level}": features.detach() for level, features in enumerate(network.encode(slices))}
    crops = torch.tensor([0, side_px] * 2 * (len(levels) - 1))

    def decode(crops: Tensor, *levels: Tensor) -> Tensor:
        sides = [slice(crops[index], crops[index + 1]) for index in range(0, 4 * (len(levels) - 1), 2)]
        return network.decode(list(levels), list(zip(sides[::2], sides[1::2], strict=True)))

    encoder_path, decoder_path = graph_paths(folder)
    network.forward = network.encode  # type: ignore[assignment, method-assign]
    encoder_path.write_bytes(_traced(network, {"slices": slices}, list(levels)))
    network.forward = decode  # type: ignore[assignment, method-assign]
    decoder_path.write_bytes(_traced(network, {"crops": crops, **levels}, ["logits"]))


def _traced(network: UNet, inputs: dict[str, Tensor], outputs: list[str]) -> bytes:
    open_sizes = {
        name: {0: "count", 2: f"{name}_height", 3: f"{name}_width"}
        for name in (*inputs, *outputs)
        if name != "crops"
    }
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter, which every torch since 2.2 has under this name.
        torch.onnx.utils.export(  # type: ignore[attr-defined]
            network,
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            export_params=False,
            do_constant_folding=False,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=open_sizes,
            opset_version=OPSET,
        )
    model = onnx.load_from_string(file.getvalue())
    for value in (*model.graph.input, *model.graph.output):
        sizes = value.type.tensor_type.shape.dim
        if value.name == "slices" or (value.name.startswith("encoder.0.0.") and value.name.endswith(KERNELS)):
            sizes[1].dim_param = "channels"
        elif value.name.startswith("head."):
            sizes[0].dim_param = "outputs"
        elif value.name == "logits":
            sizes[1].dim_param = "classes"
    # Not needed to run it, and some versions of torch name the machine's folders there.
    model.ClearField("producer_version")
    for node in model.graph.node:
        node.ClearField("name")
        node.ClearField("doc_string")
    return model.SerializeToString()
