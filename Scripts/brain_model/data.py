"""The labelled brains, prepared as in use and kept on disk."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.intensity import IQR_PER_SD
from SegmentationUncertaintyLib.core.network_input import NetworkInput
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.methods.unet.stack import LabelledInput
from SegmentationUncertaintyLib.studies.brain import STUDY
from SegmentationUncertaintyLib.studies.brain.prepare.pipeline import PreparedBrain, prepare_brain
from SegmentationUncertaintyLib.studies.brain.stack import brain_stack

# By set: the class of each label value, and the structures that nobody drew.
CLASS_OF_LABEL = np.array([0, 2, 1, 3, 3], np.uint8)
UNDRAWN = {
    "lgg": frozenset({"tumor_core", "enhancing_tumor"}),
    "treated": frozenset({"whole_tumor", "tumor_core"}),
    "slices": frozenset({"whole_tumor", "enhancing_tumor"}),
}
# The slices have no patient ids, so all members train on them and none is tested on them.
SLICES_PATIENT = "Cheng-2015-slices"
EVERY_NTH = {"healthy": 3, "slices": 4}
# The networks read no nearer neighbour than this.
SLICE_MM = 2.0
LEAST_TUMOR_SHARE_IN_BRAIN = 0.85
SCALP_AND_SKULL_MM = 15.0
AROUND_MASS_MM = 45.0


@dataclass(frozen=True)
class Source:
    """One case of the set `kind`."""

    kind: str
    patient: str
    group: str
    folder: Path


def sources(brain: Path, heads: Path) -> Iterator[Source]:
    for kind in ("brain", "treated", "lgg", "healthy"):
        folder = brain if kind == "brain" else heads / kind
        with (folder / "cases.csv").open(encoding="utf-8-sig") as table:
            for row in list(csv.DictReader(table))[:: EVERY_NTH.get(kind, 1)]:
                group = row.get("group") or row["cohort"]
                yield Source(kind, row["patient"], f"{kind}/{group}", folder / row["case"])
    for folder in sorted((heads / "slices").glob("*/*"))[:: EVERY_NTH["slices"]]:
        yield Source("slices", SLICES_PATIENT, "slices", folder)


def example_of(source: Source, cache: Path) -> LabelledInput | None:
    """Return a case in half precision, or None if its preparation failed or cut the tumour."""
    stem = cache / f"{source.kind}-{source.folder.name}"
    paths = [stem.with_suffix(f".{part}.npy") for part in ("channels", "classes", "grid")]
    dropped = stem.with_suffix(".dropped")
    if not (paths[-1].exists() or dropped.exists()):
        try:
            stack, classes = _prepared_slice(source) if source.kind == "slices" else _prepared_head(source)
        except InputError as error:
            dropped.write_text(str(error), encoding="utf-8")
        else:
            arrays = stack.channels.astype(np.float16), classes, stack.grid.index_to_lps
            for path, array in zip(paths, arrays, strict=True):
                np.save(path, np.ascontiguousarray(array))
    if dropped.exists():
        return None
    channels, classes, index_to_lps = (np.load(path, mmap_mode="c") for path in paths)
    stack = NetworkInput(channels, Grid(classes.shape, np.array(index_to_lps)))
    return LabelledInput(source.patient, stack, classes, UNDRAWN.get(source.kind, frozenset()))


def scans_of(source: Source) -> dict[str, Image]:
    """A volunteer's plain T1 stands in for a contrast T1 on which nothing enhances."""
    paths = {name: source.folder / f"{name}.nii.gz" for name in STUDY.network_inputs}
    scans = {name: read_image(path) for name, path in paths.items() if path.exists()}
    return {"t1c": scans["t1"]} if source.kind == "healthy" else scans


def _prepared_head(source: Source) -> tuple[NetworkInput, np.ndarray]:
    brain = prepare_brain(scans_of(source))
    step = max(round(SLICE_MM / brain.grid.spacing_mm[0]), 1)
    inside = brain.brain[::step]
    grid = Grid(inside.shape, brain.grid.index_to_lps @ np.diag([step, 1, 1, 1]))
    stack = NetworkInput(brain_stack(brain, STUDY.network_inputs).channels[:, ::step], grid)
    if source.kind == "healthy":
        return stack, np.zeros(grid.shape, np.uint8)

    drawn = read_image(source.folder / "seg.nii.gz")
    if source.kind == "brain":
        labels = drawn.resampled(grid, interpolator=sitk.sitkNearestNeighbor).voxels
    else:
        # One structure, on thick slices; in `lgg` it was drawn on the FLAIR, and moves with it.
        share = replace(drawn, voxels=(drawn.voxels > 0).astype(np.float32))
        labels = drawn.voxels.max() * (
            share.resampled(grid, transform=brain.transforms.get("flair")).voxels > 0.5
        )
    classes = CLASS_OF_LABEL[labels.astype(np.uint8)] * inside
    kept = np.count_nonzero(classes) * grid.voxel_ml / (np.count_nonzero(drawn.voxels) * drawn.grid.voxel_ml)
    if kept < LEAST_TUMOR_SHARE_IN_BRAIN:
        raise InputError(f"The brain mask holds only {kept:.0%} of the tumour.")
    return stack, classes


def _prepared_slice(source: Source) -> tuple[NetworkInput, np.ndarray]:
    """No brain can be extracted from one slice, so keep what lies deep in the head and near the mass."""
    scan, drawn = (
        Image.from_itk(sitk.ReadImage(source.folder / f"{name}.nii.gz")) for name in ("t1c", "seg")
    )
    grid = scan.grid.resized((1, *np.rint(scan.grid.extent_mm[1:]).astype(int).tolist()))
    voxels, share = (
        Image(ndimage.gaussian_filter(values.astype(np.float32), (0, 0.5, 0.5)), scan.grid)
        .resampled(grid)
        .voxels[0]
        for values in (scan.voxels, drawn.voxels > 0)
    )
    mass = share > 0.5
    head = ndimage.binary_fill_holes(ndimage.binary_closing(voxels > voxels.mean() / 2, iterations=4))
    from_mass_mm = ndimage.distance_transform_edt(~mass)
    deep = ndimage.distance_transform_edt(head) > SCALP_AND_SKULL_MM
    if not (mass.any() and deep[mass].mean() > 0.5):
        raise InputError("The mass lies outside what is surely within the skull.")
    inside = (mass | deep & (from_mass_mm < AROUND_MASS_MM))[None]
    box = bounding_box(inside)
    lower, median, upper = np.percentile(voxels[deep & ~mass], [25, 50, 75])
    sequences = {"t1c": ((voxels[None] - median) * IQR_PER_SD / max(upper - lower, 1))[box]}
    brain = PreparedBrain(sequences, inside[box], grid.cropped(box), scan, [], [])
    return brain_stack(brain, STUDY.network_inputs), np.uint8(2) * mass[None][box]
