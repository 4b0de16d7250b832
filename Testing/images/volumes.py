"""Small volumes with known geometry, written by libraries other than ours."""

import nibabel as nib
import numpy as np
from scipy.spatial.transform import Rotation

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image

SHAPE = (5, 6, 8)
SPACING_MM = (3.0, 1.3, 0.7)
VOXEL_ML = 3.0 * 1.3 * 0.7 / 1000


def oblique_grid(shape=SHAPE, spacing_mm=SPACING_MM, degrees=(20, -35, 50), origin_mm=(-31, 12, 70)):
    affine = Grid.axial(shape, spacing_mm).index_to_lps
    affine[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() @ affine[:3, :3]
    affine[:3, 3] = origin_mm
    return Grid(shape, affine)


def numbered(grid=None, dtype=np.int16):
    """Return an image in which no two voxels are alike."""
    grid = grid or oblique_grid()
    return Image(np.arange(np.prod(grid.shape)).reshape(grid.shape).astype(dtype), grid)


def stored_as(image, order=(0, 1, 2), flipped=()):
    """Return the same anatomy with some axes reversed, and then all of them permuted."""
    affine = image.grid.index_to_lps.copy()
    for axis in flipped:
        affine[:, 3] += affine[:, axis] * (image.grid.shape[axis] - 1)
        affine[:, axis] *= -1
    voxels = np.flip(image.voxels, flipped).transpose(order)
    return Image(voxels, Grid(voxels.shape, affine[:, [*order, 3]]))


def sheared(grid, degrees):
    """Slide each slice along its columns, as a tilted gantry does. The volume of a voxel stays the same."""
    affine = grid.index_to_lps.copy()
    affine[:, 0] += affine[:, 1] / grid.spacing_mm[1] * grid.spacing_mm[0] * np.tan(np.radians(degrees))
    return Grid(grid.shape, affine)


def nifti_affine(grid):
    return np.diag([-1, -1, 1, 1]) @ grid.index_to_lps[:, [2, 1, 0, 3]]


def write_nifti(path, voxels, *, sform=None, qform=None, kind=nib.Nifti1Header, byte_order="<", **fields):
    """Write exactly the given header, which nibabel's own saving would repair."""
    header = kind(endianness=byte_order)
    header.set_data_shape(voxels.shape[::-1])
    header.set_data_dtype(voxels.dtype)
    if qform is not None:
        header.set_qform(nifti_affine(qform), 1)
    if sform is not None:
        header.set_sform(nifti_affine(sform), 1)
    header["vox_offset"] = header.single_vox_offset
    for key, value in fields.items():
        header[key] = value
    with nib.openers.Opener(path, "wb") as stream:
        stream.write(header.binaryblock + bytes(4) + voxels.astype(header.get_data_dtype()).tobytes())
    return path


def pixdim(spacing_mm=SPACING_MM, frame=1):
    return [1, *spacing_mm[::-1], frame, 1, 1, 1]


def assert_same(found, expected):
    assert found.grid.matches(expected.grid), (found.grid, expected.grid)
    np.testing.assert_array_equal(found.voxels, expected.voxels)
