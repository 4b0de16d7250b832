"""From a short-axis scan to its samples."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from SegmentationUncertaintyLib.assess.quality.image_quality import image_quality
from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.cine import Cine
from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.core.filters import backdrop
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.network_input import NetworkInput
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.prediction import Movie, Prediction
from SegmentationUncertaintyLib.core.progress import Progress, portion
from SegmentationUncertaintyLib.core.sampler import Given, Sampler
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.core.study import ReferenceOn
from SegmentationUncertaintyLib.core.threads import meanwhile
from SegmentationUncertaintyLib.io.images.files import read_cine
from SegmentationUncertaintyLib.io.images.formats import header_reader
from SegmentationUncertaintyLib.io.images.in_memory import Source, image_from
from SegmentationUncertaintyLib.io.images.skin import without_skin
from SegmentationUncertaintyLib.studies.cardiac import STUDY
from SegmentationUncertaintyLib.studies.cardiac.cycle import cycle_flags
from SegmentationUncertaintyLib.studies.cardiac.gaps import gap_flags
from SegmentationUncertaintyLib.studies.cardiac.likeness import stack_flags
from SegmentationUncertaintyLib.studies.cardiac.motion import Motion, follow_cycle, without_atria
from SegmentationUncertaintyLib.studies.cardiac.prepare import PreparedHeart, heart_stacks, prepare_heart
from SegmentationUncertaintyLib.studies.cardiac.region import find_heart

SHOWN_MARGIN_MM = 50.0
SHOWN_WHITE = 1.1


def predict(
    inputs: Mapping[str, Any],
    sampler: Sampler,
    progress: Progress,
    *,
    ed_frame: int | None = None,
    es_frame: int | None = None,
    height_cm: float | None = None,
    weight_kg: float | None = None,
    heart_rate_bpm: float | None = None,
) -> Prediction:
    if "cine" in inputs:
        prediction = _from_cine(inputs["cine"], (ed_frame, es_frame), sampler, progress)
    else:
        with meanwhile(sampler.load):
            images = [image_from(inputs["ed"]), image_from(inputs["es"])]
        prediction = _from_phases(images, sampler, progress, is_placed=_places_each_slice(inputs["ed"]))
    # Mosteller's formula.
    surface_m2 = math.sqrt(height_cm * weight_kg / 3600) if height_cm and weight_kg else None
    rate = heart_rate_bpm or prediction.cycles_per_minute
    return replace(prediction, body_surface_m2=surface_m2, cycles_per_minute=rate)


def training_stacks(
    images: Mapping[str, Image], channels: Sequence[str], reference_on: ReferenceOn
) -> Iterator[tuple[NetworkInput, np.ndarray]]:
    heart = prepare_heart([images["ed"], images["es"]])
    references = [reference_on(phase, images["ed"], heart.grid) for phase in STUDY.phases]
    return zip(heart_stacks(heart, np.any(references, axis=0)), references, strict=True)


def _places_each_slice(source: Source | Cine) -> bool:
    """DICOM does, and a gap in it has been refused already."""
    return isinstance(source, Path | str) and not header_reader(Path(source))


def _from_phases(
    images: Sequence[Image],
    sampler: Sampler,
    progress: Progress,
    followed: tuple[PreparedHeart, Motion] | None = None,
    known: Image | None = None,
    *,
    is_placed: bool,
) -> Prediction:
    heart, grid = prepare_heart(images), images[0].grid
    phases: dict[Phase, Samples] = {}
    if sampler.reads_given_scans:
        given = {
            phase: Given({"cine": image}, grid) for phase, image in zip(STUDY.phases, images, strict=True)
        }
        phases = sampler.sample_given(given, portion(progress, 0.1, 1))
        parts = (part for samples in phases.values() for part in samples.structures.values())
        known = Image(np.any([part.on_grid(part.estimate, grid) for part in parts], axis=0), grid)
    else:
        progress(0.1, "Finding the heart")
    found, frames = find_heart(sampler, heart, known)

    def order_flags() -> list[Flag]:
        return list(stack_flags(heart)) or ([] if is_placed else gap_flags(heart, found))

    with meanwhile(order_flags) as checked:
        for index, (phase, frame) in enumerate(() if phases else zip(STUDY.phases, frames, strict=True)):
            step = portion(progress, 0.3 + 0.35 * index, 0.65 + 0.35 * index)
            phases[phase] = sampler.sample(frame, step, preview=index == 0).resampled(grid)
        flags = [*heart.flags, *checked()]

    across = np.linalg.solve(grid.index_to_lps[:3, :3], heart.grid.index_to_lps[:3, 0])
    scaled = [Image(frame.scaled.channels[0], heart.grid) for frame in frames]
    around = found if found.any() else ~found
    shown = bounding_box(around, SHOWN_MARGIN_MM / heart.grid.spacing_mm)
    quality = image_quality(scaled[0], bounding_box(around)) | {"voxel size": heart.grid.voxel_ml}
    prediction = Prediction(
        conditions=sampler.conditions(["ed", "es"]),
        structures=STUDY.described(phases["ed"].structures, sampler.structures),
        phases=phases,
        is_oriented=images[0].is_oriented,
        slice_axis=int(np.abs(across).argmax()),
        backdrops={
            phase: {"cine": backdrop(image.cropped(shown), 0, SHOWN_WHITE)}
            for phase, image in zip(phases, scaled, strict=True)
        },
        image_quality={f"cardiac/{name}": value for name, value in quality.items()},
        flags=flags,
    )
    # This may be no chest at all, but a head.
    may_be_a_head = any(
        flag.severity == Severity.FAIL or flag.may_show_face for flag in STUDY.check(prediction)
    )
    if may_be_a_head:
        for named, image in zip(prediction.backdrops.values(), scaled, strict=True):
            named["cine"] = without_skin(named["cine"], image)
    return replace(prediction, movie=_movie(*followed, may_be_a_head) if followed else None)


def _movie(cycle: PreparedHeart, motion: Motion, may_be_a_head: bool) -> Movie:
    found = np.any([masks.any(axis=0) for masks in motion.masks.values()], axis=0)
    box = bounding_box(found if found.any() else ~found, SHOWN_MARGIN_MM / cycle.grid.spacing_mm)
    frames = []
    for stack in heart_stacks(cycle, found):
        image = Image(stack.channels[0], cycle.grid)
        shown = backdrop(image.cropped(box), 0, SHOWN_WHITE)
        frames.append((without_skin(shown, image) if may_be_a_head else shown).voxels)
    return Movie(cycle.grid.cropped(box), np.array(frames), motion.ventricles(box))


def _from_cine(
    source: Path | str | Cine, chosen: tuple[int | None, int | None], sampler: Sampler, progress: Progress
) -> Prediction:
    with meanwhile(sampler.load):
        cine = source if isinstance(source, Cine) else read_cine(Path(source))
    for frame in chosen:
        if frame is not None and frame >= len(cine.frames):
            raise InputError(
                private(cine.name), f" has no frame {frame}. Give one from 0 to {len(cine.frames) - 1}."
            )
    frames = [cine.frame(index) for index in range(len(cine.frames))]
    cycle, is_drawn = prepare_heart(frames), sampler.method.pools_masks
    # Given masks are of two frames only, so our own networks follow the cycle.
    follower = STUDY.sampler(Options(device=sampler.options.device)) if is_drawn else sampler
    given = [Given({"cine": frame}, cycle.grid) for frame in frames] if follower.reads_given_scans else None
    motion = follow_cycle(cycle, follower, portion(progress, 0.15, 0.6), given)
    curve = motion.curve(cine.times_ms, chosen)
    images = [cine.frame(curve.ed_frame), cine.frame(curve.es_frame)]
    extremes = np.concatenate([masks[[curve.ed_frame, curve.es_frame]] for masks in motion.masks.values()])
    known = Image(extremes.max(axis=0), cycle.grid)
    step = portion(progress, 0.6, 1)
    prediction = _from_phases(
        images, sampler, step, (cycle, motion), known, is_placed=_places_each_slice(source)
    )
    if not is_drawn:
        prediction = without_atria(prediction, motion, curve.es_frame)
    flags = [*prediction.flags, *cycle_flags(cycle, curve, ed_is_chosen=chosen[0] is not None)]
    details = {"ED_frame": curve.ed_frame, "ES_frame": curve.es_frame}
    slowest, fastest = STUDY.settings["heart_rate_bpm"].limits
    rate = cine.beats_per_minute if slowest <= (cine.beats_per_minute or 0) <= fastest else None
    return replace(prediction, curve=curve, flags=flags, details=details, cycles_per_minute=rate)
