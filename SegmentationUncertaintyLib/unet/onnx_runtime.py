"""Networks on the CPU, run by ONNX Runtime."""

import os
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from SegmentationUncertaintyLib.errors import MissingPackageError
from SegmentationUncertaintyLib.images.boxes import cut
from SegmentationUncertaintyLib.images.grid import Box
from SegmentationUncertaintyLib.unet.description import ModelDescription, graph_paths, weights_path
from SegmentationUncertaintyLib.unet.graphs import (
    Model,
    filled,
    read_graph,
    take_kernels_as_given,
    unusable_graph,
)
from SegmentationUncertaintyLib.unet.integers import has_integer_instructions, make_integer
from SegmentationUncertaintyLib.unet.runtime import WEIGHT_NOISE, Network, is_noise
from SegmentationUncertaintyLib.unet.settings import Posterior
from SegmentationUncertaintyLib.unet.weights import Arrays, Shapes, folded_weights

# A block of slices is too little work for more.
MOST_THREADS = 8


class OnnxNetwork:
    """One member. Each of its sessions starts when it is first needed."""

    def __init__(
        self, graphs: Sequence[bytes], weights: Arrays, noise_shapes: Shapes, *, integers: bool
    ) -> None:
        self.encoder_graph, self.decoder_graph = graphs
        self.weights, self.noise_shapes, self.integers = weights, noise_shapes, integers

    @cached_property
    def encoder(self) -> Any:
        return session(filled(Model.FromString(self.encoder_graph), self.weights))

    @cached_property
    def integer_encoder(self) -> Any:
        model = Model.FromString(self.encoder_graph)
        return session(filled(model, make_integer(model, self.weights)))

    @cached_property
    def decoder(self) -> Any:
        return session(filled(Model.FromString(self.decoder_graph), self.weights))

    def encoder_for(self, noise: Arrays, *, integers: bool) -> Any:
        return self.integer_encoder if integers else self.encoder

    def encode(
        self, slices: np.ndarray, noise: Arrays, boxes: Sequence[Box], *, rough: bool = False
    ) -> Arrays:
        levels = _run(self.encoder_for(noise, integers=rough and self.integers), noise | {"slices": slices})
        return {
            f"level{level}": np.ascontiguousarray(cut(features, box))
            for level, (features, box) in enumerate(zip(levels, boxes, strict=True))
        }

    def decode(self, levels: Arrays, noise: Arrays, crops: Sequence[Box]) -> np.ndarray:
        ends = np.array([end for box in crops for side in box for end in (side.start, side.stop)], np.int64)
        return _run(self.decoder, noise | levels | {"crops": ends})[0]


class GaussianNetwork(OnnxNetwork):
    """A member with Gaussian kernels. Each draw gets an encoder of its own: constant kernels run faster."""

    @cached_property
    def kernel_sds(self) -> Arrays:
        layers = [name.removesuffix(".rho") for name in self.weights if name.endswith(".rho")]
        return {
            layer: self.weights[f"{layer}.gain"] * np.log1p(np.exp(self.weights[f"{layer}.rho"]))
            for layer in layers
        }

    def encoder_for(self, noise: Arrays, *, integers: bool) -> Any:
        weights = self.weights | noise
        for layer, sd in self.kernel_sds.items():
            weights[f"{layer}.weight"] = weights[f"{layer}.weight"] + sd * noise[layer + WEIGHT_NOISE]
        model = Model.FromString(self.encoder_graph)
        take_kernels_as_given(model)
        return session(filled(model, make_integer(model, weights) if integers else weights))


def onnx_networks(folder: Path, description: ModelDescription, graphs_folder: Path) -> dict[int, Network]:
    architecture = description.architecture
    # The graphs leave these sizes open, so that they serve every study.
    sizes = {
        "channels": len(description.inputs) * architecture.slices_per_input,
        "outputs": description.class_count * architecture.patch_px**2,
    }
    _onnxruntime()
    graphs, shapes, noise_shapes = [], dict[str, tuple[int, ...]](), dict[str, tuple[int, ...]]()
    for path in graph_paths(graphs_folder):
        graphs.append(read_graph(path))
        try:
            inputs = session(graphs[-1]).get_inputs()
        except Exception as error:  # ONNX Runtime's errors share no narrower class.
            raise unusable_graph(path, error) from error
        for value in inputs:
            if "." in value.name:
                shape = tuple(sizes.get(size, size) for size in value.shape)
                (noise_shapes if is_noise(value.name) else shapes)[value.name] = shape
    integers = has_integer_instructions() and architecture.posterior != Posterior.ALL_DROPOUT
    kind = GaussianNetwork if architecture.posterior == Posterior.BAYES_BY_BACKPROP else OnnxNetwork
    return {
        member: kind(
            graphs, folded_weights(weights_path(folder, member), shapes), noise_shapes, integers=integers
        )
        for member in range(len(description.folds))
    }


def thread_count() -> int:
    """ONNX Runtime heeds neither `OMP_NUM_THREADS` nor the cores that the process is confined to."""
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(int(asked), cores) if asked.isdecimal() and int(asked) else min(cores, MOST_THREADS)


@cache
def _onnxruntime() -> Any:
    # Its wheels report to their maker from the import on, unless they are told not to.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import onnxruntime
    except (ImportError, OSError) as error:
        raise MissingPackageError(
            f"The U-Nets need ONNX Runtime, which cannot be loaded ({error}). "
            "Run `pip install --force-reinstall --no-deps onnxruntime`. The method crf works without it."
        ) from error
    onnxruntime.disable_telemetry_events()
    # One pool of memory for all sessions, which take turns.
    memory = onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    )
    onnxruntime.create_and_register_allocator(memory, None)
    return onnxruntime


def session(graph: bytes) -> Any:
    """Start a graph that is ours, or that `read_graph` has checked."""
    onnxruntime = _onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    options.enable_mem_pattern = False  # It pays only where shapes repeat.
    options.log_severity_level = 4  # Errors are raised as well.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.add_session_config_entry("session.load_model_format", "ONNX")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _run(running: Any, arrays: Arrays) -> list[np.ndarray]:
    return running.run(None, {value.name: arrays[value.name] for value in running.get_inputs()})
