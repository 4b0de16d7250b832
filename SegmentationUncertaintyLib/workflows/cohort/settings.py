"""What decides a case's numbers, apart from its images, as far as all cases share it."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib import __version__
from SegmentationUncertaintyLib.assess.calibration.calibration import (
    available_calibrations,
    read_calibrations,
)
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.workflows.cohort.folder import digest


def settings_digest(study: Study, options: Options) -> str:
    """Identify the shared settings by content, wherever the model lies and whatever device runs it."""
    method = study.method(options)
    model = method.model_digest(options, study.name)
    calibrations = available_calibrations(study, options)
    return digest(
        asdict(options)
        | {
            "version": __version__,
            "method": method.name,
            "samples": options.samples or method.samples,
            "model": model,
            "calibration": [found.to_json() for found in calibrations],
            "device": None,
        }
    )


def shared_arguments(options: Options) -> dict[str, Any]:
    """Spell the options for a worker, whose working directory may be another."""
    folders = {"model": options.model, "calibration": options.calibration}
    return asdict(options) | {name: str(Path(path).absolute()) for name, path in folders.items() if path}


def own_calibration(options: Options) -> str | None:
    """Return the folder of the user's calibration, which may be that of their model."""
    folder = options.calibration or options.model
    return str(Path(folder).absolute()) if folder and read_calibrations(Path(folder)) else None
