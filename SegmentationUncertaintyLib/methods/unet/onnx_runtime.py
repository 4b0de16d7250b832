"""Networks on the CPU, run by ONNX Runtime."""

import math
import os
from collections.abc import Sequence
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from SegmentationUncertaintyLib.core.boxes import cut
from SegmentationUncertaintyLib.core.errors import MissingPackageError
from SegmentationUncertaintyLib.core.grid import Box
from SegmentationUncertaintyLib.core.threads import MOST_THREADS, core_count, in_threads
from SegmentationUncertaintyLib.methods.unet.description import ModelDescription, graph_paths, weights_path
from SegmentationUncertaintyLib.methods.unet.graphs import (
    Graph,
    Model,
    filled,
    read_graph,
    take_kernels_as_given,
    unusable_graph,
)
from SegmentationUncertaintyLib.methods.unet.integers import make_integer
from SegmentationUncertaintyLib.methods.unet.runtime import (
    WEIGHT_NOISE,
    Network,
    NoiseSource,
    drawn_noise,
    is_noise,
)
from SegmentationUncertaintyLib.methods.unet.settings import Posterior
from SegmentationUncertaintyLib.methods.unet.weights import Arrays, folded_weights, unrepeated

# A block of slices is too little work for more.
MOST_SESSION_THREADS = 8
# A member's share of the default samples, and its mean. Each encoder takes about 5 MB.
KEPT_DRAWS = 5


class OnnxNetwork:
    """One member. Each of its sessions starts when it is first needed."""

    def __init__(
        self, graphs: Sequence[bytes], weights: Arrays, noise_of: NoiseSource, *, integers: bool
    ) -> None:
        self.noise_of, self.integers = noise_of, integers
        self.encoder = cache(lambda integers: _encoder(Model.FromString(graphs[0]), weights, integers))
        self.decoder = cache(lambda: _member_session(Model.FromString(graphs[1]), weights))

    def start(self) -> None:
        self.encoder(self.integers)
        self.decoder()

    def encode(self, slices: np.ndarray, seed: int | None, boxes: Sequence[Box]) -> Arrays:
        return _within(_run(self.encoder(self.integers), self.noise_of(seed) | {"slices": slices}), boxes)

    def decode(self, levels: Arrays, seed: int | None, crops: Sequence[Box]) -> np.ndarray:
        return _run(self.decoder(), self.noise_of(seed) | levels | _ends(crops))[0]


class GaussianNetwork(OnnxNetwork):
    """A member with Gaussian kernels. Each draw gets an encoder of its own: constant kernels run faster."""

    def __init__(
        self, graphs: Sequence[bytes], weights: Arrays, noise_of: NoiseSource, *, integers: bool
    ) -> None:
        super().__init__(graphs, weights, noise_of, integers=integers)
        self.drawn = lru_cache(KEPT_DRAWS)(partial(_drawn_encoder, graphs[0], weights, noise_of))

    def start(self) -> None:
        self.drawn(None, self.integers)
        self.decoder()

    def encode(self, slices: np.ndarray, seed: int | None, boxes: Sequence[Box]) -> Arrays:
        """The decoder's part of the draw goes with the features, since drawing takes long."""
        encoder, decoder_noise = self.drawn(seed, self.integers)
        return _within(_run(encoder, {"slices": slices}), boxes) | decoder_noise

    def decode(self, levels: Arrays, seed: int | None, crops: Sequence[Box]) -> np.ndarray:
        return _run(self.decoder(), levels | _ends(crops))[0]


def _drawn_encoder(
    graph: bytes, weights: Arrays, noise_of: NoiseSource, seed: int | None, integers: bool
) -> tuple[Any, Arrays]:
    """Return the encoder with one draw of its kernels, and the noise that is left for the decoder."""
    model, noise, drawn = Model.FromString(graph), noise_of(seed), dict(weights)
    for name in [value.name for value in model.graph.input if is_noise(value.name)]:
        layer = name.removesuffix(WEIGHT_NOISE)
        drawn[name] = noise.pop(name)
        sd = weights[f"{layer}.gain"] * np.log1p(np.exp(unrepeated(weights[f"{layer}.rho"])))
        drawn[f"{layer}.weight"] = weights[f"{layer}.weight"] + sd * drawn[name]
    take_kernels_as_given(model)
    return _encoder(model, drawn, integers), noise


def _encoder(model: Graph, weights: Arrays, integers: bool) -> Any:
    return _member_session(model, make_integer(model, weights) if integers else weights)


def _member_session(model: Graph, weights: Arrays) -> Any:
    """Members run side by side, so a session gets only the cores that are left over."""
    return session(filled(model, weights), math.ceil(core_count() / MOST_THREADS))


def _within(levels: Sequence[np.ndarray], boxes: Sequence[Box]) -> Arrays:
    return {
        f"level{level}": np.ascontiguousarray(cut(features, box))
        for level, (features, box) in enumerate(zip(levels, boxes, strict=True))
    }


def _ends(crops: Sequence[Box]) -> Arrays:
    ends = [end for box in crops for side in box for end in (side.start, side.stop)]
    return {"crops": np.array(ends, np.int64)}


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
            inputs = session(graphs[-1], 1).get_inputs()
        except Exception as error:  # ONNX Runtime's errors share no narrower class.
            raise unusable_graph(path, error) from error
        for value in inputs:
            if "." in value.name:
                shape = tuple(sizes.get(size, size) for size in value.shape)
                (noise_shapes if is_noise(value.name) else shapes)[value.name] = shape
    integers = architecture.posterior != Posterior.ALL_DROPOUT
    kind = GaussianNetwork if architecture.posterior == Posterior.BAYES_BY_BACKPROP else OnnxNetwork
    noise_of = partial(drawn_noise, noise_shapes, architecture.dropout_rate)
    paths = [weights_path(folder, member) for member in range(len(description.folds))]
    return {
        member: kind(graphs, weights, noise_of, integers=integers)
        for member, weights in enumerate(in_threads(partial(folded_weights, shapes=shapes), paths))
    }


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
    # One pool of memory for all sessions.
    memory = onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    )
    onnxruntime.create_and_register_allocator(memory, None)
    return onnxruntime


def session(graph: bytes, threads: int | None = None) -> Any:
    """Start a graph that is ours, or that `read_graph` has checked."""
    onnxruntime = _onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = min(threads or core_count(), MOST_SESSION_THREADS)
    options.enable_mem_pattern = False  # It pays only where shapes repeat.
    options.log_severity_level = 4  # Errors are raised as well.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.add_session_config_entry("session.load_model_format", "ONNX")
    started = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    started._model_bytes = None  # A second copy of the weights, kept to start again on another provider.
    return started


def _run(running: Any, arrays: Arrays) -> list[np.ndarray]:
    return running.run(None, {value.name: arrays[value.name] for value in running.get_inputs()})
