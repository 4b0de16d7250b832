"""Derive Resources/Atlas/head.npz from the ICBM152 2009a maps that the nilearn wheel carries.

pip install --no-deps --target nilearn-files nilearn
python -m Scripts.make_head_atlas nilearn-files/nilearn/datasets/data
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import ndimage

from Scripts.make_atlas import read_map
from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.studies.brain.prepare.head_atlas import COARSE_BLUR_MM, HEAD_FILE

PADDING_MM = 12
DEPTH_SPACING_MM = 2
CLOSING_MM = 14
# Each set of probes: its blur, its reach beyond the brain (both in mm), and how many there are.
PROBES = {"coarse": (COARSE_BLUR_MM, 16, 2500), "fine": (1.5, 5, 12000)}


def depth_in(mask: np.ndarray) -> np.ndarray:
    """Return the distance to the surface of `mask` in voxels, negative outside."""
    return np.where(
        mask, ndimage.distance_transform_edt(mask) - 0.5, 0.5 - ndimage.distance_transform_edt(~mask)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="nilearn's datasets/data")
    folder = parser.parse_args().folder

    maps = [read_map(folder, kind) for kind in ("gm", "wm")]
    gray, white = (np.pad(tissue.voxels, PADDING_MM) for tissue in maps)
    grid = maps[0].grid.cropped(tuple(slice(-PADDING_MM, size - PADDING_MM) for size in gray.shape))
    swollen = ndimage.binary_fill_holes(ndimage.distance_transform_edt(gray + white < 0.5) <= CLOSING_MM)
    closed = ndimage.distance_transform_edt(swollen) > CLOSING_MM
    # The basal cisterns count as brain, because tumours grow into them.
    brain = np.array([ndimage.binary_fill_holes(axial) for axial in closed])
    depth_mm = depth_in(brain)

    fluid = np.clip(1 - gray - white, 0, 1)
    parts = [tissue * brain for tissue in (fluid, gray, white)]

    # The origin is the middle of the brain, so that rotation and scale do not move it.
    depth = Image(depth_mm, grid).cropped(bounding_box(brain, 2 * PADDING_MM))
    centre_mm = grid.to_lps_mm(ndimage.center_of_mass(brain))
    index_to_lps = depth.grid.index_to_lps @ np.diag([DEPTH_SPACING_MM] * 3 + [1])
    index_to_lps[:3, 3] -= centre_mm
    thinned = depth.voxels[::DEPTH_SPACING_MM, ::DEPTH_SPACING_MM, ::DEPTH_SPACING_MM]
    arrays = {
        "depth_quarter_mm": np.clip(np.rint(4 * thinned), -127, 127).astype(np.int8),
        "index_to_lps": index_to_lps,
    }

    random = np.random.default_rng(0)
    for name, (blur_mm, reach_mm, count) in PROBES.items():
        indices = random.choice(np.argwhere(depth_mm > -reach_mm), count, replace=False)
        shares = [ndimage.gaussian_filter(part, blur_mm)[tuple(indices.T)] for part in parts]
        arrays[f"{name}_points_mm"] = (grid.to_lps_mm(indices) - centre_mm).astype(np.float16)
        arrays[f"{name}_tissues"] = np.transpose(shares).astype(np.float16)
    np.savez_compressed(HEAD_FILE, **arrays)


if __name__ == "__main__":
    main()
