"""Large patches of a given outline that run through uniform tissue, as that of a leak or of a cut does."""

from collections.abc import Collection, Iterator

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from SegmentationUncertaintyLib.assess.lesions.pieces import TOUCHING
from SegmentationUncertaintyLib.core.flags import Flag
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.core.threads import in_threads
from SegmentationUncertaintyLib.studies.mask.profiles import Profiles, profiles_of

# An edge is unseen below this share of the noise, or of the structure's own clear edges.
UNSEEN_NOISE_SHARE, UNSEEN_EDGE_SHARE, CLEAR_EDGE_QUANTILE = 0.3, 0.2, 0.75
# Of one face of a cube with the structure's volume.
LARGE_PATCH_SHARE = 1 / 3


def blanked_patch_flags(samples: Samples, scan: Image, kept: Image) -> Iterator[Flag]:
    """Flag what shows only in the part of `scan` that is not `kept`. No correction can be checked there."""
    blanked = Image(scan.voxels != kept.voxels, scan.grid)
    names = [
        name
        for name, part in samples.structures.items()
        if blanked.cropped(scan.grid.box_covering(samples.grid.cropped(part.box))).voxels.any()
    ]
    flags = list(uniform_patch_flags(samples, scan, names))
    seen = {flag.structure for flag in uniform_patch_flags(samples, kept, [flag.structure for flag in flags])}
    return (flag for flag in flags if flag.structure not in seen)


def uniform_patch_flags(samples: Samples, scan: Image, names: Collection[str | None]) -> Iterator[Flag]:
    """Where two segments meet, no edge is expected."""
    masks = {
        name: Image(part.estimate, samples.grid.cropped(part.box))
        for name, part in samples.structures.items()
        if part.estimate.any()
    }
    drawn = np.zeros(scan.grid.shape, bool)
    for mask in masks.values():
        if drawn[box := scan.grid.box_covering(mask.grid)].size:
            drawn[box] |= mask.resampled(scan.grid.cropped(box), interpolator=sitk.sitkNearestNeighbor).voxels
    masks = {name: mask for name, mask in masks.items() if name in names}
    found = in_threads(lambda mask: profiles_of(mask, drawn, scan), masks.values())
    for (name, mask), profiles in zip(masks.items(), found, strict=True):
        if not profiles:
            continue
        patch = _largest_patch(profiles)
        area_mm2 = _area_mm2(profiles, patch)
        share = area_mm2 / (1000 * mask.grid.voxel_ml * np.count_nonzero(mask.voxels)) ** (2 / 3)
        if share >= LARGE_PATCH_SHARE:
            points_mm = profiles.grid.to_lps_mm(np.argwhere(profiles.where)[patch])
            middle_mm = points_mm[np.linalg.norm(points_mm - points_mm.mean(axis=0), axis=1).argmin()]
            yield Flag(
                "outline_in_uniform_tissue",
                f"{name}: {area_mm2 / 100:.{int(area_mm2 < 1000)}f} cm² of the outline run through uniform "
                "tissue. Check there that it neither leaks out nor stops short.",
                structure=name,
                position_lps_mm=tuple(middle_mm.tolist()),
                patch_share=round(float(share), 3),
            )


def _largest_patch(profiles: Profiles) -> np.ndarray:
    edges = np.ptp(profiles.brightness, axis=0)
    least = np.maximum(
        UNSEEN_NOISE_SHARE * profiles.noise, UNSEEN_EDGE_SHARE * np.quantile(edges, CLEAR_EDGE_QUANTILE)
    )
    unseen = np.zeros(profiles.grid.shape, bool)
    unseen[profiles.where] = (edges < least) & ~profiles.is_shared
    patches = ndimage.label(unseen, TOUCHING)[0][profiles.where]
    return (patches > 0) & (patches == np.bincount(patches, profiles.areas_mm2 * (patches > 0)).argmax())


def _area_mm2(profiles: Profiles, patch: np.ndarray) -> float:
    """Give back the rim that the averaging lets the edges around it eat, or a thin organ's cut would hide."""
    radius_mm = np.sqrt(profiles.areas_mm2[patch].sum() / np.pi)
    return float(np.pi * (radius_mm + profiles.grid.spacing_mm.min()) ** 2) * patch.any()
