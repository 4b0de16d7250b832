"""The example of docs/console.md, with no panel and no main window."""

import re

import slicer

from SegmentationUncertaintyLib.io.results.summary import read_summary
from Testing.extension.desktop.application import ROOT
from Testing.extension.scenes import add_scan

(CONSOLE,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "console.md").read_text("utf-8"), re.S)


def test_the_console_example_saves_its_result(worker, brain_result, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    add_scan(tmp_path / "a", "flair")
    exec(CONSOLE, {"slicer": slicer})
    assert read_summary("result") == read_summary(brain_result)
