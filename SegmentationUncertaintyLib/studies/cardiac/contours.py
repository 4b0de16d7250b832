"""A heart's segmentation as stacks of slices, and the measures of it that the checks share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from SegmentationUncertaintyLib.assess.quality.slices import slice_position
from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.catalogue import Part, Phase, part_label
from SegmentationUncertaintyLib.core.flags import Flag
from SegmentationUncertaintyLib.core.grid import Box, Grid
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.studies.cardiac import STUDY

VENTRICLES = {"lv": ("lv", "myocardium"), "rv": ("rv",)}
"""The structures that begin and end with each ventricle."""


@dataclass(frozen=True)
class Contours:
    """Whichever of the ventricles and the myocardium the model segments."""

    prediction: Prediction

    @property
    def grid(self) -> Grid:
        return self.prediction.phases["ed"].grid

    @property
    def step_mm(self) -> float:
        return float(self.grid.spacing_mm[self.prediction.slice_axis])

    @cached_property
    def masks(self) -> dict[Part, np.ndarray]:
        """On the whole grid, with the slices along the first axis."""
        return {
            (name, phase): np.moveaxis(part.on_grid(part.estimate, self.grid), self.prediction.slice_axis, 0)
            for phase, samples in self.prediction.phases.items()
            for name, part in samples.structures.items()
            if name in STUDY.structures
        }

    @cached_property
    def slices_ml(self) -> dict[Part, np.ndarray]:
        return {part: mask.sum(axis=(1, 2)) * self.grid.voxel_ml for part, mask in self.masks.items()}

    @cached_property
    def seen(self) -> Box:
        """The block that the scan shows, as far as it is near the heart. Blank padding is no part of it."""
        shown = next(iter(self.prediction.backdrops["ed"].values()))
        return bounding_box(shown.resampled(self.grid, interpolator=sitk.sitkNearestNeighbor).voxels > 0)

    @cached_property
    def outer_ml(self) -> np.ndarray:
        """The left ventricle with its wall at end diastole, by slice."""
        return self.slices_ml["lv", "ed"] + self.slices_ml.get(("myocardium", "ed"), 0)

    def width_mm(self, slices_ml: np.ndarray) -> float:
        """Return the diameter of a disc as large as the largest slice."""
        return float(2 * np.sqrt(1000 * slices_ml.max() / self.step_mm / np.pi))

    def length_mm(self, slices_ml: np.ndarray) -> float:
        """Return the length of a cylinder of that width and volume."""
        return float(self.step_mm * slices_ml.sum() / slices_ml.max())

    def slice_flag(self, code: str, part: Part, index: int, problem: str) -> Flag:
        name, phase = part
        position = slice_position(self.prediction.phases[phase], name, self.prediction.slice_axis, int(index))
        message = f"{label_of(name, phase)}, slice {index + 1}: {problem}"
        return Flag(code, message, structure=name, phase=phase, position_lps_mm=position)


def base_first(cavity_ml: np.ndarray) -> np.ndarray:
    """Return the slices' indices from base to apex, which is the end at which the cavity is narrower."""
    indices = np.arange(len(cavity_ml))
    widens = cavity_ml.any() and np.average(indices, weights=cavity_ml) > indices[cavity_ml > 0].mean()
    return indices[::-1] if widens else indices


def label_of(name: str, phase: Phase) -> str:
    return part_label(STUDY.terms(name).label, phase)


def share_of_rim(inner: np.ndarray, neighbour: np.ndarray) -> float:
    """Return how much of the rim of `inner` has `neighbour` within two pixels, in one slice."""
    rim = ndimage.binary_dilation(inner) & ~inner
    return float((rim & ndimage.binary_dilation(neighbour)).sum() / max(rim.sum(), 1))
