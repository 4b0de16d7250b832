"""Raw scans made from prepared ones, so that the right answer is known."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

from SegmentationUncertaintyLib.core.filters import upright
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.registration import mapped
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.studies.brain.prepare.pipeline import prepare_brain
from SegmentationUncertaintyLib.studies.brain.prepare.scan import LABELS

COLIN = Path("/usr/share/mricron/templates")
"""Where Debian's mricron-data puts the Colin27 head."""

# Relative to the brain's median: fluid, dura, bone, marrow, fat, muscle.
HEAD_CONTRASTS = {
    "t1c": (0.3, 1.3, 0.12, 1.1, 2.4, 0.9),
    "t1": (0.3, 0.6, 0.12, 1.1, 2.4, 0.75),
    "flair": (0.15, 0.7, 0.1, 0.8, 1.6, 0.6),
    "t2": (2.3, 0.5, 0.1, 0.8, 1.8, 0.45),
}


def study(folder, names=tuple(LABELS)):
    return {name: read_image(folder / f"{name}.nii.gz") for name in names}


def padded(image, margins_mm):
    """Add zeros: `margins_mm` broadcasts to (before, after) for each axis."""
    margins = np.ceil(np.broadcast_to(margins_mm, (3, 2)) / image.grid.spacing_mm[:, None]).astype(int)
    box = tuple(slice(-a, size + b) for (a, b), size in zip(margins.tolist(), image.grid.shape, strict=True))
    return replace(image, voxels=np.pad(image.voxels, margins), grid=image.grid.cropped(box))


def centre_mm(image):
    return image.grid.to_lps_mm((np.array(image.grid.shape) - 1) / 2)


def random_motion(image, random, shift_mm=10, degrees=10):
    """Return a rigid motion of exactly that size about the image's centre, in a random direction."""
    axis, direction = (vector / np.linalg.norm(vector) for vector in random.normal(size=(2, 3)))
    rotation = Rotation.from_rotvec(axis * degrees, degrees=True).as_matrix()
    return sitk.AffineTransform(rotation.ravel(), direction * shift_mm, centre_mm(image))


def moved(image, motion):
    """Show on the same grid the patient after `motion`, which maps old positions to new ones."""
    image = replace(image, voxels=image.voxels.astype(np.float32))
    return image.resampled(image.grid, transform=motion.GetInverse())


def turned(image, order, flipped=()):
    """Store the voxels along other axes, under a header that does not say so."""
    image = upright(image)
    voxels = np.flip(image.voxels.transpose(order), flipped)
    return replace(image, voxels=voxels, grid=Grid.axial(voxels.shape, image.grid.spacing_mm[list(order)]))


def thickened(image, thickness_mm=5, axis=0):
    """Average into thick slices along one array axis."""
    count = image.grid.shape[axis]
    slices = round(image.grid.extent_mm[axis] / thickness_mm)
    edges = np.linspace(0, count, slices + 1)[:, None]
    weights = np.diff(np.clip(edges - np.arange(count), 0, 1), axis=0) * slices / count
    voxels = np.moveaxis(np.tensordot(weights.astype(np.float32), image.voxels, (1, axis)), 0, axis)
    return replace(image, voxels=voxels.astype(np.float32), grid=image.grid.resized(voxels.shape))


def noisy(image, random, share=0.05):
    """Add Rician noise, as a share of the median tissue intensity."""
    sigma = share * np.median(image.voxels[image.voxels > image.voxels.mean()])
    real, imaginary = np.float32(sigma) * random.standard_normal((2, *image.grid.shape), np.float32)
    return replace(image, voxels=np.hypot(image.voxels + real, imaginary))


def smooth_field(grid, random, knots=4):
    """Return a random field of unit spread that varies over a `knots`-th of the grid."""
    coarse = Image(random.normal(size=(knots,) * 3).astype(np.float32), grid.resized((knots,) * 3))
    field = coarse.resampled(grid.resized((24,) * 3), interpolator=sitk.sitkBSpline).resampled(grid).voxels
    return (field - field.mean()) / field.std()


def shaded(image, random, spread=0.15):
    """Multiply by a bias field whose logarithm has that standard deviation over the field of view."""
    return replace(image, voxels=image.voxels * np.exp(spread * smooth_field(image.grid, random, knots=3)))


def raw(images, random, *, shading=0.15):
    """Give each scan a bias field of its own, and noise."""
    return {name: noisy(shaded(image, random, shading), random) for name, image in images.items()}


def with_head(images, random):
    """Wrap stripped scans on one grid in fluid, dura, skull and scalp, and add orbits, face and neck.

    Returns the upright heads and the true brain mask.
    """
    images = {name: padded(upright(image), [[70, 26], [26, 26], [26, 26]]) for name, image in images.items()}
    grid = next(iter(images.values())).grid
    brain = ndimage.binary_fill_holes(np.logical_or.reduce([image.voxels > 0 for image in images.values()]))
    cavity = ndimage.gaussian_filter(brain.astype(np.float32), 3 / grid.spacing_mm) > 0.45
    small = grid.resized(tuple(np.rint(grid.extent_mm / 2).astype(int).tolist()))
    outside = ~Image(cavity, grid).resampled(small, interpolator=sitk.sitkNearestNeighbor).voxels
    distance_mm = ndimage.gaussian_filter(ndimage.distance_transform_edt(outside, small.spacing_mm), 0.7) - 1
    distance_mm = Image(distance_mm.astype(np.float32), small).resampled(grid).voxels

    def varying(mean_mm, spread_mm):
        return np.maximum(mean_mm + spread_mm * smooth_field(grid, random, knots=6), 0)

    indices = np.argwhere(brain)
    lowest, highest = indices.min(axis=0), indices.max(axis=0)
    up, back, left = (
        (axis - (low + high) / 2) * spacing
        for axis, low, high, spacing in zip(
            np.ogrid[tuple(map(slice, grid.shape))], lowest, highest, grid.spacing_mm, strict=True
        )
    )
    neck = (up < -20) & (np.hypot(back - 15, left) < 58)
    face = ((up + 55) / 55) ** 2 + ((back + 40) / 55) ** 2 + (left / 62) ** 2 < 1
    orbits = np.sqrt((up + 28) ** 2 + (back + 62) ** 2 + (np.abs(left) - 30) ** 2) < 22
    base = np.broadcast_to(np.clip((-up - 10) / 20, 0, 1), grid.shape)

    # From fluid outward to fat. The skull base is thin and has no marrow.
    thicknesses_mm = [varying(1, 1), 0.8, varying(1.8, 0.4), varying(3, 1.2) * (1 - base), 1.8 * (1 - base)]
    thicknesses_mm += [varying(1.5, 1.5) + 6 * base, varying(4, 1)]
    heads = {}
    for name, image in images.items():
        fluid, dura, bone, marrow, fat, muscle = HEAD_CONTRASTS[name]
        head = np.where(orbits, fat, np.where(neck | face, muscle, 0)).astype(np.float32)
        edge_mm = sum(thicknesses_mm)
        layers = [fluid, dura, bone, marrow, bone, np.where(orbits, fat, muscle), fat]
        for thickness_mm, level in zip(thicknesses_mm[::-1], layers[::-1], strict=True):
            head += np.clip(edge_mm - distance_mm + 0.5, 0, 1) * (level - head)
            edge_mm = edge_mm - thickness_mm
        voxels = np.where(brain, image.voxels, head * np.median(image.voxels[brain])).astype(np.float32)
        heads[name] = replace(image, voxels=voxels)
    return heads, Image(brain, grid)


def ball(grid, centre_lps_mm, radius_mm):
    offsets = np.ogrid[tuple(map(slice, grid.shape))]
    centre = grid.to_index(centre_lps_mm)
    squares = (((o - c) * s) ** 2 for o, c, s in zip(offsets, centre, grid.spacing_mm, strict=True))
    return sum(squares) <= radius_mm**2


def as_acquired(images, random, *, thickness_mm=5):
    """Move FLAIR and T2 by 10 mm and 10°, and thicken them. Returns the scans and the motions."""
    images = {name: padded(image, 16) for name, image in images.items()}
    motions = {name: random_motion(images[name], random) for name in ("flair", "t2") if name in images}
    for name, motion in motions.items():
        images[name] = moved(images[name], motion)
        if thickness_mm:
            images[name] = thickened(images[name], thickness_mm)
    return images, motions


def with_surface_lesion(head, brain, direction_lps, radius_mm=12):
    """Paint a brightly enhancing ball, cut by the surface of the brain. Returns the head and the lesion."""
    points_mm = head.grid.to_lps_mm(np.argwhere(brain))
    direction = np.asarray(direction_lps) / np.linalg.norm(direction_lps)
    surface_mm = points_mm[np.argmax(points_mm @ direction)]
    lesion = ball(head.grid, surface_mm - 0.6 * radius_mm * direction, radius_mm) & brain
    voxels = np.where(lesion, 2 * np.median(head.voxels[brain]), head.voxels).astype(np.float32)
    return replace(head, voxels=voxels), lesion


def registration_errors_mm(images, motions):
    """Return, for each moved scan, the mean distance over the brain between its motion and the one found."""
    brain = prepare_brain(images)
    points_mm = brain.grid.to_lps_mm(np.argwhere(brain.brain)[::100])
    return [
        np.linalg.norm(mapped(brain.transforms[name], points_mm) - mapped(motion, points_mm), axis=1).mean()
        for name, motion in motions.items()
    ]


def on_grid(mask, grid, target):
    return Image(mask.astype(np.float32), grid).resampled(target).voxels > 0.5


def dice(first, second):
    return 2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second))
