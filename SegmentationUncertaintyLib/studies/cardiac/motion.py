"""The ventricles over a cine's cycle: the volume curve, its extremes, and where an atrium comes into view."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.core.boxes import cut
from SegmentationUncertaintyLib.core.cycle import VolumeCurve
from SegmentationUncertaintyLib.core.flags import Severity
from SegmentationUncertaintyLib.core.grid import Box, Grid
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.progress import Progress
from SegmentationUncertaintyLib.core.sampler import Prepared, Sampler
from SegmentationUncertaintyLib.core.threads import in_threads
from SegmentationUncertaintyLib.studies.cardiac.contours import VENTRICLES, Contours, base_first
from SegmentationUncertaintyLib.studies.cardiac.cycle import MOST_VOLUME_GAP
from SegmentationUncertaintyLib.studies.cardiac.likeness import FEWEST_FRAMES
from SegmentationUncertaintyLib.studies.cardiac.prepare import PreparedHeart
from SegmentationUncertaintyLib.studies.cardiac.region import find_heart

# Savitzky and Golay's parabola through five frames, which unlike a mean does not fill in end systole.
SMOOTHING = np.array([-3, 12, 17, 12, -3]) / 35
# Shares of the stroke volume above the smallest cavity.
SYSTOLE_BELOW, DIASTOLE_ABOVE = 0.3, 0.85
# A slice's size in systole over that in diastole.
FILLS_ABOVE, EMPTIES_BELOW = 1.05, 0.85
LEAST_SLICE_SHARE = 0.1
# The tricuspid valve lies aslant, so the right atrium shares several slices with its ventricle.
SHARED_DEPTH_MM = {"lv": 0.0, "rv": 25.0}


@dataclass(frozen=True, eq=False)
class Motion:
    """By structure, the (frames, slices) volumes, and the (frames, k, j, i) `masks` that gave them."""

    grid: Grid
    slices_ml: Mapping[str, np.ndarray]
    masks: Mapping[str, np.ndarray] = field(default_factory=dict)

    @property
    def leading(self) -> str:
        return "lv" if "lv" in self.slices_ml else next(iter(self.slices_ml))

    @cached_property
    def filling(self) -> dict[tuple[str, int], np.ndarray]:
        """Find the basal slices that fill while the next one empties, as only an atrium does.

        Each comes with the share of its diastolic size that is ventricle in each frame: it is taken to
        contract as the next slice does.
        """
        cavity_ml = self.slices_ml[self.leading].sum(axis=1)
        if not np.ptp(cavity_ml):
            return {}
        fullness = (cavity_ml - cavity_ml.min()) / np.ptp(cavity_ml)
        order, found = base_first(self.slices_ml[self.leading][cavity_ml.argmax()]), {}
        for name in (name for name in VENTRICLES if name in self.slices_ml):
            slices_ml = self.slices_ml[name]
            systole_ml = slices_ml[fullness < SYSTOLE_BELOW].mean(axis=0)
            diastole_ml = slices_ml[fullness > DIASTOLE_ABOVE].mean(axis=0)
            held = order[systole_ml[order] > LEAST_SLICE_SHARE * systole_ml.max()].tolist()
            basal = held[: 1 + int(SHARED_DEPTH_MM[name] / self.grid.spacing_mm[0])]
            for index, below in zip(basal, held[1:], strict=False):
                if (
                    systole_ml[index] > FILLS_ABOVE * diastole_ml[index]
                    and systole_ml[below] < EMPTIES_BELOW * diastole_ml[below]
                ):
                    shares = np.minimum(slices_ml[:, below] / diastole_ml[below], 1)
                    # The left ventricle fills its slices, so it has either all of one or none.
                    found[name, index] = shares if SHARED_DEPTH_MM[name] else 1.0 * (fullness > 0.5)
        return found

    def ventricles(self, box: Box) -> dict[str, np.ndarray]:
        """Return the masks within a block of the grid that holds them all, less the atria."""
        masks = {name: cut(frames, box).copy() for name, frames in self.masks.items()}
        fullest = self.slices_ml[self.leading].sum(axis=1).argmax()
        for (name, index), shares in self.filling.items():
            planes = {
                other: masks[other][:, index - box[0].start] for other in VENTRICLES[name] if other in masks
            }
            for frame in np.flatnonzero(shares < 1):
                kept = ~atrium(
                    planes[name][fullest], planes[name][frame], shares[frame], self.grid.spacing_mm[1:]
                )
                for frames in planes.values():
                    frames[frame] &= kept
        return masks

    def curve(self, times_ms: np.ndarray | None, chosen: tuple[int | None, int | None]) -> VolumeCurve:
        """Smooth the volumes, less the atria, and pick the phases that the user left open."""
        slices_ml = {name: volumes_ml.copy() for name, volumes_ml in self.slices_ml.items()}
        for (name, index), shares in self.filling.items():
            own_ml = slices_ml[name][:, index]
            np.minimum(own_ml, shares * own_ml[shares == shares.max()].mean(), out=own_ml)
        totals_ml = {name: volumes_ml.sum(axis=1) for name, volumes_ml in slices_ml.items()}
        cavity_ml = totals_ml[self.leading]
        if len(cavity_ml) >= FEWEST_FRAMES:
            closes = abs(cavity_ml[-1] - cavity_ml[0]) <= MOST_VOLUME_GAP * np.ptp(cavity_ml)
            totals_ml = {
                name: ndimage.convolve1d(total_ml, SMOOTHING, mode="wrap" if closes else "nearest")
                for name, total_ml in totals_ml.items()
            }
        return VolumeCurve(
            times_ms=None if times_ms is None else times_ms.tolist(),
            volumes_ml={name: total_ml.clip(min=0)[:, None].tolist() for name, total_ml in totals_ml.items()},
            ed_frame=int(totals_ml[self.leading].argmax()) if chosen[0] is None else chosen[0],
            es_frame=int(totals_ml[self.leading].argmin()) if chosen[1] is None else chosen[1],
        )


def follow_cycle(
    cycle: PreparedHeart, sampler: Sampler, progress: Progress, frames: Sequence[Prepared] | None = None
) -> Motion:
    """Measure every frame roughly, with the same networks. By default they are prepared around the heart."""
    masks: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(cycle.frames.shape, bool))
    # Another tool's network may keep all cores and much memory busy with one frame.
    each = map if frames else in_threads
    for index, samples in enumerate(each(sampler.sample_roughly, frames or find_heart(sampler, cycle)[1])):
        progress(index / len(cycle.frames), "Following the cardiac cycle")
        for name, part in samples.structures.items():
            masks[name][index][part.box] = part.estimate
    slices_ml = {
        name: np.count_nonzero(own, axis=(2, 3)) * cycle.grid.voxel_ml for name, own in masks.items()
    }
    return Motion(cycle.grid, slices_ml, dict(masks))


def without_atria(prediction: Prediction, motion: Motion, es_frame: int) -> Prediction:
    """Clear from end systole what the motion shows to be atrium, and say so."""
    for (name, slice_index), shares in motion.filling.items():
        heart, samples = Contours(prediction), prediction.phases["es"]
        position = heart.grid.to_index(motion.grid.to_lps_mm([slice_index, 0, 0]))
        index = round(position[prediction.slice_axis])
        diastole, systole = heart.masks[name, "ed"][index], heart.masks[name, "es"][index]
        pixel_mm = np.delete(heart.grid.spacing_mm, prediction.slice_axis)
        kept = np.ones(heart.masks[name, "es"].shape, bool)
        order = base_first(heart.slices_ml[motion.leading, "ed"]).tolist()
        # The atrium goes on above the slice.
        kept[order[: order.index(index) + 1]] = ~atrium(diastole, systole, shares[es_frame], pixel_mm)
        if not (cleared_ml := (heart.masks[name, "es"] & ~kept).sum() * heart.grid.voxel_ml):
            continue
        problem = (
            f"it fills while the ventricles empty, so {cleared_ml:.0f} mL were taken for atrium, and "
            "left out."
        )
        flag = heart.slice_flag("atrium_left_out", (name, "es"), index, problem)
        kept = np.moveaxis(kept, 0, prediction.slice_axis)
        cleared = {
            other: part.within(kept[part.box])
            for other, part in samples.structures.items()
            if other in VENTRICLES[name]
        }
        prediction = replace(
            prediction,
            phases=prediction.phases | {"es": replace(samples, structures=samples.structures | cleared)},
            flags=[*prediction.flags, replace(flag, severity=Severity.NOTE)],
        )
    return prediction


def atrium(diastole: np.ndarray, systole: np.ndarray, share: float, pixel_mm: np.ndarray) -> np.ndarray:
    """Return the side on which a slice's cavity has grown, leaving `share` of its diastolic size."""
    kept_count = round(share * diastole.sum())
    if not 0 < kept_count < systole.sum():
        return np.full(systole.shape, kept_count == 0)
    growth_mm = ndimage.distance_transform_edt(~diastole, pixel_mm) * systole
    farthest = np.unravel_index(growth_mm.argmax(), systole.shape)
    offsets_mm = (np.moveaxis(np.indices(systole.shape), 0, -1) - farthest) * pixel_mm
    distances_mm = np.linalg.norm(offsets_mm, axis=-1)
    return distances_mm < np.sort(distances_mm[systole])[-kept_count]
