"""ONNX graphs that hold no weights: checking them, and filling them with a member's."""

from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.message import DecodeError

from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.methods.unet.weights import Arrays

Graph = Any

# Arithmetic and reshaping alone: nothing that loops, calls or opens a file.
OPERATORS = {"Add", "Constant", "Conv", "DepthToSpace", "Gather", "Identity", "Mul", "Relu", "Resize"}
OPERATORS |= {"Concat", "Slice", "Softplus", "Unsqueeze"}
# The key by which a tensor names another file as its data.
EXTERNAL_DATA = b"location"
LARGEST_GRAPH_BYTES = 2**20
ELEMENT_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int32": 6}
# The fields of onnx.proto that we touch; protobuf keeps the others as they are. The package `onnx` has them
# all, but takes 0.4 s to import.
SCHEMA = {
    "Model": {"graph": (7, "Graph")},
    "Graph": {
        "node": (1, "Node[]"),
        "initializer": (5, "Tensor[]"),
        "input": (11, "Value[]"),
        "output": (12, "Value[]"),
    },
    "Node": {
        "input": (1, "string[]"),
        "output": (2, "string[]"),
        "op_type": (4, "string"),
        "domain": (7, "string"),
    },
    "Tensor": {
        "dims": (1, "int64[]"),
        "data_type": (2, "int32"),
        "name": (8, "string"),
        "raw_data": (9, "bytes"),
    },
    "Value": {"name": (1, "string")},
}


def _model_class() -> Any:
    file: Any = descriptor_pb2.FileDescriptorProto(name="graphs.proto")
    for message, fields in SCHEMA.items():
        added = file.message_type.add(name=message)
        for name, (number, kind) in fields.items():
            element = kind.removesuffix("[]")
            typed = {"type_name": element} if element in SCHEMA else {"type": f"TYPE_{element.upper()}"}
            label = "LABEL_OPTIONAL" if element == kind else "LABEL_REPEATED"
            added.field.add(name=name, number=number, label=label, **typed)
    return message_factory.GetMessages([file])["Model"]


Model = _model_class()


def read_graph(path: Path) -> bytes:
    """Return a graph that can do nothing but compute."""
    with path.open("rb") as file:
        stored = file.read(LARGEST_GRAPH_BYTES + 1)
    if len(stored) > LARGEST_GRAPH_BYTES or EXTERNAL_DATA in stored:
        raise unusable_graph(path, "it holds weights, or refers to other files")
    try:
        used = {f"{node.domain}{node.op_type}" for node in Model.FromString(stored).graph.node}
    except DecodeError as error:
        raise unusable_graph(path, "it is damaged") from error
    if foreign := used - OPERATORS:
        raise unusable_graph(path, f"no network of ours has the operator {min(foreign)!r}")
    return stored


def unusable_graph(path: Path, cause: object) -> InputError:
    return InputError(path, " cannot be used: ", private(cause, "<cause>"), ". Copy the whole model again.")


def take_kernels_as_given(model: Graph) -> None:
    """Remove the nodes by which a Gaussian encoder draws its kernels, so that drawn ones can be filled in."""
    nodes = model.graph.node
    means = {node.output[0]: node.input[0] for node in nodes if node.op_type == "Add"}
    for node in list(nodes):
        if node.op_type == "Conv":
            node.input[1] = means[node.input[1]]
        elif node.op_type in ("Softplus", "Mul", "Add"):
            nodes.remove(node)


def filled(model: Graph, weights: Arrays) -> bytes:
    """Turn the inputs that `weights` names into constants, which ONNX Runtime lays out for the processor."""
    graph = model.graph
    for value in [value for value in graph.input if value.name in weights]:
        graph.input.remove(value)
    for name in sorted({name for node in graph.node for name in node.input} & weights.keys()):
        array = np.asarray(weights[name])
        graph.initializer.add(
            name=name, dims=array.shape, data_type=ELEMENT_TYPES[array.dtype.name], raw_data=array.tobytes()
        )
    return model.SerializeToString()
