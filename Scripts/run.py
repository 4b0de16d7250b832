"""Set up `.venv` in this checkout, and run the demo or the tests in it. Needs only Python 3.11 or later.

python Scripts/run.py demo
python Scripts/run.py test [pytest's arguments]
python Scripts/run.py test --windows [pytest's arguments]
"""

import argparse
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TESTING = ROOT / "Testing"


def run(*command: object) -> None:
    if status := subprocess.run(list(map(str, command)), cwd=ROOT, check=False).returncode:
        sys.exit(status)


def install(*requirements: object) -> None:
    if not PYTHON.exists():
        venv.create(ROOT / ".venv", with_pip=True)
    run(PYTHON, "-m", "pip", "install", "--quiet", *requirements)


def install_debian_packages(packages: list[str]) -> None:
    if (
        not shutil.which("apt-get")
        or not subprocess.run(["dpkg", "-s", *packages], capture_output=True).returncode
    ):
        return
    as_root = [] if os.geteuid() == 0 else ["sudo"]
    print("Installing", *packages, flush=True)
    run(*as_root, "apt-get", "update", "-qq")
    run(*as_root, "apt-get", "install", "-y", "-qq", "--no-install-recommends", *packages)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("task", choices=["demo", "test"])
    parser.add_argument("--windows", action="store_true", help="test with Windows' Python under Wine")
    arguments, others = parser.parse_known_args()
    if arguments.task == "demo":
        if arguments.windows:
            parser.error("--windows goes with test")
        install("--editable", ".")
        run(
            PYTHON, "-m", "SegmentationUncertaintyLib", "demo", "--out", "demo-result", "--overwrite", *others
        )
    elif arguments.windows:
        import windows

        windows.require_tools()
        install_debian_packages(windows.DEBIAN_PACKAGES)
        install("--constraint", TESTING / "constraints.txt", "--editable", ".", "pytest")
        sys.exit(windows.test(PYTHON, others))
    else:
        # Drawing without a screen, the browser and the reference head come from the system.
        install_debian_packages((TESTING / "debian-packages.txt").read_text(encoding="utf-8").split())
        install("--constraint", TESTING / "constraints.txt", "--editable", ".[all,dev]")
        run(PYTHON, "-m", "pytest", "--numprocesses=2", "--dist=loadscope", *others)
