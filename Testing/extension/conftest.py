import sys
from pathlib import Path

import pytest
import slicer

from Testing.extension import ready_results, workers
from Testing.extension.desktop import application
from Testing.extension.desktop.habits import Habits
from Testing.extension.desktop.slice_view import SliceView

application.start()


@pytest.fixture(autouse=True)
def temporary_folder(tmp_path, monkeypatch):
    """Give each test an empty scene. Fail it if a slot or observer raises, or a temporary file is left."""
    folder = tmp_path / "temp, größer 临时"
    folder.mkdir()
    monkeypatch.setattr(slicer.app, "temporaryPath", str(folder))
    raised = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: raised.append(error))
    yield folder
    slicer.mrmlScene.Clear()
    if raised:
        raise raised[0]
    assert not list(folder.glob("SegmentationUncertainty-*"))


@pytest.fixture(autouse=True)
def error_log(temporary_folder):
    """Fail a test that would turn Slicer's error icon red, unless it clears this list."""
    habits = Habits()
    yield habits.errors
    habits.removeObservers()
    assert not habits.errors


@pytest.fixture(autouse=True)
def user_settings(monkeypatch):
    stored = {}
    monkeypatch.setattr(slicer.app, "userSettings", lambda: application.settings(stored))


@pytest.fixture
def widget(temporary_folder):
    widget = application.open_panel()
    yield widget
    application.close_panel(widget)


@pytest.fixture
def panel(widget):
    return widget.panel


@pytest.fixture
def view():
    view = SliceView()
    yield view
    view.close()


@pytest.fixture
def logic():
    from SegmentationUncertainty import SegmentationUncertaintyLogic

    return SegmentationUncertaintyLogic()


@pytest.fixture(scope="session")
def brain_result(tmp_path_factory):
    return ready_results.write_brain(tmp_path_factory.mktemp("ready") / "brain")


@pytest.fixture(scope="session")
def heart_result(tmp_path_factory):
    return ready_results.write_heart(tmp_path_factory.mktemp("ready") / "heart")


@pytest.fixture
def worker(tmp_path, monkeypatch, brain_result):
    """Replace the worker by one that delivers `brain_result`, unless told otherwise."""
    worker = workers.StandInWorker(tmp_path / "exchange")
    worker.exchange.mkdir()
    worker.will(result=brain_result)
    monkeypatch.setenv("STAND_IN_WORKER", str(workers.SCRIPT))
    monkeypatch.setenv("STAND_IN_EXCHANGE", str(worker.exchange))
    yield worker
    worker.release()


@pytest.fixture
def inline_worker(monkeypatch):
    process = workers.inline_process()
    monkeypatch.setattr("SegmentationUncertaintySlicer.run.Process", process)
    return process


@pytest.fixture
def open_result(panel, choose_folder):
    def click_open(folder):
        choose_folder(folder)
        panel.running.openButton.click()
        return panel.state.result

    return click_open


@pytest.fixture
def questions(monkeypatch):
    """Answer OK, and list what was asked."""
    asked = []
    monkeypatch.setattr(slicer.util, "confirmOkCancelDisplay", lambda text: not asked.append(text))
    return asked


@pytest.fixture
def choose_folder(monkeypatch):
    """Return a function that sets the answer to the next folder dialogs."""
    import qt

    def choose(folder: Path):
        monkeypatch.setattr(qt.QFileDialog, "getExistingDirectory", lambda parent, title: str(folder))

    return choose
