"""The Python packages that Slicer lacks. They are installed on first use; Slicer's own stay as they are."""

import importlib
import os
import subprocess
import tomllib
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any
from unittest.mock import patch

import slicer
from packaging.requirements import Requirement

from SegmentationUncertaintyLib.catalogue import studies
from SegmentationUncertaintyLib.errors import MissingPackageError
from SegmentationUncertaintySlicer.process import LIBRARY_ROOT
from SegmentationUncertaintySlicer.workspace import newWorkspace

SLICERS_OWN = ("numpy", "scipy", "simpleitk", "vtk")
TORCH = "torch"


def extrasFor(study: str, arguments: Mapping[str, Any]) -> list[str]:
    """Name the optional dependencies that a study or a command needs, with these options."""
    methods = studies()[study].methods if study in studies() else ()
    method = next((method for method in methods if arguments.get("method") in (None, method.name)), None)
    needs = {
        "unet": (method and method.uses_model) or arguments.get("model"),
        "cohort": arguments.get("scheduler"),
        "dicom": arguments.get("dicom"),
    }
    return [extra for extra, isNeeded in needs.items() if isNeeded]


def require(extras: list[str], remedy: str) -> None:
    if lacking := missing(*extras):
        raise MissingPackageError(f"This needs {', '.join(package.name for package in lacking)}. {remedy}")


def missing(*extras: str) -> list[Requirement]:
    """List what the library needs and lacks, with the optional dependencies named in `extras`."""
    project = tomllib.loads((LIBRARY_ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    lines = project["dependencies"] + [
        line for extra in extras for line in project["optional-dependencies"][extra]
    ]
    return [
        package
        for package in map(Requirement, lines)
        if package.name.lower() not in SLICERS_OWN
        and (not package.marker or package.marker.evaluate())
        and not (
            (version := _version(package.name)) and package.specifier.contains(version, prereleases=True)
        )
    ]


def install(requirements: list[Requirement]) -> None:
    """Install without asking: the caller has the user's consent."""
    torch = next((package for package in requirements if package.name == TORCH), None)
    with newWorkspace() as folder:
        constraints = Path(folder) / "constraints.txt"
        pins = [f"{name}=={version}" for name in SLICERS_OWN if (version := _version(name))]
        constraints.write_text("\n".join(pins), "utf-8")
        try:
            if others := [str(package) for package in requirements if package is not torch]:
                slicer.util.pip_install(["--constraint", str(constraints), *others])
            if torch:
                _installTorch(torch, constraints)
        except subprocess.CalledProcessError as error:
            raise MissingPackageError(
                "The installation failed. Check the internet connection and the free disk space. "
                "Slicer's error log has the details."
            ) from error
    importlib.invalidate_caches()


def _installTorch(torch: Requirement, constraints: Path) -> None:
    try:
        import PyTorchUtils
    except ImportError as error:
        raise MissingPackageError(
            "The U-Nets need PyTorch. Install the PyTorch extension with the Extensions Manager, restart "
            "Slicer and apply again. The brain method Perturbed CRF works without it."
        ) from error
    # The extension takes no constraints, but its pip reads these. A URL, because pip splits them at spaces.
    with patch.dict(os.environ, PIP_CONSTRAINT=constraints.as_uri()):
        PyTorchUtils.PyTorchUtilsLogic().installTorch(torchVersionRequirement=str(torch.specifier))


def _version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None
