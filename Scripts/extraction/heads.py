"""The heads that the extraction network learns from, each with a model-labelled brain."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch
from scipy import ndimage
from torch.nn import functional

from SegmentationUncertaintyLib.core.filters import upright
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.images.in_memory import image_from
from SegmentationUncertaintyLib.studies.brain.prepare.scan import examined, filled
from SegmentationUncertaintyLib.studies.brain.prepare.window import view, window_at

SHAPE = (112, 128, 104)
SPACING_MM = 2.0
# Closing takes in the sulci and the basal cisterns, into which tumours grow.
CLOSING_MM = 9.0
# Each of the two distance maps counts from voxel centres, which lie this far inside their surface.
CENTRE_OFFSET_MM = 0.7


@dataclass(frozen=True)
class Head:
    """A scan centred on its brain. `voxels` is 1 in white matter or thereabouts, and -1 without data."""

    name: str
    sequence: str
    voxels: torch.Tensor
    depth_mm: torch.Tensor
    healthy: bool


def trains(row: dict[str, str], index: int) -> bool:
    """Choose every fourth glioma, and those whom the tumour networks have seen in any case."""
    return index % 4 == 0 or row["patient"] != row["case"]


def training_heads(folder: Path, teacher: Path) -> Iterator[Head]:
    for case in sorted((folder / "healthy").glob("IXI*"))[::2]:
        yield from _heads(case, ["t1"], image_from(case / "brain.nii.gz"), healthy=True)
    with (folder / "lgg" / "cases.csv").open(newline="") as table:
        cases = [
            folder / "lgg" / row["case"] for i, row in enumerate(csv.DictReader(table)) if trains(row, i)
        ]
    for case in cases:
        brain, tumour = teachers_brain(case, teacher), upright(image_from(case / "seg.nii.gz"))
        names = [name for name in ("t1", "t1c", "flair") if (case / f"{name}.nii.gz").exists()]
        yield from _heads(
            case, names, replace(brain, voxels=brain.voxels | (tumour.voxels > 0)), healthy=False
        )


def other_anatomy(files: list[Path]) -> Iterator[Head]:
    for file in files:
        scan = examined(image_from(file), file.name)
        voxels, covered = view(
            scan, window_at(scan.image.grid.corners_lps_mm().mean(axis=0), SHAPE, SPACING_MM)
        )
        scaled = torch.from_numpy(np.where(covered, voxels / voxels[covered].mean(), -1)).half()
        yield Head(file.parent.name, "other", scaled, torch.full(SHAPE, -30.0).half(), healthy=True)


@torch.no_grad()
def teachers_brain(case: Path, teacher: Path) -> Image:
    """Average deepbet's coarse network over the T1 scans of a glioma, or else ask it about the FLAIR."""
    chances = []
    for file in sorted(case.glob("t1*.nii.gz")) or [case / "flair.nii.gz"]:
        image = upright(image_from(file))
        # deepbet reads cubes of 128 voxels that run to the right, the front and the top.
        ras = torch.from_numpy(image.voxels.astype(np.float32).T[::-1, ::-1].copy())
        cube = functional.pad(
            functional.interpolate(ras[None, None], (128, 128, 96), mode="trilinear"), (24, 8)
        )
        cube = (cube / float(np.percentile(cube, 99.5))).clamp(0, 1)
        with torch.jit.optimized_execution(False):
            chance = _loaded(teacher)(0.226 * (cube - cube.mean()) / cube.std() + 0.449)[:, 1:, ..., 24:-8]
        chances.append(
            functional.interpolate(chance, ras.shape, mode="trilinear")[0, 0].numpy()[::-1, ::-1].T
        )
    return replace(image, voxels=np.mean(chances, axis=0) > 0.5)


def closed_depth_mm(brain: Image) -> Image:
    """Return the signed distance from the closed outline of a mask, on a grid centred on it."""
    grid = window_at(brain.grid.to_lps_mm(np.argwhere(brain.voxels).mean(axis=0)), SHAPE, SPACING_MM)
    inside = replace(brain, voxels=brain.voxels.astype(np.float32)).resampled(grid).voxels > 0.5
    pieces = ndimage.label(inside)[0]
    inside = pieces == np.bincount(pieces[inside]).argmax()
    swollen = filled(_depth_mm(Image(inside, grid)) >= -CLOSING_MM)
    depth_mm = _depth_mm(Image(swollen, grid)) - CLOSING_MM + 2 * CENTRE_OFFSET_MM
    return Image(ndimage.gaussian_filter(depth_mm, 0.7), grid)


@cache
def _loaded(teacher: Path) -> torch.nn.Module:
    return torch.jit.load(teacher).eval()


def _depth_mm(mask: Image) -> np.ndarray:
    return sitk.GetArrayFromImage(
        sitk.SignedMaurerDistanceMap(
            mask.to_itk(), insideIsPositive=True, squaredDistance=False, useImageSpacing=True
        )
    )


def _heads(case: Path, names: list[str], brain: Image, *, healthy: bool) -> Iterator[Head]:
    depth_mm = closed_depth_mm(brain)
    depths = torch.from_numpy(depth_mm.voxels).half()
    for name in names:
        voxels, covered = view(examined(image_from(case / f"{name}.nii.gz"), name), depth_mm.grid)
        voxels = np.where(covered, voxels / np.percentile(voxels[depth_mm.voxels > 0], 80), -1)
        yield Head(case.name, name, torch.from_numpy(voxels).half(), depths, healthy)
