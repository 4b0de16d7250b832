import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from safetensors.numpy import save_file

from SegmentationUncertaintyLib.core.errors import InputError, MissingPackageError
from SegmentationUncertaintyLib.core.resources import RESOURCES
from SegmentationUncertaintyLib.methods.unet.description import graph_paths, read_description, weights_path
from SegmentationUncertaintyLib.methods.unet.drawing import locate
from SegmentationUncertaintyLib.methods.unet.loading import open_model
from SegmentationUncertaintyLib.methods.unet.pytorch.export import write_graphs
from SegmentationUncertaintyLib.methods.unet.settings import Architecture
from SegmentationUncertaintyLib.methods.unet.weights import compacted, read_weights
from Testing.unet.models import STACK, change_description, write_random_model

SHIPPED = sorted(path.parent for path in RESOURCES.glob("Models/*/model.json"))


def change_encoder(folder, change):
    model = onnx.load(folder / "encoder.onnx")
    change(model.graph)
    (folder / "encoder.onnx").write_bytes(model.SerializeToString())


def refer_to_a_file(graph):
    tensor = graph.initializer.add(name="far", dims=[1], data_type=1, data_location=onnx.TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="../other.bin")


def test_only_members_that_never_met_a_patient_are_blind_to_it(tmp_path):
    folder = write_random_model(tmp_path)
    blind = {
        name: list(open_model(folder, "cardiac", device="cpu", blind_to=name).networks) for name in "abcd"
    }
    assert blind == {"a": [1], "b": [], "c": [0], "d": [0, 1]}


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "model.json").unlink(), "has no model.json"),
        (lambda folder: (folder / "model.json").write_text("{"), "model.json cannot be used"),
        (lambda folder: (folder / "model.json").write_text("[]"), "model.json cannot be used"),
        (lambda folder: change_description(folder, format_version=9), "version 9"),
        (lambda folder: change_description(folder, study="brain"), "is a brain model"),
        (lambda folder: change_description(folder, inputs=["a", "b"]), "holds another network"),
        (
            lambda folder: change_description(
                folder, architecture={"widths": [9, 10**9], "posterior": "bbb"}
            ),
            "a width",
        ),
        (lambda folder: change_description(folder, structures={"a": [5]}), "holds another network"),
        (lambda folder: change_description(folder, structures={"a": []}), "a structure without a class"),
        (lambda folder: change_description(folder, inputs="image"), "Expected `array`"),
        (lambda folder: (folder / "encoder.onnx").write_bytes(b"\xff" * 9), "encoder.onnx.*is damaged"),
        (lambda folder: (folder / "decoder.onnx").write_bytes(b""), "decoder.onnx cannot be used"),
        (lambda folder: shutil.copy(SHIPPED[0] / "decoder.onnx", folder), "holds another network"),
        (lambda folder: change_encoder(folder, refer_to_a_file), "refers to other files"),
        (lambda folder: change_encoder(folder, lambda graph: graph.node.add(op_type="Loop")), "'Loop'"),
        (lambda folder: weights_path(folder, 1).unlink(), "member1.safetensors is missing"),
        (
            lambda folder: weights_path(folder, 1).write_bytes(b"\x80\x04pickle"),
            "member1.safetensors is damaged",
        ),
    ],
)
def test_a_damaged_or_mismatched_model_is_refused_with_the_cause(tmp_path, damage, cause):
    damage(write_random_model(tmp_path))
    with pytest.raises(InputError, match=cause):
        open_model(tmp_path, "cardiac", device="cpu")


def test_an_unknown_device_is_refused(tmp_path):
    with pytest.raises(InputError, match="no device 'tpu'"):
        open_model(write_random_model(tmp_path), "cardiac", device="tpu")


def test_a_model_without_graphs_borrows_those_of_a_shipped_one(tmp_path, monkeypatch):
    """Its channels and classes differ from every shipped model's."""
    old = write_random_model(tmp_path, widths=Architecture().widths, graphs=False)
    new = shutil.copytree(old, tmp_path / "new")
    write_graphs(read_description(new), new)
    monkeypatch.setitem(sys.modules, "torch", None)
    borrowed, own = (locate(open_model(folder, "cardiac", device="cpu"), STACK) for folder in (old, new))
    assert np.ptp(own) > 0.1 and np.array_equal(borrowed, own)


def test_what_needs_torch_says_how_to_get_it(tmp_path, monkeypatch):
    write_random_model(tmp_path, graphs=False)
    monkeypatch.setitem(sys.modules, "torch", None)
    for device, cause in (("auto", "no .onnx files"), ("cuda", "device cuda")):
        with pytest.raises(MissingPackageError, match=f"{cause}.*pip install torch"):
            open_model(tmp_path, "cardiac", device=device)


def test_a_cpu_needs_neither_torch_nor_onnx_and_leaves_no_telemetry(tmp_path):
    program = f"""
import pathlib, sys
from SegmentationUncertaintyLib.methods.unet import drawing, loading
device = "cpu" if loading._has_cuda() else "auto"
loading.open_model(pathlib.Path({str(SHIPPED[0])!r}), "brain", device=device)
assert device == "cpu" or not {{"torch", "onnx"}} & sys.modules.keys()
"""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_"))}
    environment |= {"HOME": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", program], check=True, env=environment)
    assert not list(tmp_path.rglob("*Microsoft*"))


@pytest.mark.parametrize("folder", SHIPPED, ids=lambda folder: folder.name)
def test_the_shipped_graphs_are_those_of_the_network_in_torch(folder, tmp_path):
    write_graphs(read_description(folder), tmp_path)
    for paths in zip(graph_paths(folder), graph_paths(tmp_path), strict=True):
        shipped, traced = (
            [(node.op_type, [name for name in node.input if name.endswith("weight")]) for node in graph.node]
            for graph in (onnx.load(path).graph for path in paths)
        )
        assert shipped == traced


def test_gaussian_weights_are_stored_to_half_a_step_with_their_kernels_mean_spread(tmp_path):
    mean, rho = np.random.default_rng(0).normal(size=(2, 5, 4, 3, 3)).astype(np.float32)
    save_file(compacted({"conv.weight": mean, "conv.rho": rho}), tmp_path / "weights")
    read = read_weights(tmp_path / "weights")
    assert 0 < np.abs(read["conv.weight"] - mean).max() <= np.abs(mean).max() / 254
    np.testing.assert_allclose(read["conv.rho"][..., 1, 2], rho.mean(axis=(2, 3)), atol=1e-3)
