"""The examples of docs/console.md, with no panel and no main window."""

import re
import sys

import pytest
import slicer

from SegmentationUncertaintyLib.results.summary import read_summary
from Testing.extension.desktop.application import ROOT
from Testing.extension.scenes import add_scan

CONSOLE, SCRIPT = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "console.md").read_text("utf-8"), re.S)


def test_the_console_example_saves_its_result(worker, brain_result, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    add_scan(tmp_path / "a", "flair")
    exec(CONSOLE, {"slicer": slicer})
    assert read_summary("result") == read_summary(brain_result)


@pytest.mark.parametrize("status", [0, 1, 2])
def test_the_script_exits_with_the_commands_status(worker, brain_result, tmp_path, monkeypatch, status):
    worker.will(result=brain_result, output=b"error: no\n", status=status)
    monkeypatch.setattr(sys, "argv", ["run.py", "flair.nii.gz", str(tmp_path / "out")])
    with pytest.raises(SystemExit) as stop:
        exec(SCRIPT, {})
    assert stop.value.code == status
    assert (tmp_path / "out").exists() == (status == 0)
