"""Set up Windows' Python under Wine in `.venv-windows`, and run the tests that concern Windows in it."""

import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / ".venv-windows"
ENVIRONMENT = FOLDER / "python"
PYTHON = ENVIRONMENT / "python.exe"
PACKAGES = ENVIRONMENT / "Lib" / "site-packages"
INSTALLED = FOLDER / "installed.txt"
PYTHON_VERSION = "3.12"
DEBIAN_PACKAGES = ["wine", "wine64"]
# On Linux, pip omits colorama and tzdata. Later releases of safetensors need a DLL that Wine 8 lacks.
MORE_REQUIREMENTS = ["colorama", "psutil", "pytest", "safetensors==0.4.3", "tzdata"]
WINE = {
    "WINEPREFIX": str(FOLDER / "wine"),
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": "mscoree,mshtml,wbemprox,winedbg.exe,winemenubuilder.exe=;ucrtbase=n,b",
    "LC_ALL": "C.UTF-8",
    "WINDOWS_PYTHON": str(PYTHON),
}
WINES_GAPS = '''"""Wine 8 aborts in these two, which the tests use and the library does not."""
import _winapi, os, psutil
os.getppid = lambda: psutil.Process().ppid()
del _winapi.CopyFile2
'''
NUMBERS = "Testing/windows/test_numbers.py"
TESTS = [
    "Testing/windows",
    f"--ignore={NUMBERS}",
    "Testing/test_child.py",
    "Testing/cases",
    "Testing/cli",
    "Testing/cohort/test_decisions.py",
    "Testing/cohort/test_run.py",
    "Testing/images",
    "--ignore=Testing/images/test_slicer_agrees.py",
    "Testing/results/test_folder.py",
    # Wine makes no symbolic links.
    "--deselect=Testing/results/test_folder.py::test_an_input_is_spared_however_it_is_spelt",
    "Testing/survey/test_archives.py",
]


def require_tools() -> None:
    if sys.platform != "linux":
        sys.exit("--windows runs Wine on Linux. On Windows itself, run the tests without it.")
    if not shutil.which("micromamba"):
        sys.exit(
            "micromamba is missing, and it fetches Windows' Python. Install it with `conda install -c "
            "conda-forge micromamba`, or as Mamba's manual says under 'Micromamba Installation'."
        )


def set_up(linux_python: Path) -> None:
    """Do nothing if the same requirements were installed to the end before."""
    if not shutil.which("wine"):
        sys.exit("Wine is missing. Install your system's package of it, with 64-bit support.")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    requirements, constraints = project["dependencies"] + MORE_REQUIREMENTS, ROOT / "Testing/constraints.txt"
    wanted = "\n".join([PYTHON_VERSION, *requirements, constraints.read_text(encoding="utf-8"), WINES_GAPS])
    if INSTALLED.exists() and INSTALLED.read_text(encoding="utf-8") == wanted:
        return
    print(f"Setting up Windows' Python in {FOLDER}", flush=True)
    shutil.rmtree(FOLDER, ignore_errors=True)
    _call(
        *("micromamba", "create", "--yes", "--quiet", "--root-prefix", FOLDER / "mamba"),
        *("--prefix", ENVIRONMENT, "--platform=win-64", "--override-channels", "--channel=conda-forge"),
        f"python={PYTHON_VERSION}",
    )
    # micromamba puts pip where Linux would have it, and Wine could take that folder for `Lib`.
    shutil.rmtree(ENVIRONMENT / "lib", ignore_errors=True)
    _call(
        *(linux_python, "-m", "pip", "install", "--quiet", "--no-compile", "--target", PACKAGES),
        *("--platform=win_amd64", f"--python-version={PYTHON_VERSION}", "--only-binary=:all:"),
        *("--constraint", constraints, *requirements),
    )
    (PACKAGES / "sitecustomize.py").write_text(WINES_GAPS, encoding="utf-8")
    _call("wine", "winecfg", "-v", "win10")
    INSTALLED.write_text(wanted, encoding="utf-8")


def test(linux_python: Path, arguments: Sequence[str]) -> int:
    """Return an exit status. `arguments` go to the pytest that runs under Wine."""
    try:
        set_up(linux_python)
        status = _under_wine("-m", "pytest", "-p", "no:cacheprovider", *TESTS, *arguments)
        _call(linux_python, "-m", "pytest", "--quiet", NUMBERS)
        return status
    finally:
        # This ends only what runs in our own prefix.
        if shutil.which("wineserver"):
            subprocess.run(["wineserver", "--kill"], env=os.environ | WINE, check=False)


def _call(*command: object) -> None:
    if status := subprocess.run(list(map(str, command)), cwd=ROOT, env=os.environ | WINE).returncode:
        sys.exit(status)


def _under_wine(*arguments: str) -> int:
    """Give Python only pipes: under Wine it cannot start with its output in a file."""
    with subprocess.Popen(
        ["wine", PYTHON, *arguments],
        cwd=ROOT,
        env=os.environ | WINE,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        assert process.stdout
        while printed := os.read(process.stdout.fileno(), 4096):
            os.write(sys.stdout.fileno(), printed)
    return process.returncode
