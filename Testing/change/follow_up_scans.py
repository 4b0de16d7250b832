"""Later scans made from earlier ones. Tuning and testing each have a simulation of their own."""

from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from SegmentationUncertaintyLib.core.image import Image
from Testing.prepare.simulation import padded, smooth_field

MARGIN_MM = 14
PUSHED_MM = 30
PASTED_CLEAR_MM = 13


class Tuning:
    """A small move, a smooth random bias, a gamma curve, Rician noise; growth alike in all directions."""

    shift_mm, degrees = 5, 5

    def stretch(self, random, growth):
        return np.eye(3) * growth ** (1 / 3)

    def falloff(self, distance_mm):
        return np.clip(1 - distance_mm / PUSHED_MM, 0, 1)

    def acquired(self, voxels, grid, random):
        voxels = voxels ** random.uniform(0.85, 1.15) * np.exp(0.06 * smooth_field(grid, random, knots=3))
        real, imaginary = 0.03 * random.standard_normal((2, *grid.shape), np.float32)
        return np.hypot(voxels + real, imaginary)


class Testing:
    """A larger move, a quadratic bias, a kinked contrast curve, blur, correlated noise; uneven growth."""

    shift_mm, degrees = 8, 8

    def stretch(self, random, growth):
        axes = Rotation.from_quat(random.normal(size=4)).as_matrix()
        return axes @ np.diag(growth ** random.dirichlet([6] * 3)) @ axes.T

    def falloff(self, distance_mm):
        return np.exp(-((2 * distance_mm / PUSHED_MM) ** 2))

    def acquired(self, voxels, grid, random):
        dark, bright = random.uniform(0.8, 1.2, 2).tolist()
        voxels = np.maximum(1 + (voxels - 1) * np.where(voxels < 1, dark, bright), 0).astype(np.float32)
        for axis in np.ix_(*(np.linspace(-1, 1, size, dtype=np.float32) for size in grid.shape)):
            slope, bend = random.uniform(-0.1, 0.1, 2).tolist()
            voxels *= 1 + slope * axis + bend * axis**2
        voxels += 0.06 * random.standard_normal(grid.shape, np.float32)
        return ndimage.gaussian_filter(voxels, (0, 0.5, 0.5))


def later_scans(images, labels, simulation, random, *, growth=1):
    """Scan again a patient whose tumour has grown by that factor. Returns the scans and their labels."""
    labels = padded(labels, MARGIN_MM)
    grid = labels.grid
    indices = _earlier_indices(labels, simulation, random, growth)
    brain = np.any([image.voxels > 0 for image in images.values()], axis=0)
    brain = ndimage.map_coordinates(
        padded(replace(images["t1c"], voxels=brain), MARGIN_MM).voxels, indices, order=0
    )
    later = {}
    for name, image in images.items():
        relative = padded(image, MARGIN_MM).voxels / np.float32(np.median(image.voxels[image.voxels > 0]))
        voxels = np.zeros(grid.shape, np.float32)
        voxels[brain] = ndimage.map_coordinates(relative, indices[:, brain], order=1)
        voxels = np.maximum(simulation.acquired(voxels, grid, random), 0.01) * brain
        later[name] = Image(voxels.astype(np.float32), grid, name)
    return later, Image(ndimage.map_coordinates(labels.voxels, indices, order=0), grid)


def _earlier_indices(labels, simulation, random, growth):
    """Return where each voxel of the later scan lay in the earlier one, of shape (3, k, j, i)."""
    grid = labels.grid
    spacing_mm = grid.spacing_mm.astype(np.float32)[:, None]
    axis, direction = (vector / np.linalg.norm(vector) for vector in random.normal(size=(2, 3)))
    turn = Rotation.from_rotvec(axis * simulation.degrees, degrees=True).as_matrix().astype(np.float32)
    middle_mm = grid.extent_mm.astype(np.float32)[:, None] / 2
    points_mm = np.indices(grid.shape, np.float32).reshape(3, -1) * spacing_mm
    points_mm = turn @ (points_mm - middle_mm) + middle_mm
    points_mm += (simulation.shift_mm * direction)[:, None]
    if growth != 1:
        stretch = simulation.stretch(random, growth)
        tumor_mm = np.argwhere(labels.voxels).T * spacing_mm
        centre_mm = tumor_mm.mean(axis=1, keepdims=True)
        # The whole of the grown tumour is stretched, and the tissue around it gives way.
        cell_mm = 4
        outside = np.ones(np.ceil(grid.extent_mm / cell_mm).astype(int), bool)
        cells = np.rint((centre_mm + stretch @ (tumor_mm - centre_mm)) / cell_mm).astype(int)
        outside[tuple(np.clip(cells.T, 0, np.subtract(outside.shape, 1)).T)] = False
        share = simulation.falloff(np.maximum(ndimage.distance_transform_edt(outside, cell_mm) - cell_mm, 0))
        share = ndimage.map_coordinates(share, points_mm / cell_mm, order=1, mode="nearest")
        points_mm += share * ((np.linalg.inv(stretch) - np.eye(3)) @ (points_mm - centre_mm))
    return (points_mm / spacing_mm).reshape(3, *grid.shape)


def with_new_lesions(images, labels, random, volume_ml=0.4):
    """Paste a shrunken copy of the tumour and a plain nodule, each with this much enhancing tissue.

    Returns the scans, and labels in which the centres of the two are 5 and 6.
    """
    grid, drawn = labels.grid, labels.voxels.copy()
    scans = {name: image.voxels.astype(np.float32) for name, image in images.items()}
    pieces = ndimage.label(np.isin(drawn, (1, 3)))[0]
    core = pieces == np.bincount(pieces[drawn == 3]).argmax()
    enhancing = core & (drawn == 3)
    scale = np.cbrt(enhancing.sum() * grid.voxel_ml / volume_ml)
    blur = np.maximum(0.4 * scale - 0.4, 0)
    depth_mm = ndimage.distance_transform_edt((scans["t1c"] > 0) & (drawn == 0), grid.spacing_mm)
    is_tissue = scans["t1c"] > np.percentile(scans["t1c"][scans["t1c"] > 0], 30)
    places = np.argwhere((depth_mm > PASTED_CLEAR_MM) & is_tissue)
    for value in (5, 6):
        centre = places[random.integers(len(places))]
        places = places[np.linalg.norm((places - centre) * grid.spacing_mm, axis=1) > 3 * PASTED_CLEAR_MM]
        reach = (PASTED_CLEAR_MM // grid.spacing_mm).astype(int)
        box = tuple(map(slice, (centre - reach).clip(0), np.minimum(centre + reach + 1, grid.shape)))
        offsets = np.moveaxis(np.mgrid[box], 0, -1) - centre
        distance_mm = np.linalg.norm(offsets * grid.spacing_mm, axis=-1)
        if value == 5:
            source = np.moveaxis(offsets * scale + ndimage.center_of_mass(core), -1, 0)
            inside = ndimage.map_coordinates(np.float32(1) * core, source, order=1)
            share = np.clip(3 * ndimage.gaussian_filter(inside, 1 / grid.spacing_mm), 0, 1)
        else:
            share = np.clip(np.cbrt(750 * volume_ml / np.pi) + 0.5 - distance_mm, 0, 1)
        for name, voxels in scans.items():
            original = images[name].voxels.astype(np.float32)
            look = (
                ndimage.map_coordinates(ndimage.gaussian_filter(original, blur), source, order=1)
                if value == 5
                else np.median(original[enhancing])
            )
            voxels[box] += share * (look - voxels[box]) * (look > 0)
        drawn[box][distance_mm < 3] = value
    return {name: replace(images[name], voxels=scans[name]) for name in scans}, Image(drawn, grid)
