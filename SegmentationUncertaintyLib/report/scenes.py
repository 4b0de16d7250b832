"""What a viewer can show: for each phase, visit or cine, the images, contours and overlay."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from SegmentationUncertaintyLib.assess.lesions.pieces import Piece
from SegmentationUncertaintyLib.core.boxes import bounding_box, cut
from SegmentationUncertaintyLib.core.catalogue import Phase, phase_label
from SegmentationUncertaintyLib.core.grid import Box, Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.samples import StructureSamples
from SegmentationUncertaintyLib.report.pictures import overlay_levels
from SegmentationUncertaintyLib.report.planes import nesting


@dataclass(frozen=True)
class Volume:
    """`voxels` may have a leading axis of frames. Samples have a `part`, and an overlay `levels`."""

    voxels: np.ndarray
    grid: Grid
    facts: Mapping[str, Any]
    part: StructureSamples | None = None
    levels: Callable[[np.ndarray], np.ndarray] | None = None

    def strides(self, least_mm: float) -> np.ndarray:
        return np.clip(np.rint(least_mm / self.grid.spacing_mm), 1, self.grid.shape).astype(int)

    def kept(self, least_mm: float) -> Box:
        return tuple(slice((stride - 1) // 2, None, stride) for stride in self.strides(least_mm).tolist())


@dataclass(frozen=True)
class Scene:
    """`drawn` lie over the `images`. An earlier visit has its `scan`, and a scene to stand `beside`."""

    label: str
    phase: Phase
    images: list[Volume]
    drawn: list[Volume]
    frames: int = 1
    scan: int | None = None
    beside: int | None = None
    remark: str = ""


def phase_scene(prediction: Prediction, phase: Phase, candidates: Iterable[Piece] = ()) -> Scene:
    samples = prediction.phases[phase]
    images = [
        Volume(image.voxels, image.grid, {"name": name, "label": prediction.study.input_label(name)})
        for name, image in prediction.backdrops[phase].items()
    ]
    drawn = [
        Volume(part.estimate, samples.grid.cropped(part.box), {"structure": name, "holds": within}, part)
        for (name, part), within in zip(samples.structures.items(), nesting(samples).values(), strict=True)
    ]
    drawn += [
        Volume(own.shape, own.grid.cropped(own.part.box), {"structure": own.structure, "is_candidate": True})
        for own in candidates
    ]
    return Scene(phase_label(phase).capitalize(), phase, images, drawn)


def result_scenes(
    prediction: Prediction, uncertainty: Mapping[Phase, Image], candidates: Iterable[Piece]
) -> list[Scene]:
    scenes = [phase_scene(prediction, phase, candidates) for phase in prediction.phases]
    for scene in scenes:
        bits = uncertainty[scene.phase]
        scene.drawn.append(Volume(bits.voxels, bits.grid, {}, levels=overlay_levels))
    if movie := prediction.movie:
        boxes = {name: bounding_box(np.asarray(masks.any(axis=0))) for name, masks in movie.masks.items()}
        drawn = [
            Volume(cut(movie.masks[name], box), movie.grid.cropped(box), {"structure": name})
            for name, box in boxes.items()
        ]
        frames = Volume(movie.frames, movie.grid, {"name": "", "label": ""})
        scenes.append(Scene("Cine", "", [frames], drawn, len(movie.frames)))
    return scenes
