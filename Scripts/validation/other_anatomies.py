"""Masks of anatomies that we have no network for, each with the reference that it is tested against."""

import csv
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from SegmentationUncertaintyLib import read_image
from SegmentationUncertaintyLib.core.catalogue import Part
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.studies.mask import STUDY as MASK
from SegmentationUncertaintyLib.workflows.analysis import predict

ATLASES, DEMONS_STEPS = 5, 25
SEED_DEPTH_MM = 7.0


class Drawn(NamedTuple):
    patient: str
    image: Image
    mask: np.ndarray
    true: np.ndarray
    labels: Mapping[str, int]


class Masked(NamedTuple):
    patient: str
    prediction: Prediction
    references: dict[Part, np.ndarray]


def nodules(data: Path) -> Iterator[Drawn]:
    """One radiologist's mask, against another's."""
    for case, patient in _patients(data / "nodules").items():
        image, mask, true = (read_image(case / f"{name}.nii.gz") for name in ("image", "reader1", "reader2"))
        yield Drawn(patient, image, mask.voxels > 0, true.voxels > 0, {"nodule": 1})


def hippocampi(data: Path) -> Iterator[Drawn]:
    """The vote of a few other people's labels, each registered to the scan."""
    patients, random = _patients(data / "hippocampus"), np.random.default_rng(0)
    for case, patient in patients.items():
        image, true = _labelled(case)
        others = [other for other, whose in patients.items() if whose != patient]
        atlases = (_labelled(others[index]) for index in random.choice(len(others), ATLASES, replace=False))
        votes = np.array([_registered(own.voxels, labels, image.voxels) for own, labels in atlases])
        mask = np.argmax([np.sum(votes == label, axis=0) for label in range(3)], axis=0)
        yield Drawn(patient, image, mask, true, {"anterior": 1, "posterior": 2})


def abdomens(data: Path) -> Iterator[Drawn]:
    """A watershed, from seeds that lie well inside and outside each reference organ."""
    labels = {"liver": 1, "right_kidney": 2, "left_kidney": 3, "spleen": 4}
    for case, patient in _patients(data / "abdomen").items():
        image, true = _labelled(case)
        seeds = np.zeros_like(true)
        for label in range(len(labels) + 1):
            depth_mm = ndimage.distance_transform_edt(true == label, image.grid.spacing_mm)
            seeds[depth_mm > SEED_DEPTH_MM] = label + 1
        edges = ndimage.gaussian_gradient_magnitude(image.voxels.astype(np.float32), 1, axes=(1, 2))
        relief, markers = sitk.GetImageFromArray(edges), sitk.GetImageFromArray(seeds)
        flooded = sitk.MorphologicalWatershedFromMarkers(relief, markers, markWatershedLine=False)
        yield Drawn(patient, image, sitk.GetArrayFromImage(flooded) - 1, true, labels)


def _patients(folder: Path) -> dict[Path, str]:
    with (folder / "cases.csv").open(encoding="utf-8") as table:
        return {folder / row["case"]: row["patient"] for row in csv.DictReader(table)}


def _labelled(case: Path) -> tuple[Image, np.ndarray]:
    return read_image(case / "image.nii.gz"), read_image(case / "seg.nii.gz").voxels.astype(np.uint8)


def _registered(atlas: np.ndarray, labels: np.ndarray, scan: np.ndarray) -> np.ndarray:
    zoom = np.divide(scan.shape, atlas.shape)
    fixed = sitk.GetImageFromArray(scan.astype(np.float32))
    moving = sitk.GetImageFromArray(ndimage.zoom(atlas.astype(np.float32), zoom, order=1))
    demons = sitk.FastSymmetricForcesDemonsRegistrationFilter()
    demons.SetNumberOfIterations(DEMONS_STEPS)
    demons.SetStandardDeviations(1.5)
    warp = sitk.DisplacementFieldTransform(demons.Execute(fixed, sitk.HistogramMatching(moving, fixed)))
    zoomed = sitk.GetImageFromArray(ndimage.zoom(labels, zoom, order=0))
    return sitk.GetArrayFromImage(sitk.Resample(zoomed, warp, sitk.sitkNearestNeighbor))


def masked(drawn: Drawn) -> Masked:
    patient, image, mask, true, labels = drawn
    inputs = {"image": image, "mask": Image(mask.astype(np.uint8), image.grid)}
    prediction = predict(MASK, inputs, Options(labels={name: [value] for name, value in labels.items()}))
    return Masked(patient, prediction, {(name, None): true == value for name, value in labels.items()})
