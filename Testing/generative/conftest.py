import numpy as np
import pytest
from scipy import ndimage

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.studies.brain.generative.atlas import ATLAS_FILE

# Fluid, grey matter and white matter.
CONTRASTS = {"t1": (-3, -0.4, 1), "t1c": (-3, -0.4, 1), "t2": (3.5, 0.3, -0.8), "flair": (-3, 0.6, -0.5)}


@pytest.fixture(scope="session")
def healthy_head():
    """Return a function that images the atlas's own brain on a grid: the sequences, and the brain mask."""
    with np.load(ATLAS_FILE) as stored:
        tissues = stored["tissues"].astype(np.float32) / 255
        atlas_grid = Grid(tissues.shape[1:], stored["index_to_lps"])

    def image(grid):
        maps = np.array([Image(tissue, atlas_grid).resampled(grid).voxels for tissue in tissues])
        brain = ndimage.binary_fill_holes(maps.sum(axis=0) > 0.5)
        random = np.random.default_rng(0)
        sequences = {
            name: (np.tensordot(levels, maps, 1) + random.normal(0, 0.3, grid.shape)).astype(np.float32)
            * brain
            for name, levels in CONTRASTS.items()
        }
        return sequences, brain

    return image


@pytest.fixture(scope="session")
def head_grid():
    """Return a function that makes a grid around the atlas's brain, optionally turned and scaled."""

    def grid(spacing_mm=(2, 2, 2), distortion=None):
        axial = Grid.axial(tuple(round(204 / step) for step in spacing_mm), spacing_mm)
        affine = axial.index_to_lps.copy()
        if distortion is not None:
            affine[:3, :3] = distortion @ affine[:3, :3]
        affine[:3, 3] = (0, 18, 8) - affine[:3, :3] @ axial.shape / 2
        return Grid(axial.shape, affine)

    return grid
