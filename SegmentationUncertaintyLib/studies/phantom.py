"""A made-up brain with a glioma of known volume, built from the tissue atlas."""

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.phantom import Phantom
from SegmentationUncertaintyLib.studies.brain.generative.atlas import ATLAS_FILE

SPACING_MM = (2.0, 1.0, 1.0)
TUMOR_FROM_CENTRE_MM = (18.0, -8.0, 30.0)
RADII_MM = {"oedema": 25.0, "core": 16.0, "necrosis": 10.0}
NOISE_SD = 1.6
# Readers outline all the oedema that they can see, and not only its brighter half.
VISIBLE_SHARE = 0.25
# Fluid, grey matter, white matter, oedema, enhancing rim, necrosis.
BRIGHTNESS = {
    "t1": (28, 72, 100, 72, 70, 48),
    "t1c": (28, 78, 100, 78, 145, 40),
    "t2": (205, 125, 100, 205, 165, 215),
    "flair": (25, 104, 100, 165, 150, 135),
}


def make_phantom(seed: int = 0) -> Phantom:
    """Return four aligned, stripped scans. The oedema fades out at its back, to give some doubt."""
    rng = np.random.default_rng(seed)
    with np.load(ATLAS_FILE) as stored:
        atlas = Grid(stored["tissues"].shape[1:], stored["index_to_lps"])
        grid = atlas.resized(tuple(np.rint(atlas.extent_mm / SPACING_MM).astype(int).tolist()))
        tissues = np.array(
            [Image(tissue / np.float32(255), atlas).resampled(grid).voxels for tissue in stored["tissues"]]
        )

    def field(scale_mm: float) -> np.ndarray:
        coarse = grid.resized(tuple(np.ceil(2 * grid.extent_mm / scale_mm).astype(int).tolist()))
        smooth = ndimage.gaussian_filter(rng.standard_normal(coarse.shape, np.float32), 1)
        return Image(smooth / smooth.std(), coarse).resampled(grid).voxels

    brain = ndimage.binary_fill_holes(tissues.sum(axis=0) > 0.5)
    # An atlas is an average. One brain has sharper borders between its tissues, and wider sulci.
    tissues[0] *= 2.2
    tissues = (tissues + np.float32(1e-3)) ** 2
    tissues /= tissues.sum(axis=0)

    centre_mm = np.multiply(ndimage.center_of_mass(brain), grid.spacing_mm) + TUMOR_FROM_CENTRE_MM
    k, j, i = (
        (indices * step - centre).astype(np.float32)
        for indices, step, centre in zip(
            np.indices(grid.shape, sparse=True), grid.spacing_mm, centre_mm, strict=True
        )
    )
    distance_mm = np.sqrt(k**2 + (j / 1.25) ** 2 + i**2)
    lobes = field(10)
    depths_mm = {
        "oedema": RADII_MM["oedema"] - distance_mm + 2.2 * field(9) + 6 * (tissues[2] - 0.6),
        "core": RADII_MM["core"] - distance_mm + 1.4 * lobes,
        "necrosis": RADII_MM["necrosis"] - distance_mm + 1.4 * lobes + 1.2 * field(5),
    }
    depths_mm["oedema"] = np.maximum(depths_mm["oedema"], depths_mm["core"] + 1)
    depths_mm["necrosis"] = np.minimum(depths_mm["necrosis"], depths_mm["core"] - 2)
    fades_mm = (np.clip(0.5 + j / 10, 0.5, 3), 0.3, 0.3)
    shares = [
        (1 + np.tanh(depth / fade)) / 2 for depth, fade in zip(depths_mm.values(), fades_mm, strict=True)
    ]

    scans = {}
    for name, brightness in BRIGHTNESS.items():
        voxels = np.tensordot(np.array(brightness[:3], np.float32), tissues, 1)
        texture = 1 + 0.06 * field(4)
        for share, level in zip(shares, brightness[3:], strict=True):
            voxels += share * (level * texture - voxels)
        voxels = voxels * (1 + 0.015 * field(60)) + NOISE_SD * rng.standard_normal(grid.shape, np.float32)
        scans[name] = Image((np.maximum(4 * voxels, 1) * brain).astype(np.int16), grid, f"phantom {name}")
    whole = (shares[0] > VISIBLE_SHARE) & brain
    core, necrosis = ((depths_mm[name] > 0) & brain for name in ("core", "necrosis"))
    return Phantom(scans, {"whole_tumor": whole, "tumor_core": core, "enhancing_tumor": core & ~necrosis})
