import re
import shlex
from pathlib import Path

import pytest

from SegmentationUncertaintyLib import __version__
from SegmentationUncertaintyLib.cli.main import build_parser

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (name, anchor)


def test_the_readme_links_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_citation_and_the_changelog_name_this_version():
    assert f"\nversion: {__version__}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")
    assert f"\n## {__version__}\n" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")


@each_page
def test_the_commands_shown_are_understood(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # A table of labels is read while the arguments are parsed.
    Path("labels.csv").write_text("LabelValue,Name\n1,liver\n")
    for line in "".join(blocks(page, "(?:sh|bash|shell)?")).replace("\\\n", " ").splitlines():
        if line.startswith("segmentation-uncertainty "):
            assert build_parser().parse_args(shlex.split(line, comments=True)[1:]).run


@pytest.mark.parametrize("name", ["commands.md", "results.md"])
def test_the_python_examples_run(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for code in blocks(ROOT / "docs" / name, "python"):
        exec(code, {})
    assert capsys.readouterr().out
