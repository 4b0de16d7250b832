"""First-use installation. Nothing is installed: pip only records its orders."""

import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
import slicer
from packaging.requirements import Requirement
from SegmentationUncertaintySlicer import packages

from SegmentationUncertaintyLib.core.errors import MissingPackageError
from Testing.extension.scenes import add_scan, apply, finish, press, shown_text
from Testing.stored.release import unpack

SLICERS = {"numpy": "2.0.2", "scipy": "1.13.1", "simpleitk": "2.5.2.dev1", "pydicom": "2.4.4"}
PINS = "numpy==2.0.2\nscipy==1.13.1\nsimpleitk==2.5.2.dev1"


@pytest.fixture
def fresh(monkeypatch, panel, tmp_path):
    """A Slicer with only its own packages, and a FLAIR in its scene."""
    state = SimpleNamespace(versions=dict(SLICERS), consent=True, dialogs=[], constraints=[], installed=[])

    def confirm(text):
        state.dialogs.append(text)
        return state.consent

    def pip(words):
        constraints, *lines = words[words.index("--constraint") + 1 :]
        state.constraints.append(Path(constraints).read_text())
        state.installed += [Requirement(line).name.lower() for line in lines]
        state.versions |= dict.fromkeys(state.installed, "999")

    monkeypatch.setattr(packages, "_version", lambda name: state.versions.get(name.lower()))
    monkeypatch.setattr(slicer.util, "confirmOkCancelDisplay", confirm)
    # Since Slicer 5.12, this shows its progress in a dialog.
    monkeypatch.setattr(slicer.util, "pip_install", lambda words: (confirm("progress"), pip(words)))
    monkeypatch.setattr(slicer.util, "launchConsoleProcess", lambda words, _: pip(words))
    monkeypatch.setattr(slicer.util, "logProcessOutput", lambda process: None)
    monkeypatch.setattr(slicer.util, "WaitCursor", nullcontext)
    add_scan(tmp_path / "a", "flair")
    return state


def test_the_default_method_asks_once_and_needs_neither_torch_nor_a_change_to_slicer(panel, worker, fresh):
    assert apply(panel) and apply(panel)
    assert len(fresh.dialogs) == 2 and "onnxruntime" in fresh.dialogs[0]
    assert "onnxruntime" in fresh.installed and not {*SLICERS, "vtk", "torch"} & set(fresh.installed)
    assert fresh.constraints == [PINS]


def test_a_package_that_is_too_old_is_replaced_unless_it_is_slicers_own(logic, panel, worker, fresh):
    logic.installPackages()
    fresh.versions["pynrrd"], fresh.installed = "0.4", []
    assert apply(panel) and fresh.installed == ["pynrrd"]
    fresh.versions["numpy"] = "1.26.4"
    apply(panel)
    assert "needs numpy>=2.0" in shown_text(panel.running.message) and fresh.installed == ["pynrrd"]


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
    assert fresh.installed[-1] == "highdicom" and "pydicom 2" in fresh.dialogs[-2]


def test_a_script_meets_no_dialog_and_installs_only_when_told(logic, worker, fresh):
    with pytest.raises(MissingPackageError, match="installPackages"):
        logic.analyse("demo")
    assert not fresh.installed
    logic.installPackages(torch=False)
    assert logic.analyse("demo") and not fresh.dialogs and "torch" not in fresh.installed


def test_a_scene_opens_before_the_packages_are_there_and_offers_them(panel, fresh, monkeypatch, tmp_path):
    with monkeypatch.context() as lacking:
        lacking.setitem(sys.modules, "msgspec", None)
        assert slicer.mrmlScene.ReadFromMRB(str(unpack(tmp_path / "site") / "scene.mrb"), True)
        slicer.app.processEvents()
        assert "needs the package msgspec" in shown_text(panel.running.message) and not fresh.dialogs
        assert panel.state.logic.results()[0].node("segmentation").GetDisplayVisibility()
    press(panel.running.installButton)
    assert "msgspec" in fresh.installed and "5.6 mL" in shown_text(panel.findings.sheet.table)
