"""The extension as CMake installs it, and as a checkout."""

import ast
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from Testing.extension.desktop.application import ROOT

HEAVY = {"scipy", "SimpleITK", "torch", "skimage", "matplotlib", "pydicom", "maxflow", "nrrd", "jinja2"}
HEAVY |= {"msgspec", "onnxruntime", "nibabel", "isal"}
# Loads the module as Slicer does: only its folder is on the path, and the classes are found by name.
LOAD = """
import json, sys, types
from pathlib import Path
from Testing.extension.desktop import application
application.start(Path(sys.argv[1]))
sys.path.remove(str(application.ROOT))
import SegmentationUncertainty as module
described = types.SimpleNamespace()
module.SegmentationUncertainty(described)
assert not described.icon.pixmap(32, 32).isNull()
widget = application.open_panel()
imported = sorted({name.partition(".")[0] for name in sys.modules})
try:
    widget.logic.analyse("brain", flair="absent.nii", method="crf")
except ValueError as refusal:
    print(json.dumps([sys.modules["SegmentationUncertaintyLib"].__file__, imported, str(refusal)]))
application.close_panel(widget)
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    build = tmp_path_factory.mktemp("build")
    slicer_dir = Path(__file__).with_name("desktop")
    for words in (
        ["-S", ROOT, "-B", build, f"-DSlicer_DIR={slicer_dir}"],
        ["--install", build, "--prefix", build],
    ):
        subprocess.run(["cmake", *words], check=True, capture_output=True)
    return build / "qt-scripted-modules"


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.*") if "__pycache__" not in path.parts}


def test_the_build_installs_one_module_the_library_and_the_resources(installed):
    assert [path.name for path in installed.glob("*.py")] == ["SegmentationUncertainty.py"]
    for folder in ("SegmentationUncertaintyLib", "Resources"):
        assert files_in(installed / folder) == files_in(ROOT / folder)


@pytest.mark.parametrize("is_built", [True, False])
def test_the_module_loads_lightly_and_reaches_its_own_library(installed, tmp_path, is_built):
    folder = installed if is_built else ROOT / "SegmentationUncertainty"
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    script = f"import sys; sys.path.insert(0, {str(ROOT)!r})\n{LOAD}"
    done = subprocess.run(
        [sys.executable, "-c", script, folder], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    library, imported, refusal = json.loads(done.stdout)
    assert Path(library).parents[1] == (installed if is_built else ROOT)
    assert not HEAVY & set(imported)
    assert "absent.nii: there is no such file" in refusal


def test_the_index_entry_agrees_with_the_build():
    entry = json.loads((ROOT / "SegmentationUncertainty.json").read_bytes())
    settings = dict(re.findall(r'set\(EXTENSION_(\w+) "(.*)"\)', (ROOT / "CMakeLists.txt").read_text()))
    assert (entry["build_dependencies"], settings["DEPENDS"]) == ([], "NA")
    # With a revision, the index would clone the whole history, and count it towards its limit.
    assert "scm_revision" not in entry
    assert entry["scm_url"] == settings["HOMEPAGE"] + ".git"
    for address in (settings["ICONURL"], settings["SCREENSHOTURLS"]):
        assert (ROOT / address.partition("/raw/main/")[2]).is_file()


def test_the_panels_sections_know_only_their_state_and_not_each_other():
    folder = ROOT / "SegmentationUncertainty" / "SegmentationUncertaintySlicer"
    layers = [
        {"fields"},
        {"matching", "memory", "texts"},
        {"state"},
        {"asking", "checking", "fromDatabase", "sheet", "studyForm", "surgery", "tracked"},
    ]
    layers += [{path.stem for path in folder.glob("panel/*.py")}.difference({"core"}, *layers), {"core"}]
    for height, layer in enumerate(layers):
        for name in layer:
            assert panel_imports(folder / "panel" / f"{name}.py") <= set().union(*layers[:height]), name
    assert not any(map(panel_imports, folder.glob("*.py")))


def panel_imports(path):
    imported = (
        f"{getattr(statement, 'module', '')}.{alias.name}"
        for statement in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(statement, ast.Import | ast.ImportFrom)
        for alias in statement.names
    )
    return set(re.findall(r"panel\.(\w+)", " ".join(imported)))
