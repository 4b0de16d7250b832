"""Brain tumours."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from SegmentationUncertaintyLib.catalogue import BRAIN, structure
from SegmentationUncertaintyLib.conditions import Conditions
from SegmentationUncertaintyLib.crf.sampler import sample_crf
from SegmentationUncertaintyLib.crf.settings import CrfSettings, Perturbation
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.flags import Flag
from SegmentationUncertaintyLib.images.boxes import bounding_box
from SegmentationUncertaintyLib.images.image import Image
from SegmentationUncertaintyLib.options import Options
from SegmentationUncertaintyLib.progress import Progress, portion, silent
from SegmentationUncertaintyLib.quality.image_quality import image_traits
from SegmentationUncertaintyLib.results.prediction import Prediction
from SegmentationUncertaintyLib.results.result import Result
from SegmentationUncertaintyLib.results.wording import INPUT_LABELS
from SegmentationUncertaintyLib.samples import Preview
from SegmentationUncertaintyLib.studies.brain.checks import tumor_flags
from SegmentationUncertaintyLib.studies.brain.crf_layers import tumor_evidence
from SegmentationUncertaintyLib.studies.brain.generative.tumor_model import (
    GENERATIVE_CRF_SETTINGS,
    tumor_probabilities,
)
from SegmentationUncertaintyLib.studies.brain.prepare.pipeline import PreparedBrain, prepare_brain
from SegmentationUncertaintyLib.studies.brain.tumor_search import sample_tumor
from SegmentationUncertaintyLib.studies.common import (
    Source,
    backdrop,
    crf_conditions,
    image_from,
    model_folder,
    run,
)
from SegmentationUncertaintyLib.studies.preview import preview_writer
from SegmentationUncertaintyLib.unet.loading import open_model

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.unet.model import Ensemble

UNET_CRF_SETTINGS = CrfSettings(certainty=1e-3, edge_weight_mm=0.5)
SHOWN_PERCENTILES = (0.2, 99.95)


def analyse_brain(
    *,
    t1: Source | None = None,
    t1c: Source | None = None,
    t2: Source | None = None,
    flair: Source | None = None,
    out: Path | str | None = None,
    overwrite: bool = False,
    preview: Path | str | None = None,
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
    preview
        A new .seg.nrrd file that gets a first segmentation while sampling goes on.
    options
        The fields of `Options`.
    """
    given = {"t1": t1, "t1c": t1c, "t2": t2, "flair": flair}
    inputs = {name: source for name, source in given.items() if source is not None}
    chosen = Options(**options)
    sample = partial(sample_brain, inputs, chosen, preview=preview_writer(preview, out))
    return run(sample, inputs, chosen, out=out, overwrite=overwrite, progress=progress)


def sample_brain(
    inputs: Mapping[str, Source],
    options: Options,
    progress: Progress = silent,
    *,
    blind_to: str | None = None,
    preview: Preview | None = None,
) -> Prediction:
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
        samples, flags = sample_tumor(
            ensemble, brain, count, options.seed, portion(progress, 0.3, 1), preview
        )
    else:
        crf = UNET_CRF_SETTINGS if ensemble else GENERATIVE_CRF_SETTINGS
        settings |= crf_conditions(crf, options)
        probabilities, flags = _evidence(ensemble, brain, options.seed, portion(progress, 0.3, 0.55))
        samples = sample_crf(
            tumor_evidence(probabilities, brain.sequences, brain.brain, brain.grid),
            settings=crf,
            perturbation=Perturbation(options.perturbation),
            count=count,
            seed=options.seed,
            progress=portion(progress, 0.55, 1),
            preview=preview,
        )

    grid = brain.reference.grid
    order = list(ensemble.description.structures if ensemble else BRAIN.labels)
    shown = [name for name in ("flair", "t1c", "t2") if name in brain.sequences][:2]
    return Prediction(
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
        flags=[*brain.flags, *tumor_flags(samples), *flags],
        details={"seed": options.seed, "preparation": brain.steps},
    )


def _evidence(
    ensemble: "Ensemble | None", brain: PreparedBrain, seed: int, progress: Progress
) -> tuple[dict[str, np.ndarray], list[Flag]]:
    """Return the CRF's probabilities by structure, from the networks or else from the generative model."""
    if ensemble is None:
        progress(0, "Fitting the tumour model")
        message = (
            "Without FLAIR the method crf is unreliable. Add FLAIR or use a U-Net, and check the contours."
        )
        flags = [] if "flair" in brain.sequences else [Flag("weak_inputs", message)]
        return tumor_probabilities(brain.sequences, brain.brain, brain.grid), flags
    if foreign := ensemble.description.structures.keys() - BRAIN.labels.keys():
        raise InputError(
            f"The method unet-crf does not know the model's {min(foreign)}. Use the method unet."
        )
    samples, flags = sample_tumor(ensemble, brain, 2 * len(ensemble.networks), seed, progress)
    return {name: one.on_grid(one.probability, brain.grid) for name, one in samples.structures.items()}, flags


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
