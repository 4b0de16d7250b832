"""The demo: the brain study, on a phantom."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.flags import Flag, Severity
from SegmentationUncertaintyLib.images.nrrd_files import write_image
from SegmentationUncertaintyLib.options import Options
from SegmentationUncertaintyLib.progress import Progress, portion, silent
from SegmentationUncertaintyLib.results.folder import Output, staged
from SegmentationUncertaintyLib.results.names import phantom_file
from SegmentationUncertaintyLib.results.result import Result, write_result_files
from SegmentationUncertaintyLib.studies.brain.analysis import sample_brain
from SegmentationUncertaintyLib.studies.conclusion import available_calibrations, conclude
from SegmentationUncertaintyLib.studies.phantom import make_phantom


def analyse_demo(
    *,
    out: Path | str,
    overwrite: bool = False,
    progress: Progress = silent,
    method: str = "crf",
    **options: Any,
) -> Result:
    """Analyse a phantom of known volume, by default without torch. Its scans are saved with the result."""
    chosen = Options(method=method, **options)
    calibrations = available_calibrations(chosen)
    with staged(
        Path(out), Output.RESULT, overwrite=overwrite, inputs=[chosen.model, chosen.calibration]
    ) as folder:
        progress(0, "Making the phantom")
        phantom = make_phantom()
        sampled = sample_brain(phantom.scans, chosen, portion(progress, 0.15, 0.85))
        truth = ", ".join(
            f"{one.label.lower()} {phantom.volumes_ml[one.name]:.1f} mL" for one in sampled.structures
        )
        sampled = replace(
            sampled,
            flags=[
                *sampled.flags,
                Flag("phantom", f"This is a phantom. Its true volumes are: {truth}.", Severity.NOTE),
            ],
            sources={name: Path(out) / phantom_file(name) for name in phantom.scans},
        )
        progress(0.85, "Writing the result")
        result = conclude(sampled, chosen, calibrations)
        write_result_files(result, folder)
        for name, scan in phantom.scans.items():
            write_image(scan, folder / phantom_file(name))
    progress(1, "Done")
    return result
