"""A made-up short-axis stack through a chest, with ventricles of known volume."""

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.phantom import Phantom

GRID = Grid.axial((10, 176, 192), (10.0, 1.4, 1.4))
BRIGHTNESS = {"lung": 12, "wall": 60, "fat": 210, "liver": 75, "muscle": 52, "blood": 190}
NOISE_SD = 5.0
# The cavity's radius and the muscle's thickness at the base, the right ventricle's width, the long axis.
SHAPES_MM = {"ed": (27.0, 8.0, 28.0, 84.0), "es": (16.5, 12.3, 15.0, 73.0)}


def make_heart(seed: int = 0) -> Phantom:
    """Return end diastole and end systole. The base moves towards the apex. There are no atria."""
    rng = np.random.default_rng(seed)

    def field(scale_mm: float) -> np.ndarray:
        smooth = ndimage.gaussian_filter(rng.standard_normal(GRID.shape), scale_mm / GRID.spacing_mm)
        return smooth / smooth.std()

    k, j, i = np.indices(GRID.shape)
    y_mm, x_mm = (j - 84) * GRID.spacing_mm[1], (i - 104) * GRID.spacing_mm[2]
    radius_mm, texture = np.hypot(y_mm, x_mm) + 0.5 * field(9), 1 + 0.05 * field(2) + 0.06 * field(25)
    body = np.hypot((y_mm - 8) / 112, (x_mm + 14 + 2 * k) / (128 - 2.5 * k)) + 0.008 * field(12)
    chest = np.select(
        [body > 1, body > 0.92, body > 0.8, y_mm > 72 + 0.004 * (x_mm + 20) ** 2 - 4 * k + 2 * field(12)],
        [0, BRIGHTNESS["fat"], BRIGHTNESS["wall"], BRIGHTNESS["liver"]],
        BRIGHTNESS["lung"] + 50 * (field(2) > 2),
    )
    between_lungs = (np.abs(x_mm + 20 + 0.5 * y_mm + 6 * field(10)) < 38) & (body < 0.8)
    scans = {}
    truth: dict[str, np.ndarray] = {}
    for phase, (cavity_mm, wall_mm, right_mm, length_mm) in SHAPES_MM.items():
        depth = 1 - (SHAPES_MM["ed"][3] - (k - 1) * GRID.spacing_mm[0]) / length_mm
        ventricular = (depth > -0.05) & (depth < 1)
        taper = np.sqrt(np.clip(1 - np.abs(depth) ** 2.6, 0, 1))
        outer_mm = (cavity_mm * taper + wall_mm) * ventricular
        lv = radius_mm < cavity_mm * taper * ventricular
        across_mm = (outer_mm + right_mm * taper - 18) * ventricular * (depth < 0.9) + 1e-6
        crescent = np.hypot((x_mm + 18) / across_mm, (y_mm - 3) / (0.85 * outer_mm + 12 * taper + 1e-6))
        rv = (crescent < 1) & (radius_mm > outer_mm) & (x_mm < 0)
        papillary = (np.hypot(np.abs(y_mm) - 0.5 * cavity_mm, x_mm - 0.5 * cavity_mm) < 4) & (
            abs(depth - 0.45) < 0.2
        )
        heart = rv | (radius_mm < outer_mm)
        above = (depth <= -0.05) & between_lungs
        walled, fatty = (ndimage.binary_dilation(heart, np.ones((1, 3, 3)), steps) for steps in (1, 3))
        voxels = np.select(
            [lv & ~papillary | rv, walled, fatty | above],
            [BRIGHTNESS["blood"], BRIGHTNESS["muscle"], 0.6 * BRIGHTNESS["fat"]],
            chest,
        )
        voxels = ndimage.gaussian_filter(voxels * texture, (0, 0.8, 0.8))
        noisy = np.hypot(rng.normal(voxels, NOISE_SD), rng.normal(0, NOISE_SD, GRID.shape))
        scans[phase] = Image(np.rint(4 * noisy).astype(np.int16), GRID, f"phantom {phase}")
        parts = {"lv": lv, "myocardium": (radius_mm < outer_mm) & ~lv, "rv": rv}
        truth |= {f"{name}/{phase}": mask for name, mask in parts.items()}
    return Phantom(scans, truth)
