"""The ventricles and the myocardium, from short-axis cine MR."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from SegmentationUncertaintyLib.catalogue import CARDIAC, Phase, structure
from SegmentationUncertaintyLib.conditions import Conditions
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.flags import Flag
from SegmentationUncertaintyLib.images.boxes import bounding_box
from SegmentationUncertaintyLib.images.cine import Cine
from SegmentationUncertaintyLib.images.files import read_cine
from SegmentationUncertaintyLib.images.image import Image
from SegmentationUncertaintyLib.measures.quantities import body_surface_m2
from SegmentationUncertaintyLib.options import Options
from SegmentationUncertaintyLib.progress import Progress, portion, silent
from SegmentationUncertaintyLib.quality.image_quality import image_traits
from SegmentationUncertaintyLib.results.prediction import Prediction
from SegmentationUncertaintyLib.results.result import Result
from SegmentationUncertaintyLib.results.summary import VolumeCurve
from SegmentationUncertaintyLib.samples import Preview, Samples
from SegmentationUncertaintyLib.studies.cardiac.checks import heart_flags
from SegmentationUncertaintyLib.studies.cardiac.prepare import PreparedHeart, heart_stacks, prepare_heart
from SegmentationUncertaintyLib.studies.cardiac.region import find_heart, without_strays
from SegmentationUncertaintyLib.studies.common import Source, backdrop, image_from, model_folder, run
from SegmentationUncertaintyLib.studies.preview import preview_writer
from SegmentationUncertaintyLib.unet.loading import open_model

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.unet.model import Ensemble

HEIGHT_CM = (40, 250)
WEIGHT_KG = (2, 400)
SHOWN_MARGIN_MM = 50.0
SHOWN_WHITE = 1.1
LATEST_ED_SHARE = 0.15


def analyse_cardiac(
    *,
    ed: Source | None = None,
    es: Source | None = None,
    cine: Path | str | Cine | None = None,
    ed_frame: int | None = None,
    es_frame: int | None = None,
    height_cm: float | None = None,
    weight_kg: float | None = None,
    out: Path | str | None = None,
    overwrite: bool = False,
    preview: Path | str | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Result:
    """Segment both ventricles, and say how far to trust their volumes and ejection fractions.

    Parameters
    ----------
    ed, es, cine
        The short-axis stack at end diastole and end systole, or over the whole cycle.
    ed_frame, es_frame
        Frames of the cine, counted from 0. By default those of the largest and smallest left ventricle.
    height_cm, weight_kg
        Add values indexed to body surface.
    out
        The result folder to write, if any.
    preview
        A new .seg.nrrd file that gets a first segmentation of end diastole while sampling goes on.
    options
        The fields of `Options`.
    """
    inputs = {
        name: source for name, source in {"ed": ed, "es": es, "cine": cine}.items() if source is not None
    }
    chosen = Options(**options)
    surface_m2 = _body_surface_m2(height_cm, weight_kg)
    write_preview = preview_writer(preview, out)

    def sample(progress: Progress) -> Prediction:
        sampled = sample_cardiac(inputs, chosen, progress, frames=(ed_frame, es_frame), preview=write_preview)
        return replace(sampled, body_surface_m2=surface_m2)

    return run(sample, inputs, chosen, out=out, overwrite=overwrite, progress=progress)


def sample_cardiac(
    inputs: Mapping[str, Any],
    options: Options,
    progress: Progress = silent,
    *,
    frames: tuple[int | None, int | None] = (None, None),
    blind_to: str | None = None,
    preview: Preview | None = None,
) -> Prediction:
    """`blind_to` names a patient whom no network that is used may have seen."""
    if inputs.keys() not in ({"ed", "es"}, {"cine"}):
        raise InputError("Give either both the ED and the ES stack, or one cine.")

    def model() -> "Ensemble":
        progress(0.05, "Loading the model")
        return open_model(
            model_folder(CARDIAC, options), CARDIAC.name, device=options.device, blind_to=blind_to
        )

    progress(0, "Reading the scans")
    if "cine" not in inputs:
        if frames != (None, None):
            raise InputError(
                "Frame numbers choose the phases of a cine. Leave them out with ED and ES stacks."
            )
        images = [image_from(inputs[phase]) for phase in ("ed", "es")]
        heart = prepare_heart(images)
        return _sample_phases(model(), heart, images[0], options, portion(progress, 0.3, 1), preview)

    cine = inputs["cine"] if isinstance(inputs["cine"], Cine) else read_cine(Path(inputs["cine"]))
    for frame in frames:
        if frame is not None and not 0 <= frame < len(cine.frames):
            raise InputError(f"{cine.name} has no frame {frame}. Give one from 0 to {len(cine.frames) - 1}.")
    cycle = prepare_heart([cine.frame(index) for index in range(len(cine.frames))])
    ensemble = model()
    curve = _volume_curve(ensemble, cycle, cine, frames, options, portion(progress, 0.15, 0.8))
    images = [cine.frame(curve.ed_frame), cine.frame(curve.es_frame)]
    sampled = _sample_phases(
        ensemble, prepare_heart(images), images[0], options, portion(progress, 0.8, 1), preview
    )
    flags = list(sampled.flags)
    share = curve.ed_frame / len(cine.frames)
    if frames[0] is None and min(share, 1 - share) > LATEST_ED_SHARE:
        message = (
            f"The left ventricle is largest in frame {curve.ed_frame}, though with ECG gating end diastole "
            "is at or near frame 0. Check the volume curve, and choose the frames yourself if it is wrong."
        )
        flags.append(Flag("late_end_diastole", message))
    details = sampled.details | {"ED_frame": curve.ed_frame, "ES_frame": curve.es_frame}
    return replace(sampled, curve=curve, flags=flags, details=details)


def _sample_phases(
    ensemble: "Ensemble",
    heart: PreparedHeart,
    reference: Image,
    options: Options,
    progress: Progress,
    preview: Preview | None,
) -> Prediction:
    from SegmentationUncertaintyLib.unet.sampler import sample_unet

    method = options.method_for(CARDIAC)
    count = options.sample_count(method)
    progress(0, "Finding the heart")
    found, region = find_heart(ensemble, heart)
    stacks = heart_stacks(heart, found)
    if preview:
        preview(without_strays(sample_unet(ensemble, stacks[0], region, count=1, seed=options.seed)))
    phases: dict[Phase, Samples] = {}
    for index, (phase, stack) in enumerate(zip(CARDIAC.phases, stacks, strict=True)):
        step = portion(progress, 0.1 + 0.45 * index, 0.55 + 0.45 * index)
        samples = sample_unet(ensemble, stack, region, count=count, seed=options.seed, progress=step)
        phases[phase] = without_strays(samples).resampled(reference.grid)

    across = np.linalg.solve(reference.grid.index_to_lps[:3, :3], heart.grid.index_to_lps[:3, 0])
    slice_axis = int(np.abs(across).argmax())
    scaled = [Image(stack.channels[0], heart.grid) for stack in stacks]
    around = found if found.any() else ~found
    shown = bounding_box(around, SHOWN_MARGIN_MM / heart.grid.spacing_mm)
    traits = image_traits(scaled[0], bounding_box(around)) | {"voxel size": heart.grid.voxel_ml}
    return Prediction(
        conditions=Conditions(
            study=CARDIAC.name,
            method=method,
            model=ensemble.digest,
            inputs=["ed", "es"],
            settings={"samples": count},
        ),
        structures=[
            structure(name, position) for position, name in enumerate(ensemble.description.structures)
        ],
        phases=phases,
        slice_axis=slice_axis,
        backdrops={
            phase: {"cine": backdrop(image.cropped(shown), 0, SHOWN_WHITE)}
            for phase, image in zip(phases, scaled, strict=True)
        },
        traits={f"cardiac/{name}": value for name, value in traits.items()},
        flags=[*heart.flags, *heart_flags(phases, slice_axis)],
        details={"seed": options.seed},
    )


def _volume_curve(
    ensemble: "Ensemble",
    cycle: PreparedHeart,
    cine: Cine,
    frames: tuple[int | None, int | None],
    options: Options,
    progress: Progress,
) -> VolumeCurve:
    """Measure every frame with one sample per member, and pick the phases that the user left open."""
    from SegmentationUncertaintyLib.unet.sampler import sample_unet

    found, region = find_heart(ensemble, cycle)
    tails = [(1 - options.level) / 2, (1 + options.level) / 2]
    volumes_ml: dict[str, list[list[float]]] = {name: [] for name in ensemble.description.structures}
    for index, stack in enumerate(heart_stacks(cycle, found)):
        progress(index / len(cycle.frames), "Following the cardiac cycle")
        samples = sample_unet(
            ensemble, stack, region, count=max(len(ensemble.networks), 2), seed=options.seed
        )
        for name, one in without_strays(samples).structures.items():
            value = np.count_nonzero(one.estimate)
            lower, upper = np.quantile(one.voxel_counts(), tails)
            volumes_ml[name].append(
                (cycle.grid.voxel_ml * np.array([value, min(lower, value), max(upper, value)])).tolist()
            )
    cavity_ml = np.array(volumes_ml.get("lv") or next(iter(volumes_ml.values())))[:, 0]
    return VolumeCurve(
        times_ms=None if cine.times_ms is None else cine.times_ms.tolist(),
        volumes_ml=volumes_ml,
        ed_frame=int(cavity_ml.argmax()) if frames[0] is None else frames[0],
        es_frame=int(cavity_ml.argmin()) if frames[1] is None else frames[1],
    )


def _body_surface_m2(height_cm: float | None, weight_kg: float | None) -> float | None:
    if height_cm is None and weight_kg is None:
        return None
    if height_cm is None or weight_kg is None:
        raise InputError(
            "Indexing to body surface needs both the height and the weight. Give both, or neither."
        )
    for name, value, unit, (least, most) in (
        ("height", height_cm, "cm", HEIGHT_CM),
        ("weight", weight_kg, "kg", WEIGHT_KG),
    ):
        if not least <= value <= most:
            raise InputError(
                f"A {name} of {value:g} {unit} is implausible. Give it in {unit}, from {least} to {most}."
            )
    return body_surface_m2(height_cm, weight_kg)
