"""The demo: a study, on its phantom."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.assess.calibration.calibration import available_calibrations
from SegmentationUncertaintyLib.core.catalogue import part_label, studies, study_named
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.progress import Progress, portion, silent
from SegmentationUncertaintyLib.io.images.nrrd_files import write_image
from SegmentationUncertaintyLib.io.results.folder import Output, staged
from SegmentationUncertaintyLib.io.results.names import phantom_file
from SegmentationUncertaintyLib.report.result import Result, write_result_files
from SegmentationUncertaintyLib.workflows.analysis import checked_title, predict
from SegmentationUncertaintyLib.workflows.conclusion import conclude


def analyse_demo(
    *,
    out: Path | str,
    overwrite: bool = False,
    progress: Progress = silent,
    study: str | None = None,
    title: str = "",
    **options: Any,
) -> Result:
    """Analyse a phantom of known volume, by default the first study's. The result keeps its scans."""
    kind, chosen = study_named(study or next(iter(studies()))), Options(**options)
    calibrations, title = available_calibrations(kind, chosen), checked_title(title)
    with staged(
        Path(out), Output.RESULT, overwrite=overwrite, inputs=[chosen.model, chosen.calibration]
    ) as folder:
        progress(0, "Making the phantom")
        phantom = kind.phantom()
        prediction = predict(kind, phantom.scans, chosen, portion(progress, 0.15, 0.85))
        truth = ", ".join(
            f"{part_label(structure.label.lower(), phase)} "
            f"{phantom.volumes_ml['/'.join(filter(None, (structure.name, phase)))]:.1f} mL"
            for structure in prediction.structures
            for phase in prediction.phases
        )
        note = Flag("phantom", f"This is a phantom. Its true volumes are: {truth}.", Severity.NOTE)
        sources = {name: Path(out) / phantom_file(name) for name in phantom.scans}
        progress(0.85, "Writing the result")
        result = conclude(
            replace(prediction, flags=[*prediction.flags, note], sources=sources, title=title),
            chosen,
            calibrations,
        )
        write_result_files(result, folder)
        for name, scan in phantom.scans.items():
            write_image(scan, folder / phantom_file(name))
    progress(1, "Done")
    return result
