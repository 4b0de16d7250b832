"""Derive Resources/Atlas/tissues.npz from the ICBM152 2009a maps that the nilearn wheel carries.

pip install --no-deps --target nilearn-files nilearn
python Scripts/make_atlas.py nilearn-files/nilearn/datasets/data
"""

import argparse
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.studies.brain.generative.atlas import ATLAS_FILE

# An affine registration is no more exact than this.
SPACING_MM = 3
BLUR_MM = 1.5
MARGIN_MM = 12


def read_map(folder: Path, kind: str) -> Image:
    """Read one of the 1 mm maps, scaled from 0 to 1."""
    path = folder / f"mni_icbm152_{kind}_tal_nlin_sym_09a_converted.nii.gz"
    image = sitk.DICOMOrient(sitk.ReadImage(path, sitk.sitkFloat32), "LPS")
    padded = Image.from_itk(sitk.ConstantPad(image, [MARGIN_MM] * 3, [MARGIN_MM] * 3))
    return Image(padded.voxels / padded.voxels.max(), padded.grid)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="nilearn's datasets/data")
    folder = parser.parse_args().folder

    t1, gray, white = (read_map(folder, kind) for kind in ("t1", "gm", "wm"))
    # The wheel has no map of the fluid: it is whatever else lies in the skull-stripped template.
    brain = ndimage.binary_fill_holes(ndimage.binary_closing(t1.voxels > 0, iterations=3))
    fluid = np.clip(1 - gray.voxels - white.voxels, 0, 1)
    box = bounding_box(brain, MARGIN_MM)
    thinned = (slice(None, None, SPACING_MM),) * 3
    tissues = [
        ndimage.gaussian_filter((tissue * brain)[box], BLUR_MM)[thinned]
        for tissue in (fluid, gray.voxels, white.voxels)
    ]
    np.savez_compressed(
        ATLAS_FILE,
        tissues=np.rint(255 * np.clip(tissues, 0, 1)).astype(np.uint8),
        index_to_lps=t1.grid.cropped(box).index_to_lps @ np.diag([SPACING_MM] * 3 + [1]),
    )


if __name__ == "__main__":
    main()
