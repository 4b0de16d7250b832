"""First-use installation. Nothing is installed: pip and the PyTorch extension only record their orders."""

import os
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlparse
from urllib.request import url2pathname

import pytest
import slicer
from packaging.requirements import Requirement
from SegmentationUncertaintySlicer import packages

from SegmentationUncertaintyLib.errors import MissingPackageError
from Testing.extension.scenes import add_scan, apply, finish, shown_text

SLICERS = {"numpy": "2.0.2", "scipy": "1.13.1", "simpleitk": "2.4.0rc2.dev213", "pydicom": "2.4.4"}
PINS = "numpy==2.0.2\nscipy==1.13.1\nsimpleitk==2.4.0rc2.dev213"


@pytest.fixture
def fresh(monkeypatch, panel, tmp_path):
    """A Slicer with only its own packages, and a FLAIR in its scene."""
    state = SimpleNamespace(versions=dict(SLICERS), consent=True, questions=[], constraints=[], installed=[])

    def confirm(text):
        state.questions.append(text)
        return state.consent

    def record(constraints, lines):
        state.constraints.append(Path(constraints).read_text())
        state.installed += [Requirement(line).name.lower() for line in lines]
        state.versions |= dict.fromkeys(state.installed, "999")

    def install_torch(torchVersionRequirement):
        (url,) = os.environ["PIP_CONSTRAINT"].split()
        record(url2pathname(urlparse(url).path), [f"torch{torchVersionRequirement}"])

    extension = SimpleNamespace(PyTorchUtilsLogic=lambda: SimpleNamespace(installTorch=install_torch))
    monkeypatch.setitem(sys.modules, "PyTorchUtils", extension)
    monkeypatch.setattr(packages, "_version", lambda name: state.versions.get(name.lower()))
    monkeypatch.setattr(slicer.util, "confirmOkCancelDisplay", confirm)
    monkeypatch.setattr(slicer.util, "pip_install", lambda words: record(words[1], words[2:]))
    monkeypatch.setattr(slicer.util, "WaitCursor", nullcontext)
    add_scan(tmp_path / "a", "flair")
    panel.scans.current.method.write("crf")
    return state


def test_the_crf_asks_once_and_leaves_slicers_packages_and_torch_alone(panel, worker, fresh):
    assert apply(panel) and apply(panel)
    assert len(fresh.questions) == 1 and "PyMaxflow" in fresh.questions[0]
    assert "pymaxflow" in fresh.installed and not {*SLICERS, "vtk", "torch"} & set(fresh.installed)
    assert fresh.constraints == [PINS]


def test_a_unet_gets_torch_from_the_extension_under_the_same_pins(panel, worker, fresh):
    panel.scans.current.method.write("unet")
    assert apply(panel)
    assert fresh.installed[-1] == "torch" and fresh.constraints == [PINS, PINS]


def test_without_the_extension_the_unet_says_so_and_the_crf_works(panel, worker, fresh, monkeypatch):
    monkeypatch.delitem(sys.modules, "PyTorchUtils")
    panel.scans.current.method.write("unet")
    assert not apply(panel)
    assert "Install the PyTorch extension" in shown_text(panel.running.message)
    panel.scans.current.method.write("crf")
    assert apply(panel)


def test_nothing_is_installed_without_consent(panel, fresh):
    fresh.consent = False
    assert not apply(panel) and not fresh.installed
    assert "Nothing was installed" in shown_text(panel.running.message)


def test_a_failed_installation_is_explained(panel, fresh, monkeypatch):
    def fail(words):
        raise subprocess.CalledProcessError(1, "pip")

    monkeypatch.setattr(slicer.util, "pip_install", fail)
    assert not apply(panel)
    assert "internet connection" in shown_text(panel.running.message)


def test_export_asks_for_highdicom_and_says_what_it_replaces(panel, worker, fresh, choose_folder, tmp_path):
    assert apply(panel) and "highdicom" not in fresh.installed
    choose_folder(tmp_path)
    panel.findings.exportButton.click()
    finish(panel)
    assert fresh.installed[-1] == "highdicom" and "pydicom 2" in fresh.questions[-1]


def test_a_script_meets_no_dialog_and_installs_only_when_told(logic, worker, fresh):
    with pytest.raises(MissingPackageError, match="installPackages"):
        logic.analyse("demo")
    assert not fresh.installed
    logic.installPackages(torch=False)
    assert logic.analyse("demo") and not fresh.questions and "torch" not in fresh.installed
