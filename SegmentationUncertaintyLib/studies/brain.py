"""Brain tumours."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.catalogue import BRAIN, structure
from SegmentationUncertaintyLib.conditions import Conditions
from SegmentationUncertaintyLib.crf.sampler import sample_crf
from SegmentationUncertaintyLib.crf.settings import CrfSettings, Perturbation
from SegmentationUncertaintyLib.crf.tumor_layers import tumor_evidence
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.flags import Flag
from SegmentationUncertaintyLib.generative.tumor_model import GENERATIVE_CRF_SETTINGS, tumor_probabilities
from SegmentationUncertaintyLib.images.boxes import bounding_box
from SegmentationUncertaintyLib.images.image import Image
from SegmentationUncertaintyLib.options import Options
from SegmentationUncertaintyLib.prepare.brain import PreparedBrain, prepare_brain
from SegmentationUncertaintyLib.progress import Progress, portion, silent
from SegmentationUncertaintyLib.quality.anatomy import tumor_flags
from SegmentationUncertaintyLib.quality.traits import image_traits
from SegmentationUncertaintyLib.results.result import Result
from SegmentationUncertaintyLib.results.sampled import Sampled
from SegmentationUncertaintyLib.results.wording import INPUT_LABELS
from SegmentationUncertaintyLib.samples import Samples
from SegmentationUncertaintyLib.studies.common import (
    Source,
    backdrop,
    crf_conditions,
    image_from,
    model_folder,
    run,
)
from SegmentationUncertaintyLib.studies.stacks import brain_stack
from SegmentationUncertaintyLib.unet.loading import open_model

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.unet.model import Ensemble

NEEDS_ONE_OF = {"whole_tumor": {"flair", "t2"}, "tumor_core": {"t1c"}, "enhancing_tumor": {"t1c"}}
UNET_CRF_SETTINGS = CrfSettings(certainty=1e-3, edge_weight_mm=0.5)
SUSPECT_CHANCE = 0.2
SAMPLED_MARGIN_MM = 7.0
SHOWN_PERCENTILES = (0.2, 99.95)


def analyse_brain(
    *,
    t1: Source | None = None,
    t1c: Source | None = None,
    t2: Source | None = None,
    flair: Source | None = None,
    out: Path | str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Result:
    """Segment a glioma, and say how far to trust the outcome.

    Parameters
    ----------
    t1, t1c, t2, flair
        Any of the sequences but a plain T1 alone, raw or already aligned and stripped.
    out
        The result folder to write, if any.
    options
        The fields of `Options`.
    """
    given = {"t1": t1, "t1c": t1c, "t2": t2, "flair": flair}
    inputs = {name: source for name, source in given.items() if source is not None}
    chosen = Options(**options)
    return run(
        partial(sample_brain, inputs, chosen), inputs, chosen, out=out, overwrite=overwrite, progress=progress
    )


def sample_brain(
    inputs: Mapping[str, Source],
    options: Options,
    progress: Progress = silent,
    *,
    blind_to: str | None = None,
) -> Sampled:
    """`blind_to` names a patient whom no network that is used may have seen."""
    method = options.method_for(BRAIN)
    progress(0, "Reading the scans")
    images = {name: image_from(source) for name, source in inputs.items()}
    ensemble = None
    if method != "crf" and images:
        progress(0.05, "Loading the model")
        ensemble = open_model(
            model_folder(BRAIN, options), BRAIN.name, device=options.device, blind_to=blind_to
        )
    brain = prepare_brain(images, progress=portion(progress, 0.1, 0.3))

    count = options.sample_count(method)
    settings: dict[str, Any] = {"samples": count}
    if ensemble and method == "unet":
        samples = _sample_unet(ensemble, brain, count, options.seed, portion(progress, 0.3, 1))
    else:
        crf = UNET_CRF_SETTINGS if ensemble else GENERATIVE_CRF_SETTINGS
        settings |= crf_conditions(crf, options)
        probabilities = _evidence(ensemble, brain, options.seed, portion(progress, 0.3, 0.55))
        samples = sample_crf(
            tumor_evidence(probabilities, brain.sequences, brain.brain, brain.grid),
            settings=crf,
            perturbation=Perturbation(options.perturbation),
            count=count,
            seed=options.seed,
            progress=portion(progress, 0.55, 1),
        )

    grid = brain.reference.grid
    order = list(ensemble.description.structures if ensemble else BRAIN.labels)
    shown = [name for name in ("flair", "t1c", "t2") if name in brain.sequences][:2]
    return Sampled(
        conditions=Conditions(
            study=BRAIN.name,
            method=method,
            model=ensemble.digest if ensemble else None,
            inputs=sorted(images),
            settings=settings,
        ),
        structures=[structure(name, order.index(name)) for name in samples.structures],
        phases={None: samples.resampled(grid)},
        slice_axis=int(np.abs(grid.index_to_lps[2, :3] / grid.spacing_mm).argmax()),
        backdrops={None: {name: _backdrop(brain, name) for name in shown}},
        traits=_traits(brain),
        flags=[*brain.flags, *tumor_flags(samples), *_weak_input_flags(method, brain)],
        details={"seed": options.seed, "preparation": brain.steps},
    )


def _sample_unet(
    ensemble: "Ensemble", brain: PreparedBrain, count: int, seed: int, progress: Progress
) -> Samples:
    from SegmentationUncertaintyLib.unet.sampler import locate, sample_unet

    description = ensemble.description
    usable = brain.sequences.keys() & set(description.inputs)
    reported = [name for name in description.structures if usable & NEEDS_ONE_OF.get(name, usable)]
    if not reported:
        raise InputError(
            f"The model reads {', '.join(description.inputs)}, and can show none of its structures from "
            f"{', '.join(brain.sequences)}. Give more sequences, or another model."
        )
    progress(0, "Finding the tumour")
    stack = brain_stack(brain, description.inputs)
    reach = 2 * np.ceil(SAMPLED_MARGIN_MM / brain.grid.spacing_mm).astype(int) + 1
    region = ndimage.maximum_filter(locate(ensemble, stack) > SUSPECT_CHANCE, reach) & brain.brain
    samples = sample_unet(
        ensemble, stack, region, count=count, seed=seed, progress=portion(progress, 0.15, 1)
    )
    return replace(samples, structures={name: samples.structures[name] for name in reported})


def _evidence(
    ensemble: "Ensemble | None", brain: PreparedBrain, seed: int, progress: Progress
) -> dict[str, np.ndarray]:
    if ensemble is None:
        progress(0, "Fitting the tumour model")
        return tumor_probabilities(brain.sequences, brain.brain, brain.grid)
    if foreign := ensemble.description.structures.keys() - BRAIN.labels.keys():
        raise InputError(
            f"The method unet-crf does not know the model's {min(foreign)}. Use the method unet."
        )
    samples = _sample_unet(ensemble, brain, 2 * len(ensemble.networks), seed, progress)
    return {name: one.on_grid(one.probability, brain.grid) for name, one in samples.structures.items()}


def _weak_input_flags(method: str, brain: PreparedBrain) -> list[Flag]:
    if method != "crf" or "flair" in brain.sequences:
        return []
    message = "Without FLAIR the method crf is unreliable. Add FLAIR or use a U-Net, and check every contour."
    return [Flag("weak_inputs", message)]


def _backdrop(brain: PreparedBrain, name: str) -> Image:
    darkest, brightest = np.percentile(brain.sequences[name][brain.brain], SHOWN_PERCENTILES)
    black, white = darkest - 0.5, brightest + 1
    return backdrop(
        Image(np.where(brain.brain, brain.sequences[name], np.float32(black)), brain.grid), black, white
    )


def _traits(brain: PreparedBrain) -> dict[str, float]:
    box = bounding_box(brain.brain)
    return {
        f"{INPUT_LABELS[name]}/{trait}": value
        for name, voxels in brain.sequences.items()
        for trait, value in image_traits(Image(voxels, brain.grid), box, tissue=brain.brain).items()
    }
