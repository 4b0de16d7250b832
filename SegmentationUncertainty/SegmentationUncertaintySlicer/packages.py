"""The Python packages that Slicer lacks. They are installed on first use; Slicer's own stay as they are."""

import importlib
import shutil
import subprocess
import tomllib
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import slicer
from packaging.requirements import Requirement

from SegmentationUncertaintyLib.core.errors import MissingPackageError
from SegmentationUncertaintyLib.methods.nnunet.folder import is_nnunet
from SegmentationUncertaintySlicer.process import LIBRARY_ROOT, endWarmWorker
from SegmentationUncertaintySlicer.workspace import newWorkspace

SLICERS_OWN = ("numpy", "scipy", "simpleitk", "vtk")
# Slicer has no compiler, so an older wheel is better than the newest source. One part of nnU-Net has no
# wheel, and is plain Python.
WHEELS_ONLY = ("--only-binary=:all:", "--no-binary=acvl_utils")


def extrasFor(command: str, arguments: Mapping[str, Any]) -> list[str]:
    """Name the optional dependencies that a command needs, with these options."""
    needs = {
        "train": command == "train",
        "cohort": arguments.get("scheduler"),
        "dicom": arguments.get("dicom"),
        "nnunet": arguments.get("model") and is_nnunet(Path(arguments["model"]).expanduser()),
    }
    return [extra for extra, isNeeded in needs.items() if isNeeded]


def require(extras: list[str], remedy: str) -> None:
    if lacking := missing(*extras):
        requireRecentSlicer(lacking)
        raise MissingPackageError(f"This needs {', '.join(map(str, lacking))}. {remedy}")


def requireRecentSlicer(lacking: list[Requirement]) -> None:
    if own := [str(package) for package in lacking if package.name.lower() in SLICERS_OWN]:
        raise MissingPackageError(
            f"This needs {', '.join(own)}, and replacing Slicer's own would break it. Use Slicer 5.10 or "
            "later, and install that again if another extension has changed its packages."
        )


def missing(*extras: str) -> list[Requirement]:
    """List what is absent or of the wrong version, with the optional dependencies named in `extras`."""
    project = tomllib.loads((LIBRARY_ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    optional = [line for extra in extras for line in project["optional-dependencies"][extra]]
    needed = map(Requirement, project["dependencies"] + optional)
    return [package for package in needed if not _isMet(package)]


def install(requirements: list[Requirement], *, withDialog: bool = False) -> None:
    """Install without asking: the caller has the user's consent."""
    if not requirements:
        return
    requireRecentSlicer(requirements)
    endWarmWorker()
    with newWorkspace() as folder:
        constraints = Path(folder) / "constraints.txt"
        pins = [f"{name}=={version}" for name in SLICERS_OWN if (version := _version(name))]
        constraints.write_text("\n".join(pins), "utf-8")
        words = [*WHEELS_ONLY, "--constraint", str(constraints), *map(str, requirements)]
        try:
            if withDialog:
                slicer.util.pip_install(words)
            else:
                command = [shutil.which("PythonSlicer"), "-m", "pip", "install", *words]
                slicer.util.logProcessOutput(slicer.util.launchConsoleProcess(command, False))
        except subprocess.CalledProcessError as error:
            raise MissingPackageError(
                "The installation failed. Check the internet connection and the free disk space. "
                "Slicer's log has the details."
            ) from error
    importlib.invalidate_caches()


def _isMet(package: Requirement) -> bool:
    if package.marker and not package.marker.evaluate():
        return True
    if version := _version(package.name):
        return package.specifier.contains(version, prereleases=True)
    # What was built with Slicer need not state a version.
    return package.name.lower() in SLICERS_OWN


def _version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None
