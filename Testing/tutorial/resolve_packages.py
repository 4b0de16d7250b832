"""`python -m Testing.tutorial.resolve_packages`: a dry run of pip for each Slicer and system.

It fails unless wheels meet pyproject.toml with the versions that Slicer brings, and it needs the network.
"""

import json
import subprocess
import sys
import tomllib
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

OWN = {
    "5.10": "numpy==2.0.2 scipy==1.13.1 simpleitk==2.5.2 pillow==11.2.1 packaging==25.0",
    "5.12": "numpy==2.4.6 scipy==1.17.1 simpleitk==2.5.5 pillow==12.2.0 packaging==26.2",
}
PLATFORMS = {
    "Windows": ["win_amd64"],
    "macOS": ["macosx_13_0_x86_64"],
    "Linux": ["manylinux2014_x86_64", *(f"manylinux_2_{minor}_x86_64" for minor in range(17, 29))],
}


def resolved(requirements, pins, platforms):
    with TemporaryDirectory() as folder:
        (constraints := Path(folder) / "pins.txt").write_text("\n".join(pins.split()))
        words = ["install", "--dry-run", "--quiet", "--report=-", "--ignore-installed", f"--target={folder}"]
        words += ["--python-version=3.12", "--only-binary=:all:", f"--constraint={constraints}"]
        words += [*(f"--platform={platform}" for platform in platforms), *requirements]
        report = json.loads(subprocess.check_output([sys.executable, "-m", "pip", *words]))
    return {found["metadata"]["name"].lower(): found["metadata"]["version"] for found in report["install"]}


if __name__ == "__main__":
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]
    needed = project["dependencies"] + project["optional-dependencies"]["dicom"]
    for version, system in product(OWN, PLATFORMS):
        versions = resolved(needed, OWN[version], PLATFORMS[system])
        assert not {"vtk", "torch"} & set(versions)
        print(
            version, system, *(f"{name}=={number}" for name, number in sorted(versions.items())), flush=True
        )
