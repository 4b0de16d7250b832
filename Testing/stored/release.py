"""What earlier releases stored, and the same files read without our code."""

import csv
import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

RELEASES = ("0.1.0", "0.2.0")
MEASUREMENT_KEYS = (
    "structure",
    "phase",
    "quantity",
    "unit",
    "value",
    "lower",
    "upper",
    "level",
    "calibrated",
)


def unpack(folder, release=RELEASES[0]):
    """The files note another place than this, as those do that a user has moved."""
    with tarfile.open(Path(__file__).with_name(f"release-{release}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


def stored_json(folder, name="result.json"):
    return json.loads((folder / name).read_bytes())


def stored_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def stored_masks(path):
    """Return the segments of a .seg.nrrd in their order, as ITK reads them."""
    image = sitk.ReadImage(path)
    layers = sitk.GetArrayFromImage(image).reshape(*image.GetSize()[::-1], -1)
    count = sum(key.endswith("_LabelValue") for key in image.GetMetaDataKeys())
    return [
        np.equal(
            layers[..., int(image.GetMetaData(f"Segment{index}_Layer"))],
            int(image.GetMetaData(f"Segment{index}_LabelValue")),
        )
        for index in range(count)
    ]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_holds(found, stored, keys):
    """Assert that each object has, under these names, the values of its JSON object."""
    assert len(found) == len(stored)
    for read, written in zip(found, stored, strict=True):
        for key in keys:
            value = getattr(read, key)
            assert (list(value) if isinstance(value, tuple) else value) == pytest.approx(written[key]), key
