"""The numbers by which a structure is compared with the same structure in other cases.

None depends on the image's intensity scale, and each is scaled so that it varies about evenly.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.special import entr

from SegmentationUncertaintyLib.assess.lesions.pieces import TOUCHING
from SegmentationUncertaintyLib.assess.measures.contact import share_touching
from SegmentationUncertaintyLib.assess.measures.surfaces import area_mm2
from SegmentationUncertaintyLib.core.boxes import bounding_box, nested_box, placed, widened
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.samples import Samples

Traits = dict[str, float]
SHELL_STEPS = 2
MOST_SHAPE_VOXELS = 20_000
# Added to ratios before their logarithm, so that a flat image gives finite numbers.
LEAST_RATIO = 0.05


def traits_of(samples: Samples, scan: Image) -> Iterator[tuple[str, list[float], Traits]]:
    """Yield the name, the centre in LPS and the traits of each structure that is not empty."""
    grid = samples.grid
    parts = {name: part for name, part in samples.structures.items() if part.estimate.any()}
    drawn = np.zeros(grid.shape, bool)
    for part in parts.values():
        drawn[part.box] |= part.estimate
    volumes_ml = {name: np.count_nonzero(part.estimate) * grid.voxel_ml for name, part in parts.items()}
    centres_mm = {
        name: grid.cropped(part.box).to_lps_mm(np.argwhere(part.estimate).mean(axis=0))
        for name, part in parts.items()
    }
    for name, part in parts.items():
        box = widened(nested_box(part.box, bounding_box(part.estimate)), SHELL_STEPS * grid.spacing_mm, grid)
        mask = Image(placed(part.estimate, part.box, box), grid.cropped(box))
        traits = {"volume": np.log(volumes_ml[name]), **_shape(mask), **_appearance(mask, scan)}
        if len(parts) > 1:
            traits["contact"] = share_touching(mask.voxels, drawn[box] & ~mask.voxels, mask.grid)
            traits |= _place(name, centres_mm, volumes_ml)
        yield name, centres_mm[name].tolist(), {key: round(float(value), 4) for key, value in traits.items()}


def _shape(mask: Image) -> Traits:
    spacing_mm, indices = mask.grid.spacing_mm, np.argwhere(mask.voxels)
    sizes = np.bincount(ndimage.label(mask.voxels, TOUCHING)[0][mask.voxels])
    points_mm = indices[:: 1 + len(indices) // MOST_SHAPE_VOXELS] * spacing_mm
    # A voxel's own extent keeps a single slice from having no thickness.
    spread = np.cov(points_mm.T, ddof=0) + np.diag(spacing_mm**2 / 12)
    thickness, breadth, length = np.log(np.linalg.eigvalsh(spread)) / 2
    voxel_mm3 = spacing_mm.prod()
    steps_mm2 = [
        np.abs(np.diff(np.bincount(along), prepend=0, append=0)).max() * voxel_mm3 / step_mm
        for along, step_mm in zip(indices.T, spacing_mm, strict=True)
    ]
    cube_face_mm2 = (len(indices) * voxel_mm3) ** (2 / 3)
    return {
        "pieces": entr(sizes / sizes.sum()).sum(),
        "length": length - breadth,
        "thickness": thickness - breadth,
        "roughness": np.log(area_mm2(mask.voxels, mask.grid) / cube_face_mm2 + LEAST_RATIO),
        "flat side": np.log(max(steps_mm2) / cube_face_mm2),
    }


def _appearance(mask: Image, scan: Image) -> Traits:
    """Compare the inside with the shell around it, and the outline with the image's edges there."""
    voxels = scan.resampled(mask.grid, interpolator=sitk.sitkNearestNeighbor).voxels.astype(np.float32)
    reach = np.rint(SHELL_STEPS * mask.grid.spacing_mm.min() / mask.grid.spacing_mm).astype(int)
    grown = ndimage.maximum_filter(mask.voxels, 2 * reach + 1)
    inside, around, spread = voxels[mask.voxels], voxels[grown & ~mask.voxels], voxels[grown].std()
    if not (around.size and spread):
        return {}
    sides = np.where(reach, 3, 1)
    edges = ndimage.morphological_gradient(voxels, sides)
    outline = ndimage.maximum_filter(mask.voxels, sides) & ~ndimage.minimum_filter(mask.voxels, sides)
    return {
        "brightness": (inside.mean() - around.mean()) / spread,
        "unevenness": np.log(inside.std() / spread + LEAST_RATIO),
        "surroundings": np.log(around.std() / spread + LEAST_RATIO),
        "edge": np.log(edges[outline].mean() / (edges[grown].mean() or 1) + LEAST_RATIO),
    }


def _place(name: str, centres_mm: Mapping[str, np.ndarray], volumes_ml: Mapping[str, float]) -> Traits:
    others = [other for other in centres_mm if other != name]
    offset_mm = centres_mm[name] - np.median([centres_mm[other] for other in others], axis=0)
    size_mm = 10 * np.cbrt(sum(volumes_ml.values()))
    return {
        "share": np.log(volumes_ml[name]) - np.median(np.log([volumes_ml[other] for other in others])),
        "distance": np.linalg.norm(offset_mm) / size_mm,
        **dict(zip(("left", "back", "up"), offset_mm / size_mm, strict=True)),
    }
