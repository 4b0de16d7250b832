"""A structure slice by slice, as it was segmented and as a reader has drawn it."""

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.assess.measures.agreement import overlaps_by_slice, pairs_of
from SegmentationUncertaintyLib.core.checked import Profile
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.samples import Samples, StructureSamples

IN_PLANE = ndimage.generate_binary_structure(2, 1)


def profile_of(samples: Samples, name: str) -> Profile:
    part, grid = samples.structures[name], samples.grid
    pairs, table = pairs_of(samples.members, samples.count), np.zeros((grid.shape[0], 3))
    for row, plane, overlaps in zip(
        table[part.box[0]], part.estimate, overlaps_by_slice(part, 0), strict=False
    ):
        differing = overlaps.diagonal()[:, None] + overlaps.diagonal() - 2 * overlaps
        doubt = max(differing[0, 1:].mean(), differing[1:, 1:][pairs].sum() / max(pairs.sum(), 1))
        row[:] = overlaps[0, 0], doubt, np.count_nonzero(plane & ~ndimage.binary_erosion(plane, IN_PLANE))
    return Profile(*(table.T * grid.voxel_ml).round(5).tolist())


def slice_volumes_ml(part: StructureSamples, grid: Grid) -> np.ndarray:
    volumes_ml = np.zeros(grid.shape[0])
    volumes_ml[part.box[0]] = np.count_nonzero(part.estimate, axis=(1, 2)) * grid.voxel_ml
    return volumes_ml


def fine_changes(shown: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """Return the pieces of the difference that lie wholly within one voxel of the outline that was shown."""
    changed = shown != drawn
    pieces = ndimage.label(changed, np.ones((3, 3)))[0]
    return np.asarray(changed & ~np.isin(pieces, pieces[changed & ~near_outline(shown)]))


def near_outline(plane: np.ndarray) -> np.ndarray:
    square = np.ones((3, 3), bool)
    return np.asarray(ndimage.binary_dilation(plane, square) & ~ndimage.binary_erosion(plane, square))
