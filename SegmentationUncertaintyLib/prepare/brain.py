"""From a patient's MR scans to aligned, stripped and standardised arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from SegmentationUncertaintyLib.images.grid import Grid, bounding_box
from SegmentationUncertaintyLib.images.image import Image
from SegmentationUncertaintyLib.prepare.intensity import standardised
from SegmentationUncertaintyLib.prepare.working_grid import upright, working_grid
from SegmentationUncertaintyLib.progress import Progress, silent
from SegmentationUncertaintyLib.quality.flags import Flag


@dataclass(frozen=True, eq=False)
class PreparedBrain:
    """Standardised sequences and the brain mask on the working `grid`. Results go back onto `reference`."""

    sequences: dict[str, np.ndarray]
    brain: np.ndarray
    grid: Grid
    reference: Image
    flags: list[Flag]
    steps: list[str]


def prepare_brain(images: Mapping[str, Image], *, progress: Progress = silent) -> PreparedBrain:
    """Prepare aligned, stripped scans."""
    names = [name for name in ("t1c", "flair", "t2", "t1") if name in images]
    scans = {name: upright(images[name]) for name in names}
    masks = {name: replace(scan, voxels=_foreground(scan.voxels)) for name, scan in scans.items()}
    union = np.logical_or.reduce([mask.voxels for mask in masks.values()])
    grid = working_grid(replace(masks[names[0]], voxels=union))
    covered = {n: masks[n].resampled(grid, interpolator=sitk.sitkNearestNeighbor).voxels for n in names}
    sequences = {
        n: standardised(scans[n].resampled(grid, interpolator=sitk.sitkNearestNeighbor).voxels, covered[n])
        for n in names
    }
    brain = np.logical_or.reduce(list(covered.values()))
    return PreparedBrain(sequences, brain, grid, images[names[0]], [], [])


def _foreground(voxels: np.ndarray) -> np.ndarray:
    mask = voxels != voxels[0, 0, 0]
    box = bounding_box(mask)
    labels = ndimage.label(np.pad(~mask[box], 1, constant_values=True))[0]
    mask[box] = labels[1:-1, 1:-1, 1:-1] != labels[0, 0, 0]
    return mask
