"""The worker that cohorts and Slicer share."""

import ctypes
import os
import sys
import time
from pathlib import Path

import pytest

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.io.child.worker import CrashError, Worker, WorkerError

# As Slicer's does, it stays between us and the interpreter, and has the last word on a crash.
LAUNCHER = f"""#!/bin/sh
"{sys.executable}" "$@" || {{ echo "error: [python-real] exit abnormally - Report the problem."; exit 1; }}
"""


def act(what):
    print("Läsion", end="")
    if what == "refuse":
        raise InputError("The scan is blank.")
    if what == "crash":
        print()
        ctypes.string_at(0)
    return {"process": os.getpid(), "folder": str(Path.cwd()), "input": sys.stdin.read()}[what]


def call(worker, what):
    worker.start(f"{__name__}:act", {"what": what}, 60)
    while not worker.has_ended():
        time.sleep(0.01)
    return worker.outcome()


def test_a_worker_stays_warm_until_something_may_have_spoilt_it(tmp_path, monkeypatch):
    worker = Worker()
    first = call(worker, "process")
    assert worker.printed == ["Läsion"] and call(worker, "input") == ""
    with pytest.raises(InputError, match=r"^The scan is blank.$"):
        call(worker, "refuse")
    monkeypatch.chdir(tmp_path)
    assert (call(worker, "folder"), call(worker, "process")) == (str(tmp_path), first)
    with pytest.raises(WorkerError, match="KeyError: 'bug'"):
        call(worker, "bug")
    second = call(worker, "process")
    monkeypatch.setenv("A_NEW_SETTING", "1")
    assert len({first, second, call(worker, "process")}) == 3
    worker.close()


@pytest.mark.skipif(os.name != "posix", reason="the launcher is a shell script")
def test_a_crash_under_a_launcher_gives_its_own_cause(tmp_path):
    launcher = tmp_path / "launcher"
    launcher.write_text(LAUNCHER)
    launcher.chmod(0o700)
    worker = Worker(interpreter=str(launcher))
    with pytest.raises(CrashError, match="Fatal Python error: Segmentation fault") as crash:
        call(worker, "crash")
    assert "abnormally" not in str(crash.value) and "Extension modules" not in str(crash.value)
    assert any(line.endswith("in act") for line in worker.printed)
