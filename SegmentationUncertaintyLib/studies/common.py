"""What the studies share: their inputs, their models, and the run from files to a result folder."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from SegmentationUncertaintyLib.catalogue import Study
from SegmentationUncertaintyLib.crf.settings import CrfSettings
from SegmentationUncertaintyLib.images.files import read_image
from SegmentationUncertaintyLib.images.image import Image
from SegmentationUncertaintyLib.options import Options
from SegmentationUncertaintyLib.progress import Progress, portion
from SegmentationUncertaintyLib.resources import RESOURCES
from SegmentationUncertaintyLib.results.folder import Output, check_destination
from SegmentationUncertaintyLib.results.prediction import Prediction
from SegmentationUncertaintyLib.results.result import Result, write_result
from SegmentationUncertaintyLib.studies.conclusion import available_calibrations, conclude

Source = Path | str | Image
"""A file or DICOM folder, or an image in memory."""


def image_from(source: Source) -> Image:
    return source if isinstance(source, Image) else read_image(Path(source))


def model_folder(study: Study, options: Options) -> Path:
    kind = options.method_for(study).removesuffix("-crf")
    return Path(options.model) if options.model else RESOURCES / "Models" / f"{study.name}-{kind}"


def crf_conditions(settings: CrfSettings, options: Options) -> dict[str, Any]:
    """Return the CRF's part of `Conditions.settings`, as it reads back from JSON."""
    return {"perturbation": str(options.perturbation), "crf": json.loads(json.dumps(asdict(settings)))}


def backdrop(image: Image, black: float, white: float) -> Image:
    grey = np.clip((image.voxels - np.float32(black)) * np.float32(255 / (white - black)), 0, 255)
    return Image(np.rint(grey).astype(np.uint8), image.grid)


def run(
    sample: Callable[[Progress], Prediction],
    inputs: Mapping[str, object],
    options: Options,
    *,
    out: Path | str | None,
    overwrite: bool,
    progress: Progress,
) -> Result:
    """Check what can be checked, sample, conclude, and write the result if `out` is given."""
    if out is not None:
        read = [*inputs.values(), options.model, options.calibration]
        check_destination(Path(out), Output.RESULT, overwrite=overwrite, inputs=read)
    calibrations = available_calibrations(options)
    sampled = sample(portion(progress, 0, 0.85))
    sources = {name: Path(one) for name, one in inputs.items() if isinstance(one, Path | str)}
    progress(0.85, "Measuring")
    result = conclude(replace(sampled, sources=sources), options, calibrations)
    if out is not None:
        progress(0.93, "Writing the result")
        write_result(result, Path(out), overwrite=overwrite)
    progress(1, "Done")
    return result
