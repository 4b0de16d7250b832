import re
import shlex
from pathlib import Path

import pytest

from SegmentationUncertaintyLib.cli.main import build_parser

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@each_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@each_page
def test_the_commands_shown_are_understood(page):
    for line in "".join(blocks(page, "(?:sh|bash|shell)?")).replace("\\\n", " ").splitlines():
        if line.startswith("segmentation-uncertainty "):
            assert build_parser().parse_args(shlex.split(line, comments=True)[1:]).run


@pytest.mark.parametrize("name", ["commands.md", "results.md"])
def test_the_python_examples_run(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for code in blocks(ROOT / "docs" / name, "python"):
        exec(code, {})
    assert capsys.readouterr().out
