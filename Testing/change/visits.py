"""A made-up head on several days."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from Testing.change.small_results import small_result

GRID = Grid.axial((36, 48, 42), (3, 3, 3))
MIDDLE_MM = GRID.to_lps_mm(np.array(GRID.shape) / 2)
TUMOR = ((22, 15, 5), 18)
SATELLITE = ((-25, -28, -8), 8)


def head(balls, *, patient=0, day=0, bright=None):
    """Return a textured head and the mask of `balls`. Each day has its own pose, coordinates and noise."""
    turn = Rotation.from_euler("xz", (4 * day, -6 * day), degrees=True).as_matrix()
    points_mm = (GRID.to_lps_mm(np.indices(GRID.shape).transpose(1, 2, 3, 0)) - MIDDLE_MM) @ turn + 2 * day

    def inside(balls):
        each = [np.linalg.norm(points_mm - centre, axis=-1) < radius for centre, radius in balls]
        return np.any([np.zeros(GRID.shape, bool), *each], axis=0)

    folds = ndimage.gaussian_filter(np.random.default_rng(patient).normal(size=GRID.shape), 0.9)
    indices = GRID.to_index(points_mm + MIDDLE_MM).transpose(3, 0, 1, 2)
    voxels = 110 + 20 * ndimage.map_coordinates(folds / folds.std(), indices, order=1)
    voxels += np.random.default_rng(100 + day).normal(0, 4, GRID.shape)
    voxels[inside(balls if bright is None else bright)] = 220
    brain = np.linalg.norm(points_mm / (52, 64, 44), axis=-1) < 1
    affine = GRID.index_to_lps.copy()
    affine[:3, 3] += 70 * day
    return Image(np.clip(voxels, 1, 255) * brain, Grid(GRID.shape, affine)), inside(balls)


def with_doubtful(lesion, folder, held=7):
    """Write a later visit in which some of 10 samples have a further lesion, as a mass that all enhances."""
    (image, both), (_, tumor) = head([TUMOR, lesion], day=1), head([TUMOR], day=1)
    names = ("whole_tumor", "enhancing_tumor")
    return small_result(
        folder,
        "brain",
        {None: dict.fromkeys(names, [both] * held + [tumor] * (10 - held))},
        {None: image},
        calibrated_share=0.2,
    )
