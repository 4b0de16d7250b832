"""One brain scan, freed of how it was stored: axis order, padding, background value and intensity scale."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.core.filters import blurred, shrunk, upright
from SegmentationUncertaintyLib.core.flags import Flag
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.intensity import FEW_VOXELS_SHARE, repaired
from SegmentationUncertaintyLib.studies.brain.prepare.working_grid import grown

LABELS = {"t1c": "contrast T1", "flair": "FLAIR", "t2": "T2", "t1": "T1"}
"""The sequences in their order of preference as the reference, and what a message calls them."""

COARSE_SPACING_MM = 2.0
FIELD_OF_VIEW_MM = (60, 800)
EMPTY_MARGIN_MM = 20.0
LEVEL_BLUR_MM = 8.0
BINNED_SPACING_MM = 1.1
FEWEST_SLICES = 4
LARGEST_BRAIN_ML = 2400
BACKGROUND_SHARE_OF_FACES = 0.15
LARGEST_BRAIN_SHARE_OF_BOX = 0.92
PEELED_LAYERS = 12
SKULL_DIP = 0.5
# Content of which a third is this much darker than tissue has air in it, as a slab of a head does.
AIR_LEVEL = 0.2


@dataclass(frozen=True, eq=False)
class Scan:
    """An upright scan, cropped to its content.

    Attributes
    ----------
    image
        float32; about 0 at the darkest and 1 at the brightest, and 0 where not `covered`.
    covered
        Where the scan has data: the brain if it is `stripped`.
    coarse
        `image` averaged to about 2 mm, for finding its position.
    """

    image: Image
    covered: Image
    coarse: Image
    stripped: bool
    flags: list[Flag]

    @cached_property
    def flattened(self) -> Image:
        """`coarse` over the local level of tissue, so that anatomy is compared and not shading."""
        image = self.coarse
        tissue = (image.voxels >= image.voxels.mean() / 2).astype(np.float32)
        total, weight = (
            blurred(shrunk(replace(image, voxels=voxels), LEVEL_BLUR_MM / 2), LEVEL_BLUR_MM)
            for voxels in (image.voxels * tissue, tissue)
        )
        usual = max(float(total.voxels.sum() / weight.voxels.sum()), 0.01)
        level = replace(total, voxels=(total.voxels + 0.01 * usual) / (weight.voxels + 0.01))
        ratio = image.voxels / level.resampled(image.grid, outside=usual).voxels
        return replace(image, voxels=np.clip(ratio, 0, 2))


def examined(image: Image, label: str) -> Scan:
    """Find the content of a scan, and whether it has a skull. Refuse what cannot be a head."""
    _check_field_of_view(image)
    image = upright(image)
    flags: list[Flag] = []
    # Many invalid voxels are a background, and only those within the content are repaired.
    if not FEW_VOXELS_SHARE < 1 - np.count_nonzero(np.isfinite(image.voxels)) / image.voxels.size < 1:
        image, flags = repaired(image, label)
    content = _content(image.voxels)
    box = bounding_box(content)
    image, content = _binned(image.cropped(box), content[box])
    covered = replace(image, voxels=filled(content))
    image, flags_within = repaired(image, label, within=covered.voxels)

    sample = image.voxels[covered.voxels][::5]
    darkest, brightest = np.percentile(sample, [0.5, 99.5]) if sample.size else (0, 0)
    if darkest == brightest:
        raise InputError(
            private(image.name),
            f" is blank, or a mask: it has next to no contrast. Give the {label} scan itself.",
        )
    voxels = np.zeros(image.grid.shape, np.float32)
    np.subtract(image.voxels, darkest, out=voxels, where=covered.voxels, casting="unsafe")
    voxels /= brightest - darkest
    image = replace(image, voxels=voxels)
    coarse = shrunk(image, COARSE_SPACING_MM)
    small = np.count_nonzero(covered.voxels) * image.grid.voxel_ml < LARGEST_BRAIN_ML
    dark, tissue = np.percentile(sample[::4], [30, 75]) - darkest
    compact = small and dark > AIR_LEVEL * tissue
    stripped = (
        compact and covered.voxels.mean() < LARGEST_BRAIN_SHARE_OF_BOX and not _shows_skull(image, covered)
    )
    if stripped:
        # The crop is tight, but what lies beyond it is known to be empty.
        margins = np.ceil(EMPTY_MARGIN_MM / coarse.grid.spacing_mm).astype(int)
        coarse = replace(
            coarse, voxels=np.pad(coarse.voxels, margins[:, None]), grid=grown(coarse.grid, margins)
        )
    return Scan(image, covered, coarse, bool(stripped), flags + flags_within)


def filled(mask: np.ndarray) -> np.ndarray:
    """Fill enclosed holes; several times faster than `ndimage.binary_fill_holes`."""
    if mask.all():
        return mask
    labels = ndimage.label(np.pad(~mask, 1, constant_values=True))[0]
    return labels[1:-1, 1:-1, 1:-1] != labels[0, 0, 0]


def _binned(image: Image, content: np.ndarray) -> tuple[Image, np.ndarray]:
    """Merge voxels much finer than the working grid's at once, which saves most of their time and memory."""
    factors = np.clip(BINNED_SPACING_MM // image.grid.spacing_mm, 1, image.grid.shape).astype(int)
    if factors.max() < 2:
        return image, content
    shape = image.grid.shape // factors
    stops = (shape * factors).tolist()
    total = np.zeros(shape, np.result_type(image.voxels, np.float32))
    count = np.zeros(shape, np.uint16)
    for starts in np.ndindex(*factors):
        part = tuple(map(slice, starts, stops, factors))
        np.add(total, image.voxels[part], out=total, where=content[part])
        count += content[part]
    inside = count > factors.prod() / 2
    voxels = np.divide(total, count, out=image.voxels[part].astype(total.dtype), where=inside)
    grid = image.grid.cropped(tuple(slice(0, stop) for stop in stops)).resized(voxels.shape)
    return replace(image, voxels=voxels, grid=grid), inside


def _check_field_of_view(image: Image) -> None:
    extent_mm = image.grid.extent_mm
    if min(image.grid.shape) < FEWEST_SLICES:
        raise InputError(private(image.name), " has too few slices to show a brain. Give the whole series.")
    if not FIELD_OF_VIEW_MM[0] <= extent_mm.max() <= FIELD_OF_VIEW_MM[1]:
        size = " × ".join(f"{side:.3g}" for side in extent_mm[::-1])
        raise InputError(
            private(image.name),
            f" spans {size} mm, which cannot be a scan of a head. Check that it is the right file, and "
            "that its voxel size is right and in mm.",
        )


def _content(voxels: np.ndarray) -> np.ndarray:
    """Mark what is neither invalid nor the constant that pads the scan or replaces its skull."""
    faces = np.concatenate([np.moveaxis(voxels, axis, 0)[[0, -1], ::2, ::2].ravel() for axis in range(3)])
    values, counts = np.unique(faces, return_counts=True)
    content = np.isfinite(voxels)
    if counts.max() >= BACKGROUND_SHARE_OF_FACES * faces.size:
        content &= voxels != values[counts.argmax()]
    return content


def _shows_skull(image: Image, covered: Image) -> bool:
    """Tell a small head, or a slab of one, from a brain: only bone makes a dark layer under a bright one."""
    steps = np.maximum(np.rint(COARSE_SPACING_MM / image.grid.spacing_mm), 1).astype(int)
    thinned = tuple(slice(None, None, step) for step in steps)
    # Axial slices are peeled one by one, so that thick slices and cut faces do not matter.
    in_plane = np.pad(np.ones((1, 3, 3), bool), ((1, 1), (0, 0), (0, 0)))
    inside = np.pad(covered.voxels[thinned], ((0, 0), (1, 1), (1, 1)))
    depth = ndimage.distance_transform_cdt(inside, in_plane)[:, 1:-1, 1:-1]
    if depth.max() <= PEELED_LAYERS:
        return False
    voxels, depth = image.voxels[thinned][depth > 0], np.minimum(depth[depth > 0], PEELED_LAYERS + 1)
    profile = np.array([np.percentile(voxels[depth == layer], 25) for layer in range(1, PEELED_LAYERS + 2)])
    dips = np.minimum(np.maximum.accumulate(profile), profile[-1]) - profile
    return bool(dips.max() > SKULL_DIP * profile[-1])
