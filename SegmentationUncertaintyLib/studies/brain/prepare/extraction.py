"""Brain extraction by a small network, which gives each voxel's depth in the brain in any contrast.

It also guesses how the brain goes on beyond the scan, and marks what looks like a bone flap.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy import ndimage, special

from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.grid import Grid, box_shape
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.resources import RESOURCES
from SegmentationUncertaintyLib.methods.unet.onnx_runtime import session
from SegmentationUncertaintyLib.studies.brain.prepare.head_atlas import (
    Placement,
    brain_centre_mm,
    placed_atlas,
)
from SegmentationUncertaintyLib.studies.brain.prepare.scan import Scan, filled
from SegmentationUncertaintyLib.studies.brain.prepare.window import (
    WINDOW_SPACING_MM,
    network_input,
    view,
    window_at,
)

NETWORK_FILE = RESOURCES / "Models" / "brain-extraction.onnx"
# The network was trained on brains that lie about this near the middle of its window, and to this size.
OFF_CENTRE_MM, OFF_SIZE = 20.0, 0.11
# How much of the window a brain fills, and at most of its length.
USUAL_SHARE, USUAL_LENGTH = 0.17, 0.84
ZOOMS = (0.85, 1.25)
LOOKS = 3
# Erring outwards keeps tumour at the surface.
MARGIN_MM = 1.0
# Thick slices smear the bone over the vertex, so they count for less than those of this thickness.
THIN_SLICE_MM = 3.0
GUESS_WEIGHT = 0.01


@dataclass(frozen=True, eq=False)
class Extraction:
    """What the network makes of a head, on its window.

    Attributes
    ----------
    depth_mm
        The distance from the brain's surface up to 8 mm, negative outside.
    voxels, covered
        The reference scan, and where it has data.
    weight
        How far `depth_mm` can be trusted.
    flap
        The chance of a bone flap, on a coarser grid.
    """

    grid: Grid
    depth_mm: np.ndarray
    voxels: np.ndarray
    covered: np.ndarray
    weight: np.ndarray
    flap: Image

    @cached_property
    def brain(self) -> np.ndarray:
        """The whole brain, with the part that the scan does not show."""
        pieces, count = ndimage.label(self.depth_mm > -MARGIN_MM)
        return filled(pieces == 1 + np.bincount(pieces.ravel())[1:].argmax()) if count else pieces > 0

    @cached_property
    def centre_mm(self) -> np.ndarray:
        indices = np.argwhere(self.brain) if self.brain.any() else (np.array([self.grid.shape]) - 1) / 2
        return self.grid.to_lps_mm(indices.mean(axis=0))

    @cached_property
    def placement(self) -> Placement:
        """The atlas is fitted at the window's scale, on which every brain has about the usual size."""
        seen = self.brain & self.covered
        tissue = np.median(self.voxels[seen]) if seen.any() else np.float32(1)
        stripped = np.where(self.covered, self.voxels, tissue) * self.brain
        zoom = self.grid.spacing_mm[0] / WINDOW_SPACING_MM
        scaled = Grid(self.grid.shape, np.diag([1 / zoom] * 3 + [1]) @ self.grid.index_to_lps)
        found = placed_atlas(Image(stripped, scaled), self.centre_mm / zoom)
        return replace(found, atlas_to_lps=zoom * found.atlas_to_lps)

    def outline(self, covered: Image) -> Image:
        """Return the brain among the `covered` voxels, on a block of their grid."""
        box = bounding_box(self.brain, 1)
        agrees = self.brain == (self.depth_mm > -MARGIN_MM)
        depth_mm = np.where(agrees, self.depth_mm + MARGIN_MM, np.float32(2) * (2 * self.brain - 1))
        depth = Image(depth_mm.astype(np.float32), self.grid).cropped(box)
        covered = covered.cropped(covered.grid.box_covering(depth.grid))
        return replace(covered, voxels=covered.voxels & (depth.resampled(covered.grid).voxels > 0))

    def with_contrast_of(self, scan: Scan, transform: sitk.Transform | None) -> "Extraction":
        """Average in another sequence. `transform` maps points of the reference to it."""
        other = _look(scan, self.grid, transform)
        weight = self.weight + other.weight
        return replace(
            self,
            depth_mm=(self.weight * self.depth_mm + other.weight * other.depth_mm) / weight,
            weight=weight,
            flap=replace(self.flap, voxels=(self.flap.voxels + other.flap.voxels) / 2),
        )


def located(scan: Scan) -> tuple[Placement, Extraction | None]:
    """Place the atlas in any scan, extracting the brain first if the scan has its skull."""
    if scan.stripped:
        return placed_atlas(scan.coarse, brain_centre_mm(scan)), None
    head = extracted(scan)
    return head.placement, head


def extracted(scan: Scan) -> Extraction:
    """Find the brain in a scan with skull, and look again if it does not suit the window."""
    centre_mm, spacing_mm = brain_centre_mm(scan), WINDOW_SPACING_MM
    for _ in range(LOOKS):
        found = _look(scan, window_at(centre_mm, spacing_mm=spacing_mm))
        longest = np.divide(box_shape(bounding_box(found.brain)), found.grid.shape).max()
        zoom = np.clip(max(np.cbrt(found.brain.mean() / USUAL_SHARE), longest / USUAL_LENGTH), *ZOOMS)
        suits = np.linalg.norm(found.centre_mm - centre_mm) < OFF_CENTRE_MM and abs(zoom - 1) < OFF_SIZE
        if suits or not found.brain.any():
            break
        centre_mm, spacing_mm = found.centre_mm, zoom * spacing_mm
    return found


def _look(scan: Scan, grid: Grid, transform: sitk.Transform | None = None) -> Extraction:
    voxels, covered = view(scan, grid, transform)
    depth_mm, flap = _network().run(None, {"image": network_input(voxels, covered)})
    trust = min(THIN_SLICE_MM / scan.image.grid.spacing_mm.max(), 1)
    weight = np.where(covered, trust, GUESS_WEIGHT).astype(np.float32)
    return Extraction(
        grid, depth_mm, voxels, covered, weight, Image(special.expit(flap), grid.resized(flap.shape))
    )


@cache
def _network() -> Any:
    return session(NETWORK_FILE.read_bytes())
